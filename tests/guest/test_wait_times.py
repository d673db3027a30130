"""Time off the CPU, beside what the scheduler's own events say."""

import subprocess

import pytest
from runner import document, replay, sonde


@pytest.mark.guests("armhf")
def test_a_wait_lasts_as_long_as_the_scheduler_says(guest, path):
    with guest.recording(path, "--off-cpu", "-e", "sched:sched_switch"):
        pid = int(guest.run("sleep 1 & wait $! && echo $!"))
    switches = [event for event in replay(path, "-e", "sched:sched_switch") if event["kind"] == "event"]
    left = [event["time_ns"] for event in switches if event["fields"]["prev_pid"] == pid]
    back = [event["time_ns"] for event in switches if event["fields"]["next_pid"] == pid]
    longest = max(min(time for time in back if time > start) - start for start in left[:-1])

    (counter,) = document("report", path, "--pid", pid, "--symbol", "do_nanosleep", *guest.sysroots)["counters"]
    assert (counter["off_cpu"], counter["waits_at_end"], counter["waits_into_losses"]) == (True, 0, 0)
    # The two are stamped at different points of a switch, and an emulated CPU can stall between them.
    assert counter["time_ns"] == pytest.approx(longest, rel=0.2)
    assert document("report", path, "--pid", pid)["counters"][0]["waits_at_end"] == 0

    sonde("export", path, "--to", "perf.data", "-o", f"{path}.data", *guest.sysroots)
    (exported,) = document("report", f"{path}.data", "--pid", pid, "--counter", "off-cpu", *guest.sysroots)["counters"]
    assert exported["time_ns"] == document("report", path, "--pid", pid)["counters"][0]["time_ns"]
    printed = subprocess.check_output(["perf", "script", "-F", "event", "-G", "-i", f"{path}.data"], text=True)
    assert printed.count("off-cpu:") == document("info", path)["samples"]
