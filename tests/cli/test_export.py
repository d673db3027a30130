"""The export command, and trace.dat against trace-cmd."""

import os
import re
import signal
import struct
import subprocess
from collections import Counter

import pytest
from exports import LOSSY, Exporter, in_seconds
from inputs import KEPT
from runner import SONDE

LINE = re.compile(
    r"^ *(?P<comm>.*?)-(?P<tid>\d+) +\[(?P<cpu>\d+)\] +(?P<time>\d+\.\d{9}): (?P<event>\w+): *(?P<text>.*)"
    r"|^CPU:(?P<gap_cpu>\d+) \[(?P<lost>\d*) ?EVENTS DROPPED\]",
    re.MULTILINE,
)


@pytest.fixture
def exporter(tmp_path):
    return Exporter(tmp_path)


def report(exporter, path, mend=str):
    """Without plugins, which shorten the text of some events."""
    return list(LINE.finditer(mend(exporter.run("trace-cmd", "report", "-N", "-t", "-i", path))))


def head(line):
    return int(line["time"].replace(".", "")), int(line["cpu"]), int(line["tid"]), line["event"]


def in_order(events):
    """The tools break ties between CPUs differently."""
    return sorted(events, key=lambda event: (event["time_ns"], event["cpu"]))


@pytest.mark.parametrize("name", [*LOSSY, "s390x-dense-snapshot.sonde"])
def test_trace_cmd_prints_every_event(exporter, name):
    path = exporter.find(name)
    ours = in_order(exporter.replay(path, "event"))
    theirs = [line for line in report(exporter, exporter.export(path, "trace.dat")) if line["event"]]
    assert f"wrote {len(ours)} events" in exporter.warnings
    assert list(map(head, theirs)) == [(each["time_ns"], each["cpu"], each["tid"], each["event"]) for each in ours]
    last_names = {event["tid"]: event["comm"] for event in ours if event["comm"]}
    compared = 0
    for line, event in zip(theirs, ours):
        assert line["comm"] == last_names.get(event["tid"], line["comm"])
        # Without kallsyms, each tool has its own form for a marker's address.
        if event["event"] == "print":
            assert line["text"].partition(": ")[2] == event["text"].partition(": ")[2]
        elif event["system"] == "sched":
            assert line["text"] == event["text"]
        compared += event["system"] in ("sched", "ftrace")
    assert compared > 100


@pytest.mark.parametrize("name", LOSSY)
def test_trace_cmd_shows_each_gap_on_its_cpu(exporter, name):
    path = exporter.find(name)
    records = [each for each in exporter.replay(path, "event", "loss") if each["fields"].get("source") != "samples"]
    lines = report(exporter, exporter.export(path, "trace.dat"))
    assert "the recording lost" in exporter.warnings and re.search(r"\d+ samples left out", exporter.warnings)
    assert any(line["lost"] for line in lines)
    for cpu in (0, 1):
        ours = [
            -each["fields"]["count"] if each["kind"] == "loss" else each["time_ns"]
            for each in records
            if each["cpu"] == cpu
        ]
        theirs = [
            head(line)[0] if line["event"] else -int(line["lost"])
            for line in lines
            if int(line["cpu"] or line["gap_cpu"]) == cpu
        ]
        assert theirs == ours


