"""Snapshots, pulls and fetches from a device that only dials out, with and without a `sonde listen` that records it."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from inputs import KEPT
from proxy import Proxy
from runner import SONDE
from simulation import DEVICE, content, info

SOURCE = KEPT / "armhf-light-stacks.sonde"


@pytest.fixture
def program(tmp_path):
    """What the device's processes have mapped. It is large enough to take several pieces."""
    return Path(shutil.copy("/bin/bash", tmp_path / "program"))


@pytest.fixture
def fetched(cache):
    return lambda: [file.read_bytes() for file in cache.rglob("*") if file.is_file()]


def dial(bench, address, *arguments, flight=True, trust=None):
    snapshots = ["--snapshots", bench.folder / "flash"] if flight else []
    return bench.start(DEVICE, SOURCE, "--connect", address, *(trust or bench.trust), *snapshots, *arguments)


def listen(bench, *arguments, trust=None):
    return bench.start(
        SONDE, "listen", "127.0.0.1:0", *(trust or bench.trust), "--dir", bench.folder / "in", *arguments
    )


def via(bench, name="simulated"):
    return f"via:{bench.folder / 'in'}/{name}"


def test_commands_wait_for_the_call_of_a_device_that_proves_the_key(bench, path, program, fetched):
    host = bench.start(SONDE, "snapshot", "listen://127.0.0.1:0", *bench.trust, "-o", path, "--no-fetch")
    stranger = dial(bench, host.address(), trust=["--key", bench.keygen(bench.folder / "other.key")])
    host.wait_for("did not prove a key")
    stranger.kill()
    dial(bench, host.address(), "--program", program)
    assert "the device wrote snapshot-00000001" in host.wait()
    (stored,) = (bench.folder / "flash").iterdir()
    whole = stored.read_bytes()
    assert path.read_bytes() == whole and fetched() == []

    pulled = bench.folder / "pulled"
    pull = bench.start(
        SONDE, "pull", f"listen://{host.address()}", *bench.trust, "--dir", pulled, "--fetch", "--remove"
    )
    assert "collected 1 of the device's 1 snapshot; removed 1" in pull.wait()
    assert (pulled / stored.name).read_bytes() == whole and not stored.exists()
    assert fetched() == [program.read_bytes()]


def test_a_recording_over_calls_resumes_with_its_own_device_and_fetches(bench, path, program, fetched):
    host = bench.start(SONDE, "record", "listen://127.0.0.1:0", *bench.trust, "-o", path, "--stacks", "--fetch")
    with Proxy(host.address()) as proxy:
        device = dial(bench, proxy.address, "--hold", "--program", program, flight=False)
        host.wait_for("recording simulated")
        proxy.refusing = True
        proxy.cut()
        host.wait_for("trying again")
        other = dial(bench, host.address())  # With the same name and key, as from one image.
        other.wait_for("keeps calling")
        proxy.refusing = False
        device.wait_for("resumed")
        host.interrupt()
    assert info(path)["complete"] and "recording for" not in other.messages()
    assert fetched() == [program.read_bytes()]


def test_a_listener_relays_commands_without_a_break_in_its_recording(bench, path, program, fetched):
    host = listen(bench)
    host.address()
    early = bench.start(SONDE, "snapshot", via(bench))
    dial(bench, host.address(), "--hold", "--name", "other", flight=False)
    device = dial(bench, host.address(), "--hold", "--program", program)
    early.wait()
    host.wait_for("sonde: recording ", times=2)

    together = [
        bench.start(SONDE, "snapshot", via(bench), "-o", path, "--fetch"),
        bench.start(SONDE, "list", via(bench)),
    ]
    assert "fetched 1 file" in together[0].wait() and fetched() == [program.read_bytes()]
    together[1].wait()
    assert together[1].results() == "sched:sched_switch\n"
    assert "collected 2 of" in bench.start(SONDE, "pull", via(bench), "--dir", bench.folder / "pulled").wait()
    assert "start it with --flight" in bench.start(SONDE, "snapshot", via(bench, "other")).wait(1)
    beside = bench.start(SONDE, "record", via(bench, "other"), "-o", path)
    beside.wait_for("recording other")
    beside.interrupt()
    assert content(path) == content(SOURCE)

    assert "is away" not in host.interrupt() and "resumed" not in device.messages()
    assert [info(file)["complete"] for file in (bench.folder / "in").iterdir()] == [True, True]


