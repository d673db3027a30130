"""Times `sonde replay` beside `trace-cmd report`, and replay, info and a window on long recordings."""

import argparse
import hashlib
import json
import math
import os
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import output, say, script_library
from query_speed import query_speed
from runner import PROJECT, SONDE
from table import Target, print_table
from timing import timed_run

FIXTURE = Path(os.environ.get("SONDE_SHARED", PROJECT.parent / "shared")) / "fixtures/armhf-mixed.dat.zst"
REPEAT_TRACE = PROJECT / "build/native/tests/repeat_trace"
HOST_PARTS = ("replay", "length", "seek", "query")
RUNS = 5
LEAST_RATIO = 5
MOST_OWN_TIME = 1.05  # No slower than trace.dat, to within the spread of the medians.
MOST_TIME_GROWTH = 11
MOST_MEMORY_GROWTH = 1.1
MOST_WINDOW_S = 0.05
MOST_SHARE = 0.1  # Of a full replay's CPU time. Unpacking and merging alone take several times that.

Command = Sequence[object]


@dataclass(frozen=True)
class Timing:
    wall_s: float
    cpu_s: float
    peak_kb: float

    def cells(self) -> list[str]:
        return [f"{self.wall_s:.3f}", f"{self.cpu_s:.3f}", f"{self.peak_kb / 1024:.1f}"]


def time_once(command: Command) -> tuple[float, float, float]:
    # A child's peak starts from its parent's, so the parent must be smaller than Python.
    result, wall, cpu = timed_run(["/usr/bin/time", "-f", "%M", *command], stdout=subprocess.DEVNULL)
    return wall, cpu, int(result.stderr.split()[-1])


def time_in_turns(commands: Sequence[Command], runs: int) -> list[Timing]:
    rounds = [[time_once(command) for command in commands] for _ in range(runs)]
    return [Timing(*(statistics.median(run[i] for run in of_one) for i in range(3))) for of_one in zip(*rounds)]


def info(file: Path) -> Any:
    return json.loads(output(SONDE, "info", file, "--json"))


def printed(*command: object) -> tuple[int, str]:
    """How many lines, and their digest."""
    text = subprocess.run(list(map(str, command)), capture_output=True, check=True).stdout
    return text.count(b"\n"), hashlib.sha256(text).hexdigest()


def repeated(work: Path, rounds: int, *options: str) -> Path:
    path = work / f"repeated-{rounds}.sonde"
    say(f"making {path}")
    output(REPEAT_TRACE, work / "flat.dat", path, rounds, *options)
    return path


def beside_trace_cmd(dat: Path, work: Path, runs: int) -> list[Target]:
    own = repeated(work, 1)
    commands: dict[str, Command] = {
        "trace-cmd report, trace.dat": ["trace-cmd", "report", "-i", dat],
        "sonde replay, trace.dat": [SONDE, "replay", dat],
        "sonde replay, own format": [SONDE, "replay", own],
    }
    # A tool that gave up early would look fast.
    events = info(dat)["events"]
    theirs, of_dat, of_own = (printed(*command) for command in commands.values())
    assert min(theirs[0], of_dat[0]) >= events > 0 and of_dat == of_own, "the three do not print the same events"

    peer, *ours = timings = time_in_turns(list(commands.values()), runs)
    rows = [
        (label, *timing.cells(), f"{peer.wall_s / timing.wall_s:.1f}", f"{peer.cpu_s / timing.cpu_s:.1f}")
        for label, timing in zip(commands, timings)
    ]
    heads = ("Command", "Wall, s", "CPU, s", "Peak RSS, MiB", "Times as fast, wall", "CPU")
    print_table(f"{events:,} events as text to /dev/null, median of {runs}", heads, rows)
    ratios = {"trace.dat": peer.wall_s / ours[0].wall_s, "own format": peer.wall_s / ours[1].wall_s}
    targets = [
        Target(f"Times as fast as trace-cmd, {what}", f"at least {LEAST_RATIO}", f"{ratio:.1f}", ratio >= LEAST_RATIO)
        for what, ratio in ratios.items()
    ]
    own_time = ours[1].wall_s / ours[0].wall_s
    name = "Own format's time, against trace.dat's"
    return targets + [Target(name, f"at most {MOST_OWN_TIME} times", f"{own_time:.2f}", own_time <= MOST_OWN_TIME)]


def long_commands(file: Path, round_s: float) -> dict[str, Command]:
    """The windows hold the same events: those of the middle of the first round, and of the last."""
    facts = info(file)
    assert facts["complete"] and not facts["irregular"], facts
    starts = {"start": facts["first_time_ns"] / 1e9 + round_s / 2, "end": facts["last_time_ns"] / 1e9 - round_s / 2}
    windows = {
        f"One second, near the {which}": ["--from", f"{s:.6f}", "--to", f"{s + 1:.6f}"] for which, s in starts.items()
    }
    lines = [printed(SONDE, "replay", file, *window)[0] for window in windows.values()]
    assert min(lines) > 0.99 * max(lines) > 0, f"the windows of {file} differ"
    commands: dict[str, Command] = {"Full replay": [SONDE, "replay", file], "info": [SONDE, "info", file]}
    return commands | {label: [SONDE, "replay", file, *window] for label, window in windows.items()}


