"""With no options, deep stacks are whole; one that is cut names the size that it needed."""

import re
import subprocess

import pytest
from runner import document, replay, sonde


@pytest.fixture
def deep(guest):
    pids = []
    yield lambda arguments: pids.append(guest.start(f"deep {arguments}")) or pids[-1]
    guest.run(f"kill -9 {' '.join(map(str, pids))}")


def samples_of(guest, path, pid):
    found = replay(path, "--pid", pid, *guest.sysroots)
    return [record for record in found if record["kind"] == "sample" and record["symbol"] == "innermost"]


def record_until(guest, path, pid, *options):
    """Until the process has had a second of CPU time, however busy this machine is."""
    ticks = f"$(cut -d' ' -f14 /proc/{pid}/stat)"
    with guest.recording(path, *options):
        guest.run(f"end=$(({ticks} + 100)); while [ {ticks} -lt $end ]; do sleep 0.2; done")
    samples = samples_of(guest, path, pid)
    assert len(samples) >= 20
    return samples


def callers(sample):
    return [frame["symbol"] for frame in sample["stack"]]


@pytest.mark.parametrize("place", ["main", "thread", "heap"])
def test_the_default_recording_has_all_callers_of_a_deep_stack(guest, deep, path, place):
    depth = 24 if guest.name == "ppc32" else 40
    samples = record_until(guest, path, deep(f"{place} {depth}"))
    assert all(callers(sample).count("descend") == depth and "outermost" in callers(sample) for sample in samples)
    assert place == "heap" or not any(sample["cut"] for sample in samples)
    events = {record["event"] for record in replay(path) if record["kind"] == "event"}
    assert {"sched_switch", "sched_waking", "softirq_entry"} <= events


@pytest.mark.guests("armhf", "arm64")
def test_a_page_that_the_thread_never_touched_ends_only_its_first_copies(guest, deep, path):
    pid = deep("untouched 40")
    resident = f"grep RssAnon /proc/{pid}/status"
    before = guest.run(resident)
    samples = record_until(guest, path, pid)
    assert samples[0]["cut"] == "stack_too_short"
    samples = record_until(guest, path, pid)
    assert all("main" in callers(sample) and not sample["cut"] for sample in samples)
    assert guest.run(resident) == before


@pytest.mark.guests("armhf")
@pytest.mark.parametrize("place", ["main", "thread"])
def test_a_cut_names_the_size_that_would_have_been_enough(guest, deep, path, place):
    pid = deep(f"{place} 20")
    assert all(sample["cut"] for sample in record_until(guest, path, pid, "--stack-size", "4K"))
    report = sonde("report", path, "--pid", pid, *guest.sysroots)
    size_kib = int(re.search(r"--stack-size (\d+)K, which would have been enough", report.stdout + report.stderr)[1])
    assert 20 <= size_kib <= 32
    cuts = document("report", path, "--pid", pid, *guest.sysroots)["cuts"]
    assert [cut["enough_bytes"] for cut in cuts if cut["reason"] == "stack_too_short"] == [size_kib * 1024]
    assert not any(sample["cut"] for sample in record_until(guest, path, pid, "--stack-size", f"{size_kib}K"))


@pytest.mark.guests("armhf")
def test_a_stack_that_no_copy_can_hold_says_so(guest, deep, path):
    pid = deep("main 100")
    record_until(guest, path, pid)
    cuts = document("report", path, "--pid", pid, *guest.sysroots)["cuts"]
    (remedy,) = [cut["remedy"] for cut in cuts if cut["reason"] == "stack_too_short"]
    assert re.fullmatch(r"the stack is 1[01]\dK deep, and the kernel copies at most 64K", remedy)


@pytest.mark.guests("armhf", "s390x", "arm64")
def test_a_stripped_programs_functions_are_named_by_their_starts(guest, path):
    tools = {"armhf": "arm-linux-gnueabihf-", "s390x": "s390x-linux-gnu-", "arm64": "aarch64-linux-gnu-"}[guest.name]
    program = guest.work / "opt/bin/deep"
    starts = {
        name: f"bare+{int(address, 16) & ~1:#x}"
        for address, name in re.findall(r"(\w+) T (\w+)", subprocess.check_output([tools + "nm", program], text=True))
    }
    # It keeps no build ID, so that nothing finds the program that has the symbols.
    sections = ["-R", ".note.gnu.build-id"] + ([] if guest.name == "s390x" else ["-R", ".eh_frame*"])
    subprocess.run([tools + "strip", *sections, "-o", guest.work / "opt/bare", program], check=True)
    pid = guest.start("cp /w/opt/bare /opt/bare; /opt/bare main 3")
    guest.record(path, "--pid", pid, "--duration", 1)
    guest.run(f"kill -9 {pid}")
    stacks = document("report", path, "--pid", pid, *guest.sysroots)["counters"][0]["stacks"]
    frames = ";".join(max(stacks, key=lambda stack: stack["samples"])["frames"])
    if guest.name == "s390x":
        starts["main"] = "main"  # There it is a dynamic symbol, which strip leaves.
    assert ";".join(starts[name] for name in ["main", "outermost", *["descend"] * 3, "innermost"]) in frames
