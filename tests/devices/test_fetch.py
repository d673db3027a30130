"""Files come unless they are refused, and nothing that goes wrong with them harms the recording."""

import shutil
import subprocess
from pathlib import Path

import pytest
from inputs import KEPT
from proxy import Proxy
from runner import SONDE
from simulation import DEVICE, info

SOURCE = KEPT / "armhf-light-stacks.sonde"


@pytest.fixture
def program(tmp_path):
    return Path(shutil.copy("/bin/bash", tmp_path / "program"))


@pytest.fixture
def fetched(cache):
    return lambda: [file.read_bytes() for file in cache.rglob("*") if file.is_file()]


def serve(bench, program, *options):
    return bench.device(
        "--program", program, "--snapshots", bench.folder / "flash", *options, recording=SOURCE
    ).address()


@pytest.mark.parametrize("way", ["file", "pipe", "live", "snapshot", "piped snapshot", "pull"])
def test_files_come_by_default_and_only_once(bench, path, program, fetched, way):
    target = [serve(bench, program), *bench.trust]
    command = {
        "file": ["record", *target, "-o", path],
        "pipe": ["record", *target, "-o", "-"],
        "live": ["record", *target, "-o", path, "--live"],
        "snapshot": ["snapshot", *target, "-o", path],
        "piped snapshot": ["snapshot", *target, "-o", "-"],
        "pull": ["pull", *target, "--dir", path.parent],
    }[way]

    def run(*options):
        if way == "pull":
            bench.start(SONDE, "snapshot", *target).wait()
        return subprocess.run([SONDE, *command, *options], capture_output=True, check=True).stderr.decode()

    assert "fetch" not in run("--no-fetch").replace(str(bench.folder), "") and fetched() == []
    assert "fetched 1 file" in run() and fetched() == [program.read_bytes()]
    assert "fetched" not in run()


def test_a_listener_fetches_by_default(bench, program, fetched):
    host = bench.start(SONDE, "listen", "127.0.0.1:0", *bench.trust, "--dir", bench.folder / "in", "--count", 1)
    bench.start(DEVICE, SOURCE, "--connect", host.address(), *bench.trust, "--program", program)
    assert "fetched 1 file" in host.wait() and fetched() == [program.read_bytes()]


def test_a_cache_that_cannot_be_written_fails_only_who_asked(bench, path, program, monkeypatch):
    target = serve(bench, program)
    monkeypatch.setenv("XDG_CACHE_HOME", str(program))
    assert "set XDG_CACHE_HOME" in bench.record(target, "-o", path, "--fetch").wait(1) and not path.exists()
    assert "warning: no files will be fetched: cannot write in" in bench.record(target, "-o", path).wait()
    assert info(path)["complete"]


def test_a_daemon_that_offers_no_files_fails_only_who_asked(bench, path, program, fetched):
    target = serve(bench, program, "--without", "fetch")
    assert "does not offer --fetch" in bench.record(target, "-o", path, "--fetch").wait(1)
    assert "does not offer its files" in bench.record(target, "-o", path).wait()
    assert info(path)["complete"] and fetched() == []


@pytest.mark.parametrize("options, status", [((), 0), (("--fetch",), 1)])
def test_a_link_that_breaks_among_the_files_leaves_the_recording_whole(bench, path, program, fetched, options, status):
    with Proxy(serve(bench, program), [(SOURCE.stat().st_size + 200_000, "cut")]) as proxy:
        message = bench.record(proxy.address, "-o", path, "--retry", 0, *options).wait(status)
    assert ("The recording is whole" if status else f"could not fetch {program}: ") in message
    assert info(path)["complete"] and fetched() == []


def test_ctrl_c_among_the_files_is_no_failure(bench, path, program, fetched):
    with Proxy(serve(bench, program), [(SOURCE.stat().st_size + 200_000, "silence")]) as proxy:
        host = bench.record(proxy.address, "-o", path)
        host.wait_for(r"samples, .* in ")
        assert f"could not fetch {program}: interrupted" in host.interrupt()
    assert info(path)["complete"] and fetched() == []
