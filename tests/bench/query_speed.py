"""Times `sonde query` beside the same statement on a real table, and beside trace-cmd's filter."""

import json
import math
import statistics
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from lab import output, say, script_library
from runner import PROJECT, SONDE
from table import Target, print_table
from timing import timed_run

EVENTS = 8_400_000  # At least. That is ten rounds of the mixed fixture.
MOST_S = 19 / 5  # A fifth of what filling a real table took, on the machine of docs/performance.md.
MOST_RUNS = 3


@dataclass(frozen=True)
class Question:
    name: str
    statement: str
    filter: str = ""  # trace-cmd's, for the same events.


QUESTIONS = [
    Question("Count by event", "SELECT event, count(*) FROM events GROUP BY event"),
    Question(
        "Filter on a field, counted",
        "SELECT count(*) FROM events WHERE fields ->> 'next_pid' = 0",
        "sched_switch: next_pid == 0",
    ),
    Question(
        "Filter on a field, whole rows",
        "SELECT * FROM events WHERE fields ->> 'next_pid' = 0",
        "sched_switch: next_pid == 0",
    ),
    Question("Filter that most events pass", "SELECT count(*) FROM events WHERE fields ->> 'id' >= 0"),
]


def measured(command: Sequence[object], runs: int) -> tuple[bytes, float, float, float]:
    """The output, and the medians of wall seconds, CPU seconds and peak MiB."""
    rounds = [timed_run(["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.PIPE) for _ in range(runs)]
    figures = [(wall, cpu, int(result.stderr.split()[-1]) / 1024) for result, wall, cpu in rounds]
    wall_s, cpu_s, peak_mib = (statistics.median(column) for column in zip(*figures))
    return rounds[0][0].stdout, wall_s, cpu_s, peak_mib


def query_speed(dat: Path, work: Path, runs: int) -> list[Target]:
    """`work` has flat.dat, which is `dat` as version 6."""
    script_library("install_packages sqlite3")
    runs = min(runs, MOST_RUNS)
    file, database, long_dat = work / "query.sonde", work / "query.db", work / "query.dat"
    events = json.loads(output(SONDE, "info", dat, "--json"))["events"]
    rounds = math.ceil(EVENTS / events)
    say(f"making {file} and its exports")
    output(PROJECT / "build/native/tests/repeat_trace", work / "flat.dat", file, rounds)
    output(SONDE, "export", file, "--to", "trace.dat", "-o", long_dat)
    export_s = measured([SONDE, "export", file, "--to", "sqlite", "-o", database], 1)[1]

    rows, targets, filtered = [], [], {}
    for question in QUESTIONS:
        say(f"timing: {question.name}")
        ours, wall_s, cpu_s, peak_mib = measured([SONDE, "query", file, question.statement, "--json"], runs)
        theirs, sqlite_s, _, _ = measured(["sqlite3", "-readonly", "-json", database, question.statement], 1)
        answer = json.loads(ours)
        assert answer == json.loads(theirs or "[]"), f"sqlite3 answers otherwise: {question.statement}"
        peer = ""
        if question.filter:
            if question.filter not in filtered:
                # After -i, trace-cmd 3.1 would ignore the filter.
                filtered[question.filter] = measured(["trace-cmd", "report", "-F", question.filter, "-i", long_dat], 1)
            text, peer_s, _, _ = filtered[question.filter]
            found = answer[0]["count(*)"] if "count(*)" in question.statement else len(answer)
            assert text.count(b" sched_switch: ") == found, f"trace-cmd finds other events: {question.filter}"
            peer = f"{peer_s:.2f}"
        seconds = (f"{s:.2f}" for s in (sqlite_s, export_s + sqlite_s))
        rows.append((question.name, f"{wall_s:.2f}", f"{cpu_s:.2f}", f"{peak_mib:.1f}", *seconds, peer))
        targets.append(Target(f"Query: {question.name}", f"at most {MOST_S} s", f"{wall_s:.2f}", wall_s <= MOST_S))
    heads = ("Statement", "Wall, s", "CPU, s", "Peak RSS, MiB", "sqlite3, s", "With the export", "trace-cmd -F, s")
    print_table(f"sonde query of {rounds * events:,} events, median of {runs}; the peers run once", heads, rows)
    for made in file, database, long_dat:
        made.unlink()
    return targets
