"""The daemon for ARMv5, and as an embedded distribution builds it: from a sysroot, or with musl."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import closing
from functools import cache

import pytest
from harness import Guest
from runner import PATIENCE_S, PROJECT, SONDE, document, replay, sonde, wait_until

pytestmark = [pytest.mark.long, pytest.mark.guests("armhf")]


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


@cache
def built(kind):
    if kind == "armel":
        subprocess.run([PROJECT / "scripts/build", kind], env=os.environ | {"TARGETS": "sonded"}, check=True)
        return PROJECT / "build/armel/bin/sonded"
    if kind == "musl" and not shutil.which(os.environ.get("ZIG", "zig")):
        pytest.skip("there is no C++ compiler for musl; put zig on the PATH, or name it in $ZIG")
    subprocess.run([PROJECT / "tests/guest/build-from-sysroot", kind], check=True)
    return PROJECT / f"build/sysroot-{kind}/bin/sonded"


def install(daemon, guest):
    shutil.copy(daemon, guest.work / "other")
    guest.run("mkdir -p /tmp/other; rm -f /tmp/other/sonded; cp /w/other /tmp/other/sonded")


@pytest.fixture(params=["armel", "glibc", "musl"])
def daemon(request):
    return built(request.param)


@pytest.fixture
def board(daemon, bare_guest):
    install(daemon, bare_guest)
    bare_guest.key()
    return bare_guest


def test_the_armel_daemon_needs_no_more_than_armv5te():
    daemon = built("armel")
    # The linker merges the attributes of every object, so one newer instruction or unaligned load would show.
    attributes = dict(re.findall(r"Tag_(\w+): (.*)", output("readelf", "-A", daemon)))
    assert attributes["CPU_arch"] == "v5TE"
    assert not attributes.keys() & {"FP_arch", "Advanced_SIMD_arch", "ABI_VFP_args", "CPU_unaligned_access"}
    assert "soft-float ABI" in output("readelf", "-h", daemon)
    # libgcc's 64-bit atomics refuse to start without the kernel's __kuser_cmpxchg64. A release does not use it.
    assert set(re.findall(r"__(?:sync|atomic)_\w+_8\b", output("nm", daemon))) <= {"__sync_lock_release_8"}
    settings = output(
        "qemu-arm", "-cpu", "arm926", daemon, "--config", PROJECT / "systemd/sonded.conf", "--print-config"
    )
    assert "listen = 0.0.0.0:7447\n" in settings


@pytest.mark.parametrize("kind", ["glibc", "musl"])
def test_a_build_from_a_sysroot_takes_nothing_from_this_machine(kind):
    build = built(kind).parents[1]
    files = {os.path.normpath(word) for word in output("ninja", "-C", build, "-t", "deps").split()}
    files.update(output("ninja", "-C", build, "-t", "commands", "sonded").split())
    assert any(re.search("/sysroot/.*/asio/io_context.hpp$", file) for file in files)
    assert [file for file in files if re.search(r"^(-I)?/usr/(local|include|lib/\w+-linux-\w+)\b", file)] == []
    assert any("/bullseye-linux/" in file for file in files) == (kind == "glibc")
    symbols = output("nm", built(kind))
    assert ("__libc_setup_tls" in symbols) == (kind == "glibc")


def test_it_records_events_and_stacks_for_the_key_holder_alone(board, path):
    board.start("/tmp/other/sonded --listen 0.0.0.0:7447 --key /w/guest.key", ready="listening")
    sonde("keygen", path.with_name("other.key"))
    assert (
        "does not accept this key" in sonde("list", board.target, "--key", path.with_name("other.key"), status=1).stderr
    )

    board.trust = ["--key", board.key()]
    pid = board.start("chain clock")
    try:
        with board.recording(path, "-e", "sched", "-e", "ftrace:print", "--stacks", "--sample", 99):
            board.run("sleep 1; echo from another build > /sys/kernel/tracing/trace_marker")
    finally:
        board.run(f"kill -9 {pid}")
    assert document("info", path)["complete"]
    records = replay(path, *board.sysroots)
    assert any("from another build" in record["text"] for record in records if record.get("event") == "print")
    assert any(record.get("event") == "sched_switch" for record in records)
    stacks = [[frame["symbol"] for frame in record["stack"]] for record in records if record["kind"] == "sample"]
    assert any("c;b;a;main" in ";".join(map(str, stack)) for stack in stacks)


def test_it_calls_a_name_and_tells_a_wrong_key(board, tmp_path):
    """The lookup runs on a thread of its own, whose stack is 128 KiB under musl."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    log = tmp_path / "log"
    listen = [SONDE, "listen", f"127.0.0.1:{port}", "--key", board.key(), "--dir", tmp_path, "-e", "sched"]
    with log.open("wb") as errors:
        host = subprocess.Popen([*listen, "--duration", "1"], stderr=errors)
    try:
        wait_until(lambda: "listening" in log.read_text() or host.poll() is not None, "the listener")
        board.run("mount -t tmpfs tmpfs /etc; echo '10.0.2.2 workstation' > /etc/hosts; rm -f /tmp/other/key")
        call = f"/tmp/other/sonded --connect workstation:{port}"
        board.start(f"{call} --key /tmp/other/key --make-key", ready="does not accept this key")
        board.end("sonded")
        board.run(f"{call} --key /w/guest.key > /dev/null 2>&1 &")
        wait_until(lambda: list(tmp_path.rglob("*.sonde")), "the device's file")
        host.terminate()
        assert host.wait(PATIENCE_S) == 0, log.read_text()
    finally:
        host.kill()
        board.run("umount /etc")
    assert document("info", min(tmp_path.rglob("*.sonde")))["complete"]


def test_it_keeps_a_snapshot_after_2038(daemon, guest_name, tmp_path):
    """In a guest of its own, since busybox's time_t has 32 bits, and it cannot stat a file from that time."""
    (tmp_path / "guest").mkdir()
    with closing(Guest(guest_name, tmp_path / "guest")) as board:
        install(daemon, board)
        board.run("date -s @2147483646; sleep 2")
        flight = "--flight -e sched --after 0 --snapshot-dir /tmp/snapshots"
        board.start(f"/tmp/other/sonded --listen 0.0.0.0:7447 --insecure {flight}", ready="flight recorder is on")
        sonde("snapshot", board.target, "--insecure")
        [snapshot] = sonde("pull", board.target, "--insecure", "--dir", tmp_path).stdout.split()
    assert document("info", snapshot)["complete"]
    assert "2038-01-19" in sonde("info", snapshot).stdout


@pytest.mark.parametrize(
    "words, expected",
    [
        ("--stdio -", "'-' was not expected"),
        ("--stdio -Z", "'-Z' was not expected"),
        ("--lis :1", "'--lis' was not expected"),
        ("--output -- ls", "--output needs FILE"),
        ("--stdio -e -- ls", "--event needs "),
    ],
)
def test_each_c_library_refuses_the_same_command_lines(daemon, words, expected):
    result = subprocess.run(["qemu-arm", daemon, "--print-config", *words.split()], capture_output=True, text=True)
    assert result.returncode == 2
    assert expected in result.stderr
