"""The views of a profile, on stacks that are known, and beside perf and addr2line."""

import json
import os
import re
import signal
import subprocess

import pytest
from inputs import KEPT
from perf_data import USER, PerfData
from profiles import BASE, HOSTILE_COMM, Profile, ProfiledProgram, usual_recording
from runner import BUILD, SONDE, sonde


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return ProfiledProgram(tmp_path_factory.mktemp("root"))


@pytest.fixture(scope="module")
def recording(program):
    return usual_recording(program).write(program.root / "perf.data")


@pytest.fixture
def report(program, recording):
    return lambda *options, path=recording: sonde("report", path, "--sysroot", program.root, *options)


def counter_of(result):
    return json.loads(result.stdout)["counters"][0]


def test_folded_stacks_have_inlined_frames_unless_declined(report):
    result = report("--folded")
    assert result.stdout.splitlines() == [
        "app;main;host;tucked 8",
        "app;main;parse 5",
        "app;main;parse;lex 40",
        "app;main;parse;parse;parse;lex 10",
        "app;main;render 15",
        "app;main;render;[kernel.kallsyms] 2",
        "tool;[unknown];main;lex 20",
    ]
    assert "cpu-clock alone" in result.stderr and "no names (0.00% self, 20.00% total): no recorded" in result.stderr
    assert "no name for 20 samples with a frame: no recorded" in report("--folded", "--all").stderr
    assert "app;main;host 8\n" in report("--folded", "--no-inline").stdout
    assert report("--folded", "--counter", "page-faults").stdout == "app;main;f0 3\n"


def test_self_and_total_are_those_of_perf(report, program, tmp_path):
    data = Profile(program).process(10, b"app")
    data.add_all(
        10, [("main parse lex", 7), ("main parse render parse lex", 4), ("main parse", 3), ("main lex lex", 2)]
    )
    path = data.write(tmp_path / "perf.data")
    command = ["perf", "report", "-i", path, "--symfs", program.root, *"--stdio --children -s sym -g none".split()]
    text = subprocess.check_output(command, text=True, env={"HOME": tmp_path, "PATH": "/usr/bin"})
    theirs = {name: (total, own) for total, own, name in re.findall(r"([\d.]+)% +([\d.]+)% +\[\.\] (\w+)", text)}
    rows = counter_of(report("--json", path=path))["totals"]
    assert len(theirs) == 4
    assert {row["name"]: (f"{row['total'] / 0.16:.2f}", f"{row['self'] / 0.16:.2f}") for row in rows} == theirs


def test_lines_are_those_of_addr2line(report, program):
    def line_of(name):
        place = subprocess.check_output(["addr2line", "-e", program.path, hex(program.address(name) - BASE)], text=True)
        return place.split()[0]

    rows = counter_of(report("--json", "--lines"))["lines"]
    ours = {f"{row['source']}:{row['line']}": row["samples"] for row in rows if row["line"]}
    assert ours == {line_of("lex"): 70, line_of("render"): 15, line_of("tucked_here"): 8, line_of("parse"): 5}
    assert re.search(rf"70.00% +70 +{line_of('lex')} +lex ", report("--lines", "--full-names").stdout)


def test_rows_stay_by_symbol_and_tell_their_inlined_parts(report):
    (row,) = [row for row in counter_of(report("--json"))["rows"] if row["symbol"] == "host"]
    assert (row["samples"], row["inlined"]) == (8, [{"symbol": "tucked", "samples": 8, "weight": 8}])
    assert "8.00% in tucked [inlined]" in report().stdout


def test_a_tree_starts_from_a_symbol_and_is_pruned(report):
    def callers(*options):
        nodes = counter_of(report("--json", "--callers", "--symbol", "lex", *options))["callers"]
        return [(node["depth"], node["name"], node["total"]) for node in nodes]

    assert callers("--min-percent", 30) == [(0, "lex", 70), (1, "parse", 50), (2, "main", 40), (3, "app", 40)]
    assert (2, "parse", 10) in callers()
    assert "did you mean parse?" in report("--callees", "--symbol", "prase").stderr


@pytest.mark.parametrize(
    "options", ["--pid 20", "--cpu 1", "--from 1.01 --to 1.05", "--from 1.0100001", "--cpu 0 --pid 10 --to 1.06"]
)
def test_filters_choose_what_replay_chooses(report, recording, options):
    chosen = sonde("replay", recording, *options.split()).stdout.count(" cpu-clock: ")
    assert 0 < chosen < 100
    assert counter_of(report("--json", *options.split()))["samples"] == chosen
    assert f"\n{chosen} samples of cpu-clock" in report(*options.split()).stdout


def test_a_time_copied_from_replay_chooses_its_sample():
    path = KEPT / "armhf.sonde"
    times = re.findall(r"([\d.]+): cpu-clock:", sonde("replay", path).stdout)
    for time in times[:5]:
        assert f"\n{times.count(time)} sample" in sonde("report", path, "--from", time, "--to", time).stdout
    assert times


def test_a_filter_that_leaves_nothing_is_named(report):
    assert counter_of(report("--json", "--comm", "tool"))["samples"] == 20
    assert (
        "no sample is of a process or thread named 'x' (--comm) and from CPU 1"
        in report("--comm", "x", "--cpu", 1).stderr
    )
    assert "the recording's 1.000000 to 1.102000 s" in report("--from", 5).stderr