def test_damage_is_a_gap_of_unknown_size_on_every_cpu(exporter):
    data = bytearray((KEPT / "s390x.sonde").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (path := exporter.folder / "damaged").write_bytes(data)
    exported = exporter.export(path, "trace.dat")
    assert "the recording is damaged" in exporter.warnings
    assert sum(bool(line["event"]) for line in report(exporter, exported)) == exporter.info(path)["events"]
    assert {loss["cpu"] for loss in exporter.replay(exported, "loss") if loss["fields"]["count"] is None} == {0, 1}


@pytest.mark.parametrize(
    "name",
    [
        "corpus/trace-dat/arm32-exynos-bprint.dat",
        "corpus/trace-dat/i686-4.13-function-graph.dat",
        "corpus/trace-dat/x86_64-5.15-v7-zstd-stacks.dat",
        "fixtures/armhf-all-events.dat.zst",
        "fixtures/ppc32-all-events.dat.zst",
        "fixtures/s390x-all-events.dat.zst",
    ],
)
def test_trace_cmd_prints_the_same_from_a_trace_dat_and_its_export(exporter, name):
    path = exporter.find(name)
    exported = exporter.export(path, "trace.dat")
    before, after = report(exporter, path, in_seconds), report(exporter, exported)
    assert len(after) == len(before) > 0
    assert [(old[0], new[0]) for old, new in zip(before, after) if old[0] != new[0]][:3] == []
    assert exporter.replay(exported, "event") == exporter.replay(path, "event") != []


def test_the_instances_of_a_trace_dat_stay_apart(exporter):
    path = exporter.export(KEPT / "armhf.sonde", "trace.dat")
    data = bytearray(path.read_bytes().replace(b"overrun: 290", b"overrun: 000"))
    # The option that names the device becomes one for an instance, which takes over the pages of CPU 1.
    uname, table = data.index(b"Linux guest"), data.index(b"flyrecord\0")
    data[uname - 6] = 3
    data[uname : uname + 13] = struct.pack("<Q", len(data)) + b"mine\0"
    data += data[table : table + 57]
    data[table + 34 : table + 42] = data[-39:-31] = bytes(8)
    path.write_bytes(data)
    exported = exporter.export(path, "trace.dat")
    before, after = (exporter.run("trace-cmd", "report", "-t", "-i", each) for each in (path, exported))
    assert after == before and "mine: CPU:1 [290 EVENTS DROPPED]\n" in after
    after = after.replace("CPU:1 [290 EVENTS DROPPED]\n", "")
    assert set(re.findall(r"(?m)^(mine:)? .*?\[00(\d)\]", after)) == {("", "0"), ("mine:", "1")}


def test_the_tracepoints_of_a_perf_data_become_events(exporter):
    path = exporter.find("corpus/perf-data/x86_64-6.3-tracepoints.perf.data")
    ours = [(each["time_ns"], each["cpu"]) for each in exporter.replay(path, "sample", "event")]
    theirs = [head(line)[:2] for line in report(exporter, exporter.export(path, "trace.dat"))]
    assert sorted(theirs) == sorted(ours) != []


@pytest.mark.parametrize("hostile, shown", [(b'a\n1 \x1b[\xff"', r'a\x0a1 \x1b[\xff"'), (b" " * 8, "<...>")])
def test_a_name_cannot_spoil_the_list_of_names(exporter, hostile, shown):
    path = exporter.export(KEPT / "armhf.sonde", "perf.data")
    names = Counter(line["comm"] for line in report(exporter, exporter.export(path, "trace.dat")))
    # Only the name records: the events' own fields have twice the room.
    path.write_bytes(re.sub(rb"(?s)(\x03\0\0\0..@\0.{8})workload", lambda m: m[1] + hostile, path.read_bytes()))
    names[shown] += names.pop("workload")
    assert Counter(line["comm"] for line in report(exporter, exporter.export(path, "trace.dat"))) == names
    if hostile.strip():
        assert shown in exporter.run("perf", "script", "-F", "comm", "-G", "-i", exporter.export(path, "perf.data"))


def test_a_pipe_gets_the_same_bytes_and_the_format_may_be_in_capitals(exporter):
    path = KEPT / "armhf.sonde"
    command = [SONDE, "export", "-", "--to", "TRACE.dat", "-o", "-"]
    piped = subprocess.run(
        command, input=path.read_bytes(), capture_output=True, env=os.environ | {"TMPDIR": exporter.folder}
    )
    assert list(exporter.folder.iterdir()) == []
    assert piped.returncode == 0 and piped.stdout == exporter.export(path, "trace.dat").read_bytes()


@pytest.mark.parametrize(
    "arguments, status, expected",
    [
        ("in --to trace.dat -o link", 2, "would overwrite the recording"),
        ("in --to ctf -o old", 2, "knows no format 'ctf'; give one of"),
        ("in in --to trace.dat -o old", 2, "trace.dat holds one recording"),
        ("--to trace.dat -o old", 2, "file is required"),
        ("in --to trace.dat -o old --stack-copies", 2, "only perf.data"),
        ("absent --to trace.dat -o old", 1, "No such file"),
        ("in --to trace.dat -o absent/out", 1, "cannot create absent/out"),
        ("in --to trace.dat -o old", 1, "has no trace events"),
        ("in --to perf.data -o old", 1, "has neither samples nor trace events"),
        ("in --to kallsyms -o old", 1, "holds no kernel symbols"),
    ],
)
def test_a_failed_export_changes_nothing(exporter, arguments, status, expected):
    (exporter.folder / "in").write_bytes((KEPT / "armhf.sonde").read_bytes()[:100])
    (exporter.folder / "link").symlink_to("in")
    (exporter.folder / "old").write_text("precious")
    before = {path: path.read_bytes() for path in exporter.folder.iterdir()}
    done = exporter.attempt(SONDE, "export", *arguments.split())
    assert done.returncode == status and expected in done.stderr.decode()
    assert {path: path.read_bytes() for path in exporter.folder.iterdir()} == before


@pytest.mark.parametrize("to", ["trace.dat", "perf.data", "sqlite"])
def test_an_export_that_runs_out_of_room_keeps_the_old_file(exporter, to):
    (exporter.folder / "old").write_text("precious")
    done = exporter.attempt("prlimit", "--fsize=20000", SONDE, "export", KEPT / "s390x.sonde", "--to", to, "-o", "old")
    assert done.returncode == 1 and re.search(rb"cannot write .*old\.part: File too large", done.stderr)
    assert [path.read_text() for path in exporter.folder.iterdir()] == ["precious"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.parametrize("out", ["out", "-"])
def test_a_signal_leaves_no_file(exporter, number, out):
    command = [
        "env",
        "--default-signal",
        f"TMPDIR={exporter.folder}",
        SONDE,
        "export",
        "-",
        "--to",
        "sqlite",
        "-o",
        out,
    ]
    with subprocess.Popen(
        command, cwd=exporter.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=4096
    ) as run:
        # More than the pipe holds, so the export is under way.
        run.stdin.write((KEPT / "s390x.sonde").read_bytes()[: 40_000 + os.sysconf("SC_PAGESIZE")])
        run.stdin.flush()
        assert len(list(exporter.folder.iterdir())) == 1
        run.send_signal(number)
        assert run.wait() == -number
    assert list(exporter.folder.iterdir()) == []


def test_throttling_drops_no_events(exporter):
    path = exporter.find("corpus/perf-data/arm64-4.4-simpleperf-tracepoint.perf.data")
    assert {loss["fields"]["cause"] for loss in exporter.replay(path, "loss")} == {"throttled"}
    exported = exporter.export(path, "trace.dat")
    assert (
        "DROPPED" not in exporter.run("trace-cmd", "report", "-i", exported) and exporter.replay(exported, "loss") == []
    )


@pytest.mark.parametrize("to, gaps", [("trace.dat", 2), ("perf.data", 1)])
def test_a_cut_recording_ends_with_a_gap(exporter, to, gaps):
    path = exporter.folder / "cut"
    path.write_bytes((KEPT / "s390x.sonde").read_bytes()[:40_000])
    assert exporter.replay(path, "loss") == []
    records = exporter.replay(exporter.export(path, to), "event", "sample", "loss")
    losses = [(each["time_ns"], each["fields"]["count"]) for each in records if each["kind"] == "loss"]
    assert losses == [(records[-1]["time_ns"], None)] * gaps and records[-1]["kind"] == "loss"


@pytest.mark.parametrize(
    "name, branches, instructions", [("branch", True, False), ("intel-pt", False, True), ("group-desc", False, False)]
)
def test_what_the_reader_passes_over_is_told(exporter, name, branches, instructions):
    exporter.export(exporter.find(f"corpus/perf-data/x86_64-4.14-{name}.perf.data"), "perf.data")
    assert ("branch stacks" in exporter.warnings, "hardware trace" in exporter.warnings) == (branches, instructions)
