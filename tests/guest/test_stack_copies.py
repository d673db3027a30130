"""What the device does for whole call stacks: the copies, their loss, off-CPU samples, the vdso and --fetch."""

import signal
from collections import Counter

import pytest
from runner import build_id, document, replay, sonde

CHAIN = "main;a;b;c"


def cached_copy(cache, file):
    identity = build_id(file)
    copy = cache / ".build-id" / identity[:2] / identity[2:]
    return copy.read_bytes() if copy.exists() else None


def samples_in(path, *arguments):
    return [record for record in replay(path, *arguments) if record["kind"] == "sample"]


def names(sample):
    return ";".join(frame["symbol"] or "?" for frame in reversed(sample["stack"]))


def share_with(part, samples):
    assert len(samples) >= 10
    return sum(part in names(sample) for sample in samples) / len(samples)


def losses(path):
    return {(loss["source"], loss["cause"]): loss["count"] for loss in document("info", path)["losses"]}


@pytest.fixture
def chain(bare_guest):
    """Starts programs that run until they are killed."""
    pids = []
    yield lambda command: pids.append(bare_guest.start(command)) or pids[-1]
    bare_guest.run(f"kill -9 {' '.join(map(str, pids))} || :")


def test_a_deleted_program_is_fetched_and_unwound_with_no_sysroot(guest, chain, path, cache):
    name = "/opt/my app/a  b"
    guest.run(f"mkdir -p '/opt/my app'; rm -f '{name}'; cp /opt/bin/chain '{name}'")
    pid = chain(f"'{name}' clock")
    guest.run(f"rm '{name}'; cp /opt/bin/replacement '{name}'")
    arguments = "--stacks", "--sample", 199, "--pid", pid, "--duration", 1, "--fetch"
    messages = guest.record(path, *arguments)
    assert "KiB of stack" in messages and "could not fetch" not in messages
    assert cached_copy(cache, guest.work / "opt/bin/chain") == (guest.work / "opt/bin/chain").read_bytes()
    assert cached_copy(cache, guest.work / "opt/bin/replacement") is None
    assert cached_copy(cache, guest.work / "opt/bin/sonded") is None  # It was mapped, but not sampled.

    samples = samples_in(path)
    assert share_with(CHAIN, samples) > 0.9
    # No file on any disk has the code of this frame.
    assert any(frame["file"] == "[vdso]" for sample in samples if CHAIN in names(sample) for frame in sample["stack"])
    assert "fetched 0 files" in guest.record(path, "--stacks", "--pid", pid, "--duration", 0.1, "--fetch")


@pytest.mark.guests("armhf", "s390x", "arm64", "armhf-on-arm64")  # The ppc32 kernel has no namespaces.
def test_a_program_in_a_container_that_has_gone_is_one_process_with_its_own_symbols(guest, path, cache):
    hidden = "mount --bind /opt/bin/chain /opt/bin/replacement; exec /opt/bin/replacement"
    with guest.recording(path, "--stacks", "--sample", 99, "--fetch"):
        guest.start(f"unshare -pfm --mount-proc sh -c '{hidden}'")
        pid = int(guest.run("sleep 1; pidof replacement; killall -9 replacement"))
    samples = [sample for sample in samples_in(path) if sample["comm"] == "replacement"]
    assert {sample["pid"] for sample in samples} == {pid}
    assert sum(CHAIN in names(sample) for sample in samples) >= 10
    assert cached_copy(cache, guest.work / "opt/bin/replacement") is None


@pytest.mark.guests("armhf")
def test_a_daemon_in_a_container_warns_that_pids_disagree(bare_guest):
    def run(arguments, status):
        inside = f"sonded --output /tmp/inside.sonde -e sched {arguments}"
        return bare_guest.run(f"unshare -pfm --mount-proc {inside}", status)

    assert "ftrace's pids disagree with those of /proc" in run("--duration 0.1", 0)
    assert "cannot follow a process" in run("-- true", 1)
    assert "namespace" not in bare_guest.run("sonded --output /tmp/outside.sonde -e sched --duration 0.1")


@pytest.mark.guests("armhf")
def test_a_file_that_was_written_over_is_not_fetched(guest, path, cache):
    guest.run("cp /opt/bin/chain /opt/changing")
    with guest.recording(path, "--stacks", "--sample", 99, "--fetch") as capture:
        pid = guest.start("/opt/changing")
        guest.run(f"sleep 0.7; kill -9 {pid}; until cat /opt/bin/workload >/opt/changing; do sleep 0.1; done")
    assert "could not fetch /opt/changing: it was written over" in capture.messages()
    assert cached_copy(cache, guest.work / "opt/bin/chain") is None


