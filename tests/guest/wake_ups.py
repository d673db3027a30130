"""Counts how often a guest's sonded wakes: the voluntary context switches of all its threads."""

from collections import Counter
from pathlib import Path

from harness import Guest
from runner import document, replay

# Until sonded has read kallsyms, and so has next to nothing to do.
WAIT_FOR_SYMBOLS = """ticks() { cut -d' ' -f14,15 /proc/$(pidof sonded)/stat | tr ' ' +; }
    until before=$(ticks); sleep 0.4; [ $(($(ticks) - ($before))) -le 10 ]; do :; done"""
BURST = "taskset 1 dd if=/dev/zero of=/dev/null bs=1 count=100000 2>/dev/null"  # 12 MB of events, on one CPU.
UPTIME = "cut -d' ' -f1 /proc/uptime"
# Linux 4.9: its count of system calls, what it knows of perf_event_attr, and the files that it lacks.
AS_ON_4_9 = "old_kernel 397 112 28 11 /buffer_percent _notrace_pid --"


def wake_ups_a_second(guest: Guest, seconds: int, meanwhile: str = "") -> float:
    """By the guest's own clock. `meanwhile` is a command to run five times a second."""
    pause = f"for i in $(seq {seconds * 5}); do {meanwhile}; sleep 0.2; done" if meanwhile else f"sleep {seconds}"
    output = guest.run(
        f"""pid=$(pidof sonded)
        count() {{ awk '/^voluntary_ctxt/ {{ sum += $2 }} END {{ print sum }}' /proc/$pid/task/*/status; }}
        read start _ </proc/uptime; before=$(count)
        {pause}
        after=$(count); read end _ </proc/uptime
        echo $start $end $before $after"""
    )
    start, end, before, after = map(float, output.split())
    return (after - before) / (end - start)


def wake_ups_under_timer(guest: Guest, prefix: str, seconds: int, path: Path) -> float:
    """Starts sonded behind `prefix`, records a 1 ms timer, and then a burst of system calls that is larger than a
    ring, of which nothing may be lost.

    It counts sched_waking events, to leave out old_kernel, which stops and wakes sonded for each file that it opens.
    """
    guest.trust = ["--insecure"]
    guest.start(f"{prefix} sonded --listen 0.0.0.0:7447 --insecure", ready="listening")
    with guest.recording(path, "-e", "sched,irq,raw_syscalls"):
        guest.run(WAIT_FOR_SYMBOLS)
        guest.start("workload tick 600")
        start, end = map(float, guest.run(f"sleep 1; {UPTIME}; sleep {seconds}; {UPTIME}; {BURST}").split())
    guest.end("sonded", "workload")
    info = document("info", path)
    assert info["complete"] and info["lost"] == 0 and info["lost_exact"], info
    assert info["events"] > 400_000
    events = replay(path, "-e", "sched_waking", "--from", start, "--to", end)
    woken = Counter(event["fields"]["comm"] for event in events if event["comm"] != "old_kernel")
    assert woken["workload"] > 20 * seconds, "the timer hardly ran"
    return woken["sonded"] / (end - start)
