"""How often the daemon wakes on a quiet device, and how long an event takes to reach `record --live`."""

import random
import statistics
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from harness import TRACEFS, Capture, Guest
from runner import PATIENCE_S
from wake_ups import AS_ON_4_9, wake_ups_a_second, wake_ups_under_timer

MARKERS = ("-e", "ftrace:print")
# What to record, and what to do five times a second meanwhile.
QUIET_RECORDINGS = {
    "no events": (MARKERS, ""),
    "5 markers a second": (MARKERS, f"echo tick >{TRACEFS}/trace_marker"),
    "-e sched -e irq": (("-e", "sched", "-e", "irq"), ""),
    "--sample 99": (("--sample", "99"), ""),
}
TICKING = "a 1 ms timer"
WITHOUT_BUFFER_PERCENT = f"{TICKING}, without `buffer_percent`"


@dataclass(frozen=True)
class IdleFigures:
    wake_ups_a_second: dict[str, float]  # For "no recording", each of QUIET_RECORDINGS, and the 1 ms timer.
    median_delay_s: float
    worst_delay_s: float


def delay_of(guest: Guest, live: Capture, text: str) -> float:
    """From typing the marker at the guest's console, so a little more than from its write."""
    assert guest.qemu.stdin
    start = time.monotonic()
    guest.qemu.stdin.write(f"echo {text} >{TRACEFS}/trace_marker\n".encode())
    while text not in live.stdout.read_text():
        assert time.monotonic() < start + PATIENCE_S, live.messages()
        time.sleep(0.002)
    return time.monotonic() - start


def measure_idle(guest: Guest, seconds: int = 10, markers: int = 30) -> IdleFigures:
    """The guest has no sonded running, and runs in real time: without -icount."""
    guest.serve()
    rates = {"no recording": wake_ups_a_second(guest, seconds)}
    with tempfile.TemporaryDirectory() as folder:
        for number, (name, (options, meanwhile)) in enumerate(QUIET_RECORDINGS.items()):
            with guest.recording(Path(folder, f"{number}.sonde"), *options, *MARKERS, "--live", "--no-fetch") as live:
                delay_of(guest, live, "the-symbols-are-sent")  # They go ahead of all events.
                time.sleep(1)
                rates[name] = wake_ups_a_second(guest, seconds, meanwhile)
        with guest.recording(Path(folder, "delays.sonde"), *MARKERS, "--live", "--no-fetch") as live:
            delay_of(guest, live, "the-symbols-are-sent")
            pauses = random.Random(1)
            delays = []
            for number in range(markers):
                time.sleep(pauses.uniform(0, 0.3))  # So that they fall on every part of a round.
                delays.append(delay_of(guest, live, f"marker-{number}-end"))
        guest.end("sonded")
        for name, prefix in (TICKING, ""), (WITHOUT_BUFFER_PERCENT, AS_ON_4_9):
            rates[name] = wake_ups_under_timer(guest, prefix, seconds, Path(folder, "timer.sonde"))
    return IdleFigures(rates, statistics.median(delays), max(delays))