def test_a_comparison_is_by_share(report, program, tmp_path):
    before = Profile(program).process(7, b"app").add_all(7, [("main parse lex", 1), ("main render", 9)])
    options = ["--diff", before.write(tmp_path / "before")]
    changes = counter_of(report("--json", *options))["changes"]
    assert [(row["name"], row["self_before"], row["self_after"], row["total_change"]) for row in changes[:2]] == [
        ("render", 90, 15, -73),
        ("lex", 10, 70, 60),
    ]
    assert re.search(r"90.00% +15.00% +-75.00% +90.00% +17.00% +-73.00% +render\n", report(*options).stdout)
    assert "app;main;render 9 15\n" in report("--folded", *options).stdout


def test_names_from_a_device_stay_text(report, program, tmp_path):
    path = Profile(program).process(7, HOSTILE_COMM).add(7, ["main", "hostile"]).write(tmp_path / "perf.data")
    trees, compared = ["--callers", "--callees", "--lines"], ["--diff", path, "--folded"]
    for options in [], ["--full-names"], trees, ["--folded"], ["--json"], compared:
        text = report(*options, path=path).stdout
        assert "(a+[b" in text and text.isascii() and "\x1b" not in text
    (line,) = report("--folded", path=path).stdout.splitlines()
    assert line.count(";") == 2


@pytest.mark.parametrize(
    "options, status, expected",
    [
        ("--json --folded", 2, "choose one"),
        ("--callers --html out", 2, "do not go with"),
        ("--folded --min-percent 1", 2, "always hold every stack"),
        ("--json --threads", 2, "always hold every thread"),
        ("--callers --rows 3", 2, "a tree has no --rows"),
        ("--lines --threads", 2, "does not go with"),
        ("--min-percent 101", 2, "from 0 to 100"),
        ("--min-percent nan", 2, "from 0 to 100"),
        ("--from 2 --to 1", 2, "swap them"),
        ("--html ./perf.data", 2, "would overwrite the recording"),
        ("--html link", 2, "would overwrite the recording"),
        ("--diff old --html old", 2, "would overwrite the recording"),
        ("--diff absent --html old", 1, "No such file"),
        ("--diff perf.data --pid 99 --html old", 1, "cannot compare perf.data; no sample is"),
        ("--html absent/out", 1, "cannot create absent/out"),
    ],
)
def test_a_wrong_command_harms_no_file(recording, tmp_path, options, status, expected):
    (tmp_path / "perf.data").write_bytes(recording.read_bytes())
    (tmp_path / "link").symlink_to("perf.data")
    (tmp_path / "old").write_text("precious")
    files = {file: file.read_bytes() for file in tmp_path.iterdir()}
    command = [SONDE, "report", "perf.data", *options.split()]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "") and expected in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == files


def test_a_page_on_standard_output_does_not_spoil_the_recording(recording, tmp_path):
    path = tmp_path / "perf.data"
    path.write_bytes(recording.read_bytes())
    with path.open("ab") as end:
        result = subprocess.run([SONDE, "report", path, "--html", "-"], stdout=end, stderr=subprocess.PIPE)
    assert result.returncode == 2 and b"would overwrite the recording" in result.stderr
    assert path.read_bytes() == recording.read_bytes()


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_no_part_of_the_page(tmp_path, number):
    command = ["env", "--default-signal", SONDE, "report", "-", "--html", "page"]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.PIPE, pipesize=4096) as report:
        # More than the pipe holds, so the reading is under way.
        report.stdin.write((KEPT / "s390x.sonde").read_bytes()[: 40_000 + os.sysconf("SC_PAGESIZE")])
        report.stdin.flush()
        assert [path.name for path in tmp_path.iterdir()] == ["page.part"]
        report.send_signal(number)
        assert report.wait() == -number
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("last_inode", [7, 8])
def test_a_late_map_of_another_file_withholds_a_build_id_from_the_first(tmp_path, last_inode):
    file = PerfData("ip tid time")
    file.features[2] = file.framed(67, USER, file.pack("i24s16s", -1, bytes(range(1, 21)), b"/program"))
    for pid, inode in enumerate([7, 7, 7, last_inode], 10):
        file.map(pid, BASE, b"/program", inode, code=True)
        file.add_sample(pid, pid, ip=BASE)
        file.records.append(file.framed(68, 0, b""))
    path = file.write(tmp_path / "perf.data")
    named = sonde("report", path, "--json")
    assert (bytes(range(1, 21)).hex() in named.stdout) == (last_inode == 7)
    assert ("their path named several files: 4" in named.stderr) == (last_inode == 8)


@pytest.mark.skipif(BUILD.name == "sanitize", reason="AddressSanitizer reserves terabytes")
def test_a_small_report_needs_little_address_space():
    command = ["sh", "-c", 'ulimit -v 120000; exec "$@"', "sh", SONDE, "report", KEPT / "armhf.sonde"]
    limited = subprocess.run(command, capture_output=True, text=True)
    assert (limited.returncode, limited.stdout) == (0, sonde("report", KEPT / "armhf.sonde").stdout)