def test_a_name_that_two_devices_have_is_refused(bench):
    host = listen(bench)
    for _ in range(2):
        dial(bench, host.address(), "--hold")
    host.wait_for("sonde: recording ", times=2)
    assert "several devices have that name" in bench.start(SONDE, "snapshot", via(bench)).wait(1)


def test_a_device_that_has_given_its_recording_is_reached_by_the_name_of_its_key(bench):
    (bench.folder / "keys").mkdir()
    key = bench.keygen(bench.folder / "keys/pump.key")
    host = listen(bench, "--duration", 1, trust=["--key", key.parent])
    dial(bench, host.address(), trust=["--key", key]).wait_for("has ended")
    assert "the device wrote" in bench.start(SONDE, "snapshot", via(bench, "pump")).wait()
    assert "1 recordings ended" in host.interrupt()


@pytest.mark.parametrize("flight", [False, True])
def test_a_listener_fetches_across_a_broken_link(bench, program, fetched, flight):
    host = listen(bench, "--stacks", "--fetch", "--count", 1)
    with Proxy(host.address(), [(SOURCE.stat().st_size + 200_000, "cut")], from_caller=True) as proxy:
        device = dial(bench, proxy.address, "--program", program, flight=flight)
        host.wait_for("simulated: fetched 1 file")
    assert proxy.done["cut"] == 1 and fetched() == [program.read_bytes()]
    device.wait_for("has ended")


def test_a_file_that_was_replaced_since_the_snapshot_is_not_sent(bench, program, fetched):
    target = bench.device("--snapshots", bench.folder / "flash", "--program", program, recording=SOURCE).address()
    bench.start(SONDE, "snapshot", target, *bench.trust).wait()
    shutil.copy("/bin/true", program)
    message = bench.start(SONDE, "pull", target, *bench.trust, "--dir", bench.folder / "pulled", "--fetch").wait()
    assert f"could not fetch {program}: it is no longer at the path" in message and fetched() == []


@pytest.mark.parametrize(
    "arguments, status, expected",
    [
        (["snapshot", "via:./board"], 1, "no 'sonde listen' records into ."),
        (["snapshot", "via:missing/board"], 1, "find the folder missing"),
        (["snapshot", "via:./"], 2, "is not a target"),
        (["snapshot", "via:./board", "--key", "bench.key"], 2, "leave out --key"),
        (["snapshot", "listen://127.0.0.1:0"], 2, "pass --key"),
        (["snapshot", "via:./board", "--fetch"], 2, "add -o FILE"),
        (["pull", "via:./board", "--fetch", "--list"], 2, "give one of"),
        (["listen", "127.0.0.1:0", "--insecure", "--dir", "in", "-e", "sched", "--fetch"], 2, "add --stacks"),
    ],
)
def test_a_wrong_command_line_names_the_remedy(bench, arguments, status, expected):
    assert expected in bench.start(SONDE, *arguments, cwd=bench.folder).wait(status)


def test_a_listener_serves_no_other_user(bench):
    if os.geteuid() != 0:
        pytest.skip("becoming another user needs root")
    host = listen(bench)
    dial(bench, host.address(), "--hold")
    host.wait_for("sonde: recording ")
    # By descriptors, since that user may not be able to reach the paths.
    binary, folder = os.open(SONDE, os.O_RDONLY), os.open(bench.folder / "in", os.O_RDONLY)
    command = [f"/proc/self/fd/{binary}", "list", f"via:/proc/self/fd/{folder}/simulated"]
    other = subprocess.run(command, user=65534, pass_fds=(binary, folder), capture_output=True, text=True)
    os.close(binary)
    os.close(folder)
    assert other.returncode == 1 and "another user listens" in other.stderr

    # The listener does not rely on the command's own check.
    status = (bench.folder / "in").stat()
    script = f"""import socket
with socket.socket(socket.AF_UNIX) as relay:
    relay.connect("\\0sonde-listen-{status.st_dev}-{status.st_ino}")
    try:
        relay.sendall(b"simulated".ljust(268, bytes(1)))
        print(relay.recv(6)[1:])
    except ConnectionError:
        print(b"")"""
    answers = [subprocess.check_output([sys.executable, "-c", script], user=user, cwd="/") for user in (0, 65534)]
    assert answers == [b"b'SONDE'\n", b"b''\n"]