def at_length(dat: Path, work: Path, events: int, runs: int) -> list[Target]:
    facts = info(dat)
    rounds = math.ceil(events / 10 / facts["events"])
    round_s = (facts["last_time_ns"] - facts["first_time_ns"]) / 1e9
    files = {count: repeated(work, count) for count in (rounds, 10 * rounds)}
    short, long = (long_commands(file, round_s) for file in files.values())
    assert info(files[10 * rounds])["events"] == 10 * rounds * facts["events"]

    rows, targets, timings = [], [], {}
    for label in short:
        say(f"timing: {label}")
        small, large = timings[label] = time_in_turns([short[label], long[label]], runs)
        growth, memory = large.wall_s / small.wall_s, large.peak_kb / small.peak_kb
        rows.append((label, *small.cells(), *large.cells()))
        for what, figure, most in (("time", growth, MOST_TIME_GROWTH), ("memory", memory, MOST_MEMORY_GROWTH)):
            name = f"{label}: {what} at ten times the size"
            targets.append(Target(name, f"at most {most} times", f"{figure:.2f}", figure <= most))
        if label != "Full replay":
            share = large.cpu_s / timings["Full replay"][1].cpu_s
            name = f"{label}: share of a full replay's CPU"
            targets.append(Target(name, f"at most {MOST_SHARE:.0%}", f"{share:.1%}", share <= MOST_SHARE))
    sizes = [
        f"{count * facts['events']:,} events ({file.stat().st_size / 1e6:.0f} MB)" for count, file in files.items()
    ]
    heads = ("Command", *("Wall, s", "CPU, s", "Peak RSS, MiB") * 2)
    print_table(f"{sizes[0]}, then {sizes[1]}, median of {runs}", heads, rows)
    for file in files.values():
        file.unlink()
    return targets


def seeking(dat: Path, work: Path, events: int, runs: int) -> list[Target]:
    """The peer is the same sonde on the same file, once that has lost its index."""
    facts = info(dat)
    rounds = 10 * math.ceil(events / 10 / facts["events"])
    round_s = (facts["last_time_ns"] - facts["first_time_ns"]) / 1e9
    rows, timings = [], []
    inputs: dict[str, list[str]] = {"Events alone": [], "With the load's task records": ["tasks"]}
    for label, options in inputs.items():
        file = repeated(work, rounds, *options)
        command = long_commands(file, round_s)["One second, near the end"]
        lines = [printed(*command), printed(*command, "--json")]
        timings += time_in_turns([command], runs)
        with file.open("r+b") as recording:
            recording.seek(-8, os.SEEK_END)
            recording.truncate(int.from_bytes(recording.read(), "little"))
        assert lines == [printed(*command), printed(*command, "--json")], "seeking changes the output"
        rows.append((label, *timings[-1].cells(), *time_in_turns([command], runs)[0].cells()))
        file.unlink()
    title = f"One second near the end of {rounds * facts['events']:,} events, with the index and without"
    print_table(f"{title}, median of {runs}", ("Recording", *("Wall, s", "CPU, s", "Peak RSS, MiB") * 2), rows)
    wall_s = timings[0].wall_s
    return [
        Target(
            "Seconds for a late window, events alone", f"under {MOST_WINDOW_S}", f"{wall_s:.3f}", wall_s < MOST_WINDOW_S
        )
    ]


def add_host_options(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("--part", action="append", choices=HOST_PARTS, help="only this measurement (repeatable)")
    option("--dat", type=Path, metavar="FILE", help="this trace.dat, in place of the mixed fixture")
    option("--events", type=int, default=100_000_000, metavar="N", help="at least so many in the longest recording")
    option("--runs", type=int, default=RUNS, metavar="N", help="of each command")
    option("--query", action="store_true", help="only the speed of sonde query")


def mixed_trace(bench_work: Path) -> Path:
    if FIXTURE.exists():
        output("zstd", "-dqf", FIXTURE, "-o", bench_work / "host/mixed.dat")
        return bench_work / "host/mixed.dat"
    say(f"there is no {FIXTURE}")
    recorded = bench_work / "device/mixed.trace-cmd.dat"
    if recorded.exists():
        say(f"using {recorded}")
        return recorded
    sys.exit(
        "bench: the host part needs a trace.dat; run 'scripts/bench device' first, which records one, or give --dat"
    )


def host(arguments: argparse.Namespace) -> list[Target]:
    work = arguments.work.resolve() / "host"
    work.mkdir(parents=True, exist_ok=True)
    script_library("install_packages time trace-cmd zstd")
    if not arguments.no_build:
        output(PROJECT / "scripts/build", "native")
    dat = arguments.dat or mixed_trace(work.parent)
    output("trace-cmd", "convert", "--file-version", 6, "--compression", "none", "-i", dat, "-o", work / "flat.dat")
    parts = ["query"] if arguments.query else arguments.part or HOST_PARTS
    targets = beside_trace_cmd(dat, work, arguments.runs) if "replay" in parts else []
    targets += at_length(dat, work, arguments.events, arguments.runs) if "length" in parts else []
    targets += seeking(dat, work, arguments.events, arguments.runs) if "seek" in parts else []
    return targets + (query_speed(dat, work, arguments.runs) if "query" in parts else [])