def test_off_cpu_samples_show_where_a_thread_waits_and_leave_the_daemon_out(guest, path):
    with guest.recording(path, "--off-cpu"):
        guest.run("sleep 0.3; sleep 0.3")
    samples = samples_in(path, *guest.sysroots)
    assert {sample["counter"] for sample in samples} == {"off-cpu"}
    assert not {sample["comm"] for sample in samples} & {"sonded", "<idle>"}
    waits = [sample for sample in samples if sample["comm"] == "sleep" and "nanosleep" in names(sample)]
    assert len(waits) >= 2 and all(sample["stack"][-1]["mode"] == "user" for sample in waits)
    assert not any("__schedule;__schedule" in names(sample) for sample in waits)
    # The weights need the times at which the threads ran again.
    folded = [line.rsplit(" ", 1) for line in sonde("report", path, "--folded", *guest.sysroots).stdout.splitlines()]
    waited_us = sum(int(weight) for stack, weight in folded if stack.startswith("sleep;") and "nanosleep" in stack)
    assert waited_us >= 500_000


@pytest.mark.guests("armhf", "s390x")
def test_off_cpu_samples_that_arrive_and_those_that_are_lost_equal_the_switches(guest, path):
    naps = "i=0; while [ $((i += 1)) -le 40 ]; do read -t 0.01 <&3; done"
    guest.run("rm -f /tmp/silent; mkfifo /tmp/silent")
    pid = guest.start(f"sh -c 'echo ready; kill -STOP $$; {naps}; kill -STOP $$' 3<>/tmp/silent")
    stopped = f"until grep -q 'T (stopped)' /proc/{pid}/status; do sleep 0.05; done; sleep 0.1"
    switches = f"{stopped}; awk '/ctxt_switches/ {{n += $2}} END {{print n}}' /proc/{pid}/status"
    before = int(guest.run(switches))
    with guest.recording(path, "--off-cpu", "--pid", pid, "--buffer", "64K"):
        after = int(guest.run(f"killall -STOP sonded; kill -CONT {pid}; {switches}; killall -CONT sonded"))
    guest.run(f"kill -9 {pid}")
    info = document("info", path)
    assert info["samples"] > 0 and info["lost_exact"] and set(losses(path)) == {("samples", "ring_full")}
    assert info["samples"] + info["lost"] == after - before


@pytest.mark.guests("armhf")
def test_under_pressure_stack_copies_go_first_and_are_counted(bare_guest, path):
    guest = bare_guest
    guest.serve("--memory 3M")
    pid = guest.start("workload churn 120")
    # Whole copies must outgrow the sockets of both kernels, which takes longer on a busy machine.
    for stall_s in 3, 9, 27, 81:
        with guest.recording(path, "--stacks", "--whole-stacks", "--sample", 999, "--pid", pid) as capture:
            capture.process.send_signal(signal.SIGSTOP)
            guest.run(f"sleep {stall_s}")
            capture.process.send_signal(signal.SIGCONT)
        lost = losses(path)
        if any(cause == "spool_full" for _, cause in lost):
            break
    assert ("samples", "spool_full") not in lost and document("info", path)["complete"]
    samples = samples_in(path, *guest.sysroots)
    cuts = Counter(sample["cut"] for sample in samples)
    assert 0 < cuts["stack_shed"] == lost["stacks", "spool_full"] < len(samples)
    assert any(sample["symbol"] == "churn_stack" for sample in samples if sample["cut"] == "stack_shed")


@pytest.mark.guests("armhf-on-arm64")
def test_a_32_bit_daemon_copies_the_largest_64_bit_stacks_and_both_vdsos(guest, chain, path):
    wide = chain("chain clock")
    guest.record(path, "--stacks", "--sample", 199, "--stack-size", "64K", "--duration", 1)
    assert share_with(CHAIN, samples_in(path, "--pid", wide, *guest.sysroots)) > 0.9
    daemon = int(guest.run("pidof sonded"))
    ids = {m["pid"]: m["build_id"] for m in document("maps", path) if m["path"] == "[vdso]"}
    assert ids[wide] and ids[daemon] and ids[wide] != ids[daemon]
