"""A 32-bit host and a big-endian host decode every ABI to the same bytes as this one."""

import subprocess

import pytest
from inputs import SHARED, unpack_sysroot, unpacked
from runner import PROJECT, SONDE, document

HOSTS = {
    "armhf": ["qemu-arm", "-L", "/usr/arm-linux-gnueabihf", PROJECT / "build/armhf-host/bin/sonde"],
    "s390x": ["qemu-s390x", "-L", "/usr/s390x-linux-gnu", PROJECT / "build/s390x-host/bin/sonde"],
}
RECORDINGS = sorted(PROJECT.glob("tests/recordings/*/*.sonde"))
OUTSIDE = [
    *(f"fixtures/{abi}-all-events.dat.zst" for abi in ("armhf", "ppc32", "s390x")),
    *(f"fixtures/{abi}-stacks.perf.data.zst" for abi in ("armhf", "s390x")),
    "corpus/trace-dat/arm64-sched-load.dat",
    "corpus/perf-data/x86_64-6.3-tracepoints.perf.data",
    "corpus/perf-data/x86_64-6.6-zstd-dwarf.perf.data",
]
COMMANDS = ["info --json", "replay", "replay --json", "maps --json", "report", "report --folded"]


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("file", RECORDINGS + [SHARED / name for name in OUTSIDE], ids=lambda file: file.name)
def test_same_bytes(host, file, tmp_path):
    if file not in RECORDINGS and not file.exists():
        pytest.skip(f"{file} is absent")
    if file.name.endswith("-stacks.perf.data.zst"):
        unpack_sysroot(file.name.removesuffix("-stacks.perf.data.zst"), tmp_path)
    file = unpacked(file, tmp_path)
    has_samples = document("info", file)["samples"] > 0
    for command in COMMANDS:
        # Without a sysroot, each host would look at its own, different, files.
        sysroot = ["--sysroot", tmp_path] if command.startswith("re") else []
        ours, theirs = (
            subprocess.run([*program, *command.split(), file, *sysroot], capture_output=True, check=True)
            for program in ([SONDE], HOSTS[host])
        )
        assert ours.stdout or (command.startswith("report") and not has_samples), command
        assert (theirs.stdout.splitlines(), theirs.stderr) == (ours.stdout.splitlines(), ours.stderr), command


@pytest.mark.parametrize("host", HOSTS)
@pytest.mark.parametrize("name", ["memory-little", "memory-big"])
@pytest.mark.parametrize("form", [[], ["--json"]], ids=["text", "json"])
def test_same_contention(host, name, form):
    arguments = ["c2c", PROJECT / "tests/fuzz/cases/perf_data" / name, *form]
    ours = subprocess.check_output([SONDE, *arguments])
    assert b"0x20000000" in ours
    assert subprocess.check_output([*HOSTS[host], *arguments]) == ours
