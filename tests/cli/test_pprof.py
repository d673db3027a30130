"""The pprof export, as Google's pprof reads it and as protoc reads it with Google's schema."""

import gzip
import json
import re
import subprocess
from collections import Counter
from pathlib import Path

import pytest
from inputs import KEPT, prepared
from profiles import BASE, HOSTILE_COMM, Profile, ProfiledProgram, usual_recording, write_waits
from runner import PROJECT, SONDE, rows, sonde

SCHEMA = Path("/usr/share/gocode/src/github.com/google/pprof/proto/profile.proto")


def export(folder, *arguments):
    sonde("export", *arguments, "--to", "pprof", "-o", folder / "out.pb.gz")
    return folder / "out.pb.gz"


def pprof(file, *options):
    result = subprocess.run(["env", "TZ=UTC", "go", "tool", "pprof", *options, file], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def folded(file, *options):
    """In the form of report --folded."""
    stacks = Counter()
    for trace in re.split(r"(?m)^-+\+-+\n", pprof(file, "-traces", *options))[1:-1]:
        labels = dict(re.findall(r"(?m)^ +(comm|pid|tid):  (.*)$", trace))
        count, frames = trace.split("\n", len(labels))[-1].split(None, 1)
        names = [line.strip().removesuffix(" (inline)").replace(";", ":") for line in reversed(frames.splitlines())]
        stacks[";".join([labels.get("comm", "[unknown]").replace(";", ":"), *names])] += int(count.removesuffix("ns"))
    return +stacks


def reported(*arguments):
    lines = sonde("report", *arguments, "--folded").stdout.splitlines()
    return {stack: int(count) for stack, count in (line.rsplit(" ", 1) for line in lines)}


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return ProfiledProgram(tmp_path_factory.mktemp("root"))


@pytest.mark.parametrize(
    "name",
    ["armhf", "armhf-light-stacks", "ppc32", "s390x", "arm64"]
    + ["fixtures/armhf-stacks.perf.data.zst", "fixtures/s390x-stacks.perf.data.zst"]
    + ["corpus/perf-data/armv7-3.4-six-events.perf.data"],
)
def test_pprof_has_the_report_s_stacks_and_counts(name, tmp_path):
    arguments = prepared(name, tmp_path)
    file = export(tmp_path, *arguments)
    assert folded(file) == reported(*arguments) != {}
    periods = dict(rows(arguments[0], "SELECT counter, sum(period) FROM samples GROUP BY counter"))
    for counter in json.loads(sonde("info", arguments[0], "--json").stdout)["counters"]:
        name = counter["name"]
        if counter["samples"] > 0:
            assert folded(file, f"-sample_index={name}_samples").total() == counter["samples"]
            unit = ["-unit=ns"] if name == "cpu-clock" else []
            assert folded(file, f"-sample_index={name}", *unit).total() == periods[name]


def test_counters_labels_lines_mappings_and_losses(program, tmp_path):
    recording = usual_recording(program).lose(17).write(tmp_path / "perf.data")
    file = export(tmp_path, recording, "--sysroot", program.root)
    assert folded(file)["app;main;host;tucked"] == 8
    assert folded(file, "-sample_index=page-faults_samples") == {"app;main;f0": 3}
    assert folded(file, "-tagfocus=tid=^20$") == {"tool;[unknown];main;lex": 20}
    raw = pprof(file, "-raw")
    assert re.search(rf"{program.address('tucked_here'):#x} M=1 tucked \S*app.c:3 .*\n +host \S*app.c:6 ", raw)
    assert f"1: {BASE:#x}/{BASE + 0x10000:#x}/0x0 /app  [FN][FL][LN][IN]" in raw
    assert "lost 17 " in pprof(file, "-comments")


def test_the_device_s_build_ids_period_and_time(tmp_path):
    arguments = prepared("ppc32", tmp_path)
    raw = pprof(export(tmp_path, *arguments), "-raw")
    known = set(rows(arguments[0], "SELECT path, build_id FROM maps"))
    mapped = set(re.findall(r"(?m)^\d+: 0x\S+ (/\S+) ([0-9a-f]+) ", raw))
    assert mapped and mapped <= known
    [(period, time)] = rows(
        arguments[0],
        "SELECT period, datetime((first_time_ns + wall_offset_ns) / 1000000000, 'unixepoch') "
        "FROM samples, device LIMIT 1",
    )
    assert f"PeriodType: cpu-clock nanoseconds\nPeriod: {period}\nTime: {time}" in raw


def test_time_off_the_cpu(tmp_path):
    file = export(tmp_path, write_waits(tmp_path / "perf.data"))
    assert folded(file, "-unit=ns").total() == 800 and folded(file, "-sample_index=off-cpu_waits").total() == 3
    assert "1 wait without a recorded end" in pprof(file, "-comments")


def test_names_stay_text(program, tmp_path):
    recording = Profile(program).process(1, HOSTILE_COMM).add(1, ["main", "hostile"]).write(tmp_path / "perf.data")
    file = export(tmp_path, recording, "--sysroot", program.root)
    assert folded(file) == reported(recording, "--sysroot", program.root)
    assert r"\x1b[2J\xff\x0a" in pprof(file, "-top") and pprof(file, "-raw").replace("\n", "").isprintable()
    protoc = ["protoc", f"-I{SCHEMA.parent}", "--decode=perftools.profiles.Profile", SCHEMA]
    decoded = subprocess.check_output(protoc, input=gzip.decompress(file.read_bytes())).decode()
    assert "</script>" in decoded and not re.search(r"(?m)^ *\d+[: ]", decoded), "no field is unknown"


def test_field_numbers_are_google_s():
    def fields(text):
        return set(re.findall(r"(\w+) = (\d+)", re.sub(r"//.*", "", text)))

    theirs = {name: fields(body) for name, body in re.findall(r"(?ms)^message (\w+) {(.*?)^}", SCHEMA.read_text())}
    ours = re.findall(r"(?s)enum class (\w+)Field .*?{(.*?)}", (PROJECT / "host/formats/pprof/writer.hpp").read_text())
    assert {name for name, _ in ours} == set(theirs)
    for name, body in ours:
        assert fields(body) and fields(body) <= theirs[name]


def test_a_recording_without_samples_is_refused(tmp_path):
    command = [SONDE, "export", KEPT / "s390x-dense-snapshot.sonde", "--to", "pprof", "-o", tmp_path / "out"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == 1 and "has no samples" in result.stderr and not list(tmp_path.iterdir())
