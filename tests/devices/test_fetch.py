"""Files come unless they are refused, and nothing that goes wrong with them harms the recording."""

import os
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


def block_cache(name):
    """Puts a file where the cache needs a folder."""
    obstacle = Path(os.environ["XDG_CACHE_HOME"], name)
    obstacle.parent.mkdir(parents=True, exist_ok=True)
    obstacle.touch()
    return obstacle


def take_snapshots(bench, target, count):
    for _ in range(count):
        bench.start(SONDE, "snapshot", target, *bench.trust).wait()
    return sorted((bench.folder / "flash").iterdir())


def pull(bench, target, *options):
    return bench.start(SONDE, "pull", target, *bench.trust, "--dir", bench.folder / "pulled", *options)


@pytest.mark.parametrize("command", ["record", "snapshot", "pull"])
def test_a_file_that_cannot_be_stored_fails_only_who_asked(bench, path, program, command):
    target = serve(bench, program)
    take_snapshots(bench, target, 1)
    block_cache("sonde/files/.build-id")
    arguments = [SONDE, command, target, *bench.trust, *(["--dir", path.parent] if command == "pull" else ["-o", path])]
    assert f"could not fetch {program}: cannot write in" in bench.start(*arguments).wait()
    assert "the cache did not take every file" in bench.start(*arguments, "--fetch").wait(1)


@pytest.mark.parametrize(
    "blocked, options", [("sonde/files", ()), ("sonde/files/.build-id", ()), ("sonde/files/.build-id", ("--fetch",))]
)
def test_a_snapshot_stays_on_the_device_until_its_files_are_stored(bench, program, fetched, blocked, options):
    target = serve(bench, program)
    (stored,) = take_snapshots(bench, target, 1)
    obstacle = block_cache(blocked)
    assert "left 1 snapshot on the device" in pull(bench, target, "--remove", *options).wait(1) and stored.exists()
    obstacle.unlink()
    assert "removed 1" in pull(bench, target, "--remove", *options).wait()
    assert fetched() == [program.read_bytes()] and not stored.exists()


def test_a_pull_that_breaks_among_the_files_says_so_and_the_next_brings_them(bench, program, fetched):
    target = serve(bench, program)
    first, second = take_snapshots(bench, target, 2)
    with Proxy(target, [(first.stat().st_size + 200_000, "cut")]) as proxy:
        message = pull(bench, proxy.address).wait(1)
    assert f"to be fetched for {first.name}; run 'sonde pull --fetch'" in message and fetched() == []
    assert "1 snapshot did not arrive" in message
    second.unlink()  # It would bring the same file.
    assert "collected 0" in pull(bench, target).wait() and fetched() == [program.read_bytes()]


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
