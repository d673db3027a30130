"""Holds what comes through each codec against the kernel's own text of the same buffer."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from harness import INSTANCE, Guest
from kernel_text import record_both
from recorders import MIXED, PATIENT_LINK, PEERS, SYSTEMS, codec_options

LEAST_EVENTS = 50_000

# Printing is slow, so these are short. The raw form has the times in nanoseconds, where the text has microseconds.
LOAD = f"""{PEERS}; workload pingpong 1000; {MIXED} 1
    cd {INSTANCE}; echo 0 >tracing_on
    echo 1 >options/raw; cat trace >/tmp/times.txt; echo 0 >options/raw; mv /tmp/times.txt /w/"""


@dataclass
class Comparison:
    events: int
    different: int
    example: str

    @property
    def passed(self) -> bool:
        return self.different == 0 and self.events >= LEAST_EVENTS


def compare(guest: Guest, codec: str, path: Path) -> Comparison:
    guest.serve(" ".join(["--memory 96M", *PATIENT_LINK]))
    what = ["-e", ",".join(SYSTEMS), "--buffer", "16M", *codec_options(codec)]
    pairs = record_both(guest, path, LOAD, *what, *PATIENT_LINK)
    guest.end("sonded")
    times_ns = defaultdict(list)
    for cpu, time_ns in re.findall(r"^\d+ (\d+) (\d+) ", (guest.work / "times.txt").read_text(), re.MULTILINE):
        times_ns[int(cpu)].append(int(time_ns))
    assert sum(map(len, times_ns.values())) == len(pairs), "the kernel's two texts have different lengths"
    next_time_ns = {cpu: iter(times) for cpu, times in times_ns.items()}

    differences = []
    for line, event in pairs:
        theirs = (line.tid, next(next_time_ns[line.cpu]), line.text)
        ours = (event["tid"], event["time_ns"], f"{event['event']}: {event['text']}")
        if ours != theirs:
            differences.append(f"the kernel has {theirs}, and Sonde {ours}")
    return Comparison(len(pairs), len(differences), differences[0] if differences else "")
