"""A plain count over the kernel's own text, as the measure of `sonde sched`. Times are in microseconds."""

import re
from collections import defaultdict
from typing import Any

from kernel_text import Line

SWITCH = re.compile(
    r"sched_switch: .* prev_pid=(\d+) prev_prio=\S+ prev_state=(\S+) ==> .* next_pid=(\d+) next_prio=\S+"
)
WAKE_UP = re.compile(r"sched_(?:waking|wakeup_new): .* pid=(\d+) prio=\S+ target_cpu=\d+")
HANDLER = re.compile(r"(irq|softirq)(?:_handler)?_(entry|exit): \w+=(\d+) .*")


class Count:
    def __init__(self, lines: list[Line]) -> None:
        self.runs: dict[int, list[int]] = defaultdict(list)
        self.latencies: dict[int, list[int]] = defaultdict(list)
        self.preemptions: dict[int, list[int]] = defaultdict(list)
        self.sleeps: dict[int, list[int]] = defaultdict(list)
        self.handlers: dict[tuple[str, int], list[int]] = defaultdict(list)
        self.states: dict[int, tuple[str, int]] = {}
        # A thread is plain if the text begins and ends with it off the CPU.
        self.odd: set[int] = {0}
        entered = {}
        for line in lines:
            if match := SWITCH.fullmatch(line.text):
                self.move(int(match[1]), "preempted" if match[2][0] == "R" else "asleep", line.time_us)
                self.move(int(match[3]), "running", line.time_us)
            elif match := WAKE_UP.fullmatch(line.text):
                self.move(int(match[1]), "woken", line.time_us)
            elif match := HANDLER.fullmatch(line.text):
                key = match[1], int(match[3])
                if match[2] == "entry":
                    entered[line.cpu, key] = line.time_us
                elif (line.cpu, key) in entered:
                    self.handlers[key].append(line.time_us - entered.pop((line.cpu, key)))
        self.plain = {tid for tid, (state, _) in self.states.items() if state == "asleep"} - self.odd

    def move(self, tid: int, state: str, now: int) -> None:
        old, since = self.states.get(tid, ("unknown", now))
        if state == "woken" and old in ("running", "preempted"):
            return  # If it falls asleep all the same, it is next seen running.
        lists = {
            ("running", "asleep"): self.runs,
            ("running", "preempted"): self.runs,
            ("woken", "running"): self.latencies,
            ("asleep", "running"): self.latencies,
            ("preempted", "running"): self.preemptions,
            ("asleep", "woken"): self.sleeps,
        }
        if (old, state) in lists:
            lists[old, state][tid].append(now - since)
        elif (old, state) != ("unknown", "woken"):
            self.odd.add(tid)
        self.states[tid] = state, now


def assert_same_sum(ours_ns: int, theirs: list[int], slack_us: int) -> None:
    """`slack_us` is for each span: the text rounds its times."""
    assert abs(ours_ns / 1000 - sum(theirs)) <= slack_us * len(theirs), (ours_ns, theirs)


def assert_same_durations(ours: Any, theirs: list[int], slack_us: int = 1) -> None:
    assert ours["count"] == len(theirs) == sum(bucket["count"] for bucket in ours["histogram"])
    assert_same_sum(ours["total_ns"], theirs, slack_us)
    for key, percent in ("p50_ns", 50), ("p90_ns", 90), ("p99_ns", 99), ("max_ns", 100):
        rank = next(rank for rank in range(len(theirs)) if (rank + 1) * 100 >= percent * len(theirs))
        assert abs(ours[key] / 1000 - sorted(theirs)[rank]) <= slack_us, key


def assert_same_thread(ours: Any, count: Count, slack_us: int = 1) -> None:
    tid = ours["tid"]
    assert (ours["slices"], ours["preemptions"]) == (len(count.runs[tid]), len(count.preemptions[tid]))
    assert_same_sum(ours["running_ns"], count.runs[tid], slack_us)
    assert_same_sum(ours["runnable_ns"], count.latencies[tid] + count.preemptions[tid], slack_us)
    assert_same_durations(ours["latency"], count.latencies[tid], slack_us)
