"""How far a recorder makes the device's free memory fall, beyond its ftrace rings.

The load's own use varies by megabytes, so it is kept out instead of subtracted. All that the recorder has taken before
the load is read from the count of free pages. What it takes on top of that, at any time, is the peak of its cgroup.
That includes the sending of what is left in the rings after the load, which for trace-cmd is nearly all.
"""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from typing import Any

from harness import TRACEFS, Guest
from recorders import LOADS, RECORDERS, Load
from table import Target, print_table

# A peer gets fewer, to save time. That can only lower its worst.
RUNS = {"trace-cmd": 2, "trace-cmd-instance": 2, "sonde-default": 5}
CPUS, PAGE_KB = 2, 4
GROUP = "/tmp/cgroups/recorder"
# Pages on the CPUs' own lists are free too, though MemFree lacks them.
READING = f"echo 1 >/proc/sys/vm/stat_refresh; cat /proc/zoneinfo {GROUP}/memory.stat; grep -H . {GROUP}/memory.current"


@dataclass(frozen=True)
class Fall:
    before_load_kb: int
    more_at_peak_kb: int
    with_load_kb: int  # The lowest MemFree that was seen, as a check.
    faults: list[str]

    @property
    def total_kb(self) -> int:
        return self.before_load_kb + self.more_at_peak_kb


def rings_kb(load: Load) -> int:
    """A page has a header of 12 bytes, and the kernel keeps 64 more for it."""
    return CPUS * (load.ring_kb * 1024 // (4096 - 12) + 2) * (4096 + 64) // 1024


def total(pattern: str, reading: str) -> int:
    return sum(map(int, re.findall(pattern + r"\s*(\d+)$", reading, re.MULTILINE)))


def free_kb(reading: str) -> int:
    return total(r"^ +(?:pages free|count:)", reading) * PAGE_KB


@contextmanager
def recorders_in_group(guest: Guest) -> Iterator[None]:
    """Scripts take the programs' places, so that each is in the cgroup from its first instruction."""
    guest.run(
        f"""mkdir -p /tmp/cgroups /opt/moved; mount -t cgroup2 none /tmp/cgroups
        echo +memory >/tmp/cgroups/cgroup.subtree_control; mkdir {GROUP}; mv /opt/bin/sonded /opt/moved
        for program in /opt/moved/sonded /opt/programs/trace-cmd; do
          script=/opt/bin/${{program##*/}}
          printf '#!/busybox/sh\\n[ $1 = reset ] || echo $$ >{GROUP}/cgroup.procs\\nexec %s "$@"\\n' $program >$script
          chmod +x $script
        done"""
    )
    yield
    guest.run(f"mv /opt/moved/sonded /opt/bin; rm /opt/bin/trace-cmd; rmdir {GROUP}; umount /tmp/cgroups")


def measure_fall(guest: Guest, record: Callable[[Load], Any]) -> Fall:
    """`record` runs a recorder over a load under the meter, and returns its Cost."""
    load = LOADS["mixed"]
    with recorders_in_group(guest):
        # Slab is freed after a grace period. The meter runs here only because it does at the next reading.
        start = guest.run(
            f"""echo 1 >{TRACEFS}/buffer_size_kb; echo 3 >/proc/sys/vm/drop_caches
            meter 10 '({READING}) >/tmp/memory' : >/dev/null; cat /tmp/memory"""
        )
        cost = record(replace(load, command=f"({READING}) >/tmp/memory; {load.command}"))
        quiet = guest.run("cat /tmp/memory")
        peak_kb = int(guest.run(f"cat {GROUP}/memory.peak")) // 1024
        least_free_kb = json.loads(guest.run("cat /tmp/readings"))["least_free_kb"]
    # trace-cmd is the first to read the C library, which the load needs as well.
    cache_kb = (total("^file ", quiet) - total("^shmem ", quiet)) // 1024
    return Fall(
        before_load_kb=free_kb(start) - free_kb(quiet) - cache_kb - rings_kb(load),
        more_at_peak_kb=peak_kb - total("memory.current:", quiet) // 1024,
        with_load_kb=total("^ +pages free", start) * PAGE_KB - least_free_kb - rings_kb(load),
        faults=cost.faults,
    )


def measure_falls(guest: Guest, recorder: str, record: Callable[[Load], Any]) -> dict[str, Any]:
    return {"runs": [asdict(measure_fall(guest, record)) for _ in range(RUNS[recorder])]}


def memory_targets(falls: dict[str, list[Fall]]) -> list[Target]:
    if not falls:
        return []
    worst = {name: max(runs, key=lambda fall: fall.total_kb) for name, runs in falls.items()}
    rows = [
        (
            RECORDERS[name].title,
            len(falls[name]),
            *(f"{size:,}" for size in (fall.total_kb, fall.before_load_kb, fall.more_at_peak_kb)),
            f"{min(run.total_kb for run in falls[name]):,}",
            f"{max(run.with_load_kb for run in falls[name]):,}",
            "; ".join(fault for run in falls[name] for fault in run.faults) or "none",
        )
        for name, fall in worst.items()
    ]
    heads = ("Recorder", "Runs", "Worst", "Before the load", "More at the peak", "Best", "With the load's own", "Lost")
    print_table(
        "Fall in free memory beyond the rings, in KB, on the mixed load; the aim is below both peers:", heads, rows
    )
    ours, peer = worst.get("sonde-default"), worst.get("trace-cmd-instance")
    if not ours or not peer:
        return []
    holds = ours.total_kb < peer.total_kb and not any(run.faults for run in falls["sonde-default"])
    wanted = f"below {peer.total_kb:,} (trace-cmd -B)"
    return [Target("Fall in free memory beyond the rings, KB", wanted, f"{ours.total_kb:,}", holds)]
