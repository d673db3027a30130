"""`sonde sched` on kept traces of three ABIs, beside the kernel's text of the same events."""

import re

import pytest
from inputs import KEPT, shared_file, unpacked
from kernel_text import parse
from made_samples import tool
from runner import document, sonde
from sched_count import Count, assert_same_durations, assert_same_thread


@pytest.mark.parametrize("arch", ["armhf", "ppc32", "s390x"])
def test_times_equal_a_count_over_the_kernels_text(arch, tmp_path):
    schedule = document("sched", unpacked(shared_file(f"fixtures/{arch}-all-events.dat.zst"), tmp_path), "--worst", 50)
    count = Count(
        parse(unpacked(shared_file(f"fixtures/{arch}-all-events.txt.zst"), tmp_path).read_text(errors="replace"))
    )
    plain = [thread for thread in schedule["threads"] if thread["tid"] in count.plain]
    assert len(plain) == len(count.plain) >= 4 and not schedule["filtered"]
    for thread in plain:
        assert_same_thread(thread, count)
    # PowerPC's timer has events of its own, and no number.
    handlers = [each for each in schedule["interrupts"] if each["kind"] != "ipi" and each["name"] != "timer_interrupt"]
    assert count.handlers and schedule["worst"]
    for key, lengths in count.handlers.items():
        same = [each for each in handlers if (each["kind"], each["number"]) == key]
        assert sum(each["count"] for each in same) == len(lengths)
        if len(same) == 1:
            assert_same_durations(same[0], lengths)
    assert {"RCU", "TIMER"} <= {each["name"] for each in handlers}
    for delay in schedule["worst"]:
        assert sum(holder["time_ns"] for holder in delay["holders"]) == delay["delay_ns"]


def test_a_perf_data_gives_the_same_times_and_perf_sched_agrees(tmp_path):
    trace, exported = unpacked(shared_file("fixtures/armhf-all-events.dat.zst"), tmp_path), tmp_path / "perf.data"
    sonde("export", trace, "--to", "perf.data", "-o", exported)
    ours = {thread["tid"]: thread for thread in document("sched", exported)["threads"]}
    for thread in document("sched", trace)["threads"]:
        assert {**thread, "pid": None} == {**ours[thread["tid"]], "pid": None}
    text = tool("perf", "sched", "latency", "-f", "-p", "-i", exported)
    theirs = re.findall(r":(\d+) +\| +([\d.]+) ms .* max: +([\d.]+) ms", text)
    assert len(theirs) == len(ours) > 0
    for tid, running_ms, longest_ms in theirs:
        # perf starts a delay a little later, at sched_wakeup, and takes run times from sched_stat_runtime.
        assert -0.001 < ours[int(tid)]["latency"]["max_ns"] / 1e6 - float(longest_ms) < 0.2
        assert ours[int(tid)]["running_ns"] / 1e6 == pytest.approx(float(running_ms), rel=0.1, abs=0.2)


def test_a_choice_of_nothing_names_the_remedy():
    path = KEPT / "armhf.sonde"
    assert "is named 'absent' (--comm); leave that out" in sonde("sched", path, "--comm", "absent", status=1).stderr
    assert "the recording runs from" in sonde("sched", path, "--from", 999999, status=1).stderr
    assert "swap them" in sonde("sched", path, "--from", 2, "--to", 1, status=2).stderr
    assert "--worst cannot be" in sonde("sched", path, "--worst", 1001, status=2).stderr


@pytest.mark.parametrize("name", ["armhf", "arm64", "ppc32", "s390x"])
def test_a_cpus_time_is_its_threads(name):
    schedule = document("sched", KEPT / f"{name}.sonde")
    assert sum(cpu["busy_ns"] for cpu in schedule["cpus"]) == sum(t["running_ns"] for t in schedule["threads"]) > 0
    for cpu in schedule["cpus"]:
        assert cpu["busy_ns"] + cpu["idle_ns"] + cpu["unseen_ns"] == schedule["to_ns"] - schedule["from_ns"]
    busiest = schedule["threads"][0]
    assert busiest in document("sched", KEPT / f"{name}.sonde", "--pid", busiest["tid"])["threads"]
