"""Secrets that a program holds in its stack and its registers are in no recording, unless --whole-stacks asks."""

import subprocess

import pytest
from harness import MACHINES
from runner import PROJECT, replay, sonde
from test_flight import Flight
from test_stack_copies import names

PASSWORD, TOKEN = "hUnTzQrWxYpKvJmZ", "tQkZnXwVbGjYdKfW"
SECRETS = {
    "password": PASSWORD.encode(),
    "token": TOKEN.encode(),
    "key": bytes(0xC0 + i * 19 % 47 for i in range(32)),
    "first register": b"\x93" * 4,
    "second register": b"\x97" * 4,
}
ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
STACKS = "--stacks --sample 199 --off-cpu --stack-size 16K"

pytestmark = pytest.mark.guests(*MACHINES)


def found_in(data, size):
    """The secrets of which that many bytes in a row are there."""
    return {
        name
        for name, secret in SECRETS.items()
        if any(secret[at : at + size] in data for at in range(len(secret) - size + 1))
    }


def unpacked(recording):
    """Every zstd frame, wherever it lies. zstd stops at the bytes after one."""
    data, parts = recording.read_bytes(), []
    at = data.find(ZSTD_MAGIC)
    while at >= 0:
        parts.append(subprocess.run(["zstd", "-dcq"], input=data[at:], capture_output=True).stdout)
        at = data.find(ZSTD_MAGIC, at + 1)
    return b"".join(parts)


def check(guest, recording, whole):
    exported = recording.with_suffix(".data")
    sonde("export", recording, "--to", "perf.data", "--stack-copies", "-o", exported)
    expected = set(SECRETS) if whole else set()
    assert found_in(unpacked(recording), 4) == expected
    assert found_in(exported.read_bytes(), 4) == expected
    # Compressed bytes would hold some four of them by chance.
    assert whole or not found_in(recording.read_bytes(), 8)
    # The copies are still good for what they are for.
    samples = [
        each for each in replay(recording, *guest.sysroots) if each["kind"] == "sample" and each["reaches_entry"]
    ]
    for off_cpu, leaf in ((False, "hold_in_registers"), (True, "usleep")):
        stacks = [names(sample) for sample in samples if (sample["counter"] == "off-cpu") == off_cpu]
        assert any(f";main;hold_on_stack;{leaf}" in stack for stack in stacks)


@pytest.fixture
def secretive(bare_guest):
    pid = bare_guest.start(f"TOKEN={TOKEN} secretive --password={PASSWORD}")
    yield pid
    bare_guest.run(f"kill -9 {pid}; rm -rf /tmp/snapshots")


@pytest.mark.parametrize("whole", ["", "--whole-stacks"])
def test_a_recording_over_a_link(guest, secretive, path, whole):
    guest.record(path, *STACKS.split(), *whole.split(), "--duration", 1)
    check(guest, path, whole)


@pytest.mark.guests("armhf")
def test_a_file_on_the_device(bare_guest, secretive):
    bare_guest.run(f"sonded --output /w/secrets.sonde {STACKS} --duration 1")
    check(bare_guest, bare_guest.work / "secrets.sonde", whole=False)


@pytest.mark.guests("armhf")
@pytest.mark.parametrize("whole", ["", "--whole-stacks"])
def test_a_snapshot(bare_guest, secretive, path, whole):
    flight = Flight(bare_guest, f"{STACKS} {whole} --before 1 --after 1").on()
    flight.ask("snapshot", "-o", path)
    check(bare_guest, path, whole)


@pytest.mark.guests("arm64", "armhf-on-arm64")
def test_a_32_bit_program_on_a_64_bit_kernel(guest, path):
    program = guest.work / "opt/narrow/secretive"
    program.parent.mkdir()
    source = PROJECT / "tests/guest/programs/secretive.c"
    flags = "-O2", "-static", "-fno-optimize-sibling-calls"
    subprocess.run(["arm-linux-gnueabihf-gcc", *flags, source, "-o", program], check=True)
    guest.run("mkdir /opt/narrow; cp /w/opt/narrow/secretive /opt/narrow")
    pid = guest.start(f"TOKEN={TOKEN} /opt/narrow/secretive --password={PASSWORD}")
    for whole in ("", "--whole-stacks"):
        recording = path.with_stem(f"narrow{whole}")
        guest.record(recording, *STACKS.split(), *whole.split(), "--duration", 1)
        check(guest, recording, whole)
    guest.run(f"kill -9 {pid}")
