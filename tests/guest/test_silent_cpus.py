"""A CPU that stops giving samples is noticed, mended if that can be, and reported."""

import base64
import re
import subprocess
from contextlib import closing

import pytest
from harness import TRACEFS, Guest
from runner import document, replay, wait_until
from test_counters import counting, totals

ONLINE = "/sys/devices/system/cpu/cpu1/online"
MARK = f"> {TRACEFS}/trace_marker"


def losses(path, cause):
    return [record for record in replay(path) if record["kind"] == "loss" and record["fields"]["cause"] == cause]


@pytest.mark.guests("armhf")
def test_after_a_suspend_every_cpu_is_sampled_and_named(guest_name, path):
    with closing(Guest(guest_name, path.parent, QEMU_ARGS="-m 256")) as guest:
        # Hibernation's test mode takes the other CPUs down and up. Not all virtio devices survive it, so the recording
        # comes through the console, and is kept small.
        (guest.work / "suspend").write_text(
            f"""echo processors > /sys/power/pm_test; echo disk > /sys/power/state
            taskset 2 /tmp/md5sum /dev/zero &
            sleep 4; echo settled {MARK}; sleep 1; kill $!"""
        )
        guest.run("cp /w/suspend /tmp; cp /busybox/busybox /tmp/md5sum")
        record = "sonded -o a.sonde --max-size 400K --sample 99 -e ftrace:print --all -- /busybox/sh suspend"
        guest.qemu.stdin.write(f"cd /tmp; {record}; echo FROM-HERE; base64 a.sonde; echo TO-HERE\n".encode())
        console = guest.read_console_until(b"TO-HERE")
    path.write_bytes(base64.b64decode(console.split(b"FROM-HERE")[1].split(b"TO-HERE")[0]))
    records = replay(path)
    (settled,) = [record["time_ns"] for record in records if record.get("event") == "print"]
    late = [r for r in records if r["kind"] == "sample" and r["time_ns"] > settled and r["cpu"] == 1]
    assert sum((r["comm"], r["file"]) == ("md5sum", "/tmp/md5sum") for r in late) > 5
    gaps = {(loss["cpu"], loss["fields"]["source"]) for loss in losses(path, "cpu_hotplug")}
    assert gaps == {(1, "samples"), (1, "tasks")}


@pytest.mark.guests("s390x")
def test_a_cpu_that_is_back_before_the_next_look_is_sampled_and_counted_again(guest, path):
    group = "--counter", "{cpu-clock,task-clock}", "--sample", 199
    with guest.recording(path, *group), counting(guest, "--per-cpu", "--counter", "page-faults") as lines:
        guest.run(f"killall -STOP sonded; echo 0 > {ONLINE}; echo 1 > {ONLINE}; killall -CONT sonded; sleep 2")
        guest.run("taskset 2 workload spin 1 || :; taskset 2 strain memory 20000 > /tmp/out &")
        guest.run("until grep -q ready /tmp/out; do sleep 0.1; done; rm /tmp/out; killall strain")
    spinning = [r for r in replay(path, "--cpu", 1, *guest.sysroots) if r.get("symbol") == "spin_in_program"]
    assert len({record["event"] for record in spinning}) == 2
    assert {loss["cpu"] for loss in losses(path, "cpu_hotplug")} == {1}
    assert totals(lines)["page-faults", 1]["count"] > 5000


@pytest.mark.guests("armhf")
def test_a_cpu_without_a_ring_is_a_loss_and_the_others_are_recorded(bare_guest):
    # The address space has room for one ring.
    bare_guest.run("ulimit -v 110000; sonded -o /w/a.sonde --memory 200M --buffer 64M --sample 199 --duration 1")
    path = bare_guest.work / "a.sonde"
    assert {record["cpu"] for record in replay(path) if record["kind"] == "sample"} == {0}
    gaps = losses(path, "no_ring")
    assert {gap["cpu"] for gap in gaps} == {1} and not document("info", path)["lost_exact"]
    assert sum(gap["time_ns"] - gap["fields"]["since_ns"] for gap in gaps) > 0.99e9


def boot_with_pmu(work, interrupt):
    """QEMU's Cortex-A15 has a PMU on private interrupt 7, but its device tree leaves that out."""
    tree = work / "board.dtb"
    machine = ["-M", f"virt,dumpdtb={tree}", "-cpu", "cortex-a15", "-smp", "2", "-m", "768"]
    subprocess.run(["qemu-system-arm", *machine, "-display", "none", "-nic", "none"], check=True)
    subprocess.run(["fdtput", "-pts", tree, "/pmu", "compatible", "arm,cortex-a15-pmu"], check=True)
    subprocess.run(["fdtput", "-tx", tree, "/pmu", "interrupts", "1", str(interrupt), "304"], check=True)
    guest = Guest("armhf", work, QEMU_ARGS=f"-dtb {tree}")
    guest.serve()
    return guest


@pytest.mark.guests("armhf")
@pytest.mark.parametrize("interrupt, counter", [(7, "cycles"), (6, "cpu-clock")])
def test_a_pmu_that_never_interrupts_is_noticed(guest_name, path, interrupt, counter):
    is_silent = counter != "cycles"
    with closing(boot_with_pmu(path.parent, interrupt)) as guest:
        with guest.recording(path, "--sample", 199) as capture:
            wait_until(lambda: document("info", path)["samples"] > 20, "samples")
        assert ("never interrupts on CPU 0, 1" in capture.messages()) == is_silent
        assert re.search(f"sampling {counter} at", capture.messages()) and document("info", path)["losses"] == []

        said = guest.record(path, "--counter", "cycles", "--duration", 1)
        assert ("never interrupts" in said) == is_silent and "sampling cycles" in said
        assert {gap["cpu"] for gap in losses(path, "silent_counter")} == ({0, 1} if is_silent else set())
