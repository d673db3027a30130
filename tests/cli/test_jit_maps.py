"""The names of JIT code in a perf.data, from /tmp/perf-PID.map."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from perf_data import PerfData
from runner import replay, require, sonde


def named(folder, samples, *options):
    """The name of each (pid, address), in a megabyte of anonymous code."""
    data = PerfData("ip tid time")
    for pid, address in samples:
        data.map(pid, address & ~0xFFFFF, code=True)
        data.add_sample(pid, pid, ip=address)
    records = [record for record in replay(data.write(folder / "perf.data"), *options) if record["kind"] == "sample"]
    assert all(record["unverified"] for record in records if record["symbol"])
    return [record["symbol"] or record["reason"] for record in records]


def test_each_process_has_its_own_map_in_which_later_lines_win(tmp_path):
    (tmp_path / "tmp").mkdir()
    lines = "1000 100 old\n0x1080 0x10 new one \r\nnoise\n2000 0 empty\n3000 10\n4000 10 bell\a\n5000\t10\tlast"
    (tmp_path / "tmp/perf-7.map").write_text(lines)
    (tmp_path / "tmp/perf-8.map").write_text("1000 100 another's\n")
    samples = [(7, at) for at in (0x1080, 0x108F, 0x5000, 0x1000, 0x1090, 0x2000, 0x3000, 0x4000)]
    expected = ["new one", "new one", "last", *["anonymous"] * 5, "another's", "anonymous"]
    assert named(tmp_path, [*samples, (8, 0x1080), (9, 0x1080)], "--sysroot", tmp_path) == expected


def test_a_report_says_why_names_from_a_map_on_the_host_are_unverified(tmp_path):
    (tmp_path / "tmp").mkdir()
    (tmp_path / "tmp/perf-7.map").write_text("1000 100 script\n")
    assert named(tmp_path, [(7, 0x1010)], "--sysroot", tmp_path) == ["script"]
    for options in [], ["--all"]:
        result = sonde("report", tmp_path / "perf.data", "--sysroot", tmp_path, *options)
        said = " ".join((result.stdout + result.stderr).split())
        assert "may be another process's" in said and "no build ID" not in said


@pytest.fixture
def node_map(tmp_path):
    require("node")
    script = "function busy(n) { return n * n } for (let i = 0; i < 1e6; i++) busy(i); console.log(process.pid)"
    pid = int(subprocess.check_output(["node", "--perf-basic-prof", "-e", script], cwd=tmp_path))
    path = Path(f"/tmp/perf-{pid}.map")
    yield pid, path
    path.unlink()


def test_the_map_that_node_writes_is_read_from_tmp_unless_it_is_a_link_or_a_strangers(tmp_path, node_map):
    pid, path = node_map
    start, name = re.findall(r"^(\w+) \w+ (.*busy.*)$", path.read_text(), re.MULTILINE)[-1]
    sample = [(pid, int(start, 16) + 1)]
    assert named(tmp_path, sample) == [name]
    assert named(tmp_path, sample, "--sysroot", tmp_path) == ["anonymous"]
    copy = shutil.copy(path, tmp_path / "copy")
    if os.geteuid() == 0:
        os.chown(path, 12345, -1)
        assert named(tmp_path, sample) == ["anonymous"]
    path.unlink()
    path.symlink_to(copy)
    assert named(tmp_path, sample) == ["anonymous"]
