"""What a stack sample costs on the wire, beside `perf record -z`."""

import struct
from collections import Counter
from pathlib import Path

from lab import Lab
from runner import document
from table import Target, print_table

# From docs/format.md.
PREAMBLE_SIZE, HEADER_SIZE = 12, 28
SENT_ONCE = {1, 2, 10}  # The description; formats and kallsyms; the vdso.
INDEX = 0x80  # Only in the file.

MOST_BYTES = 300


def frame_bytes(recording: Path) -> Counter[str]:
    """The file's frames are what crosses the link to a host that has not seen this boot."""
    data = recording.read_bytes()
    sizes = Counter(once=PREAMBLE_SIZE)
    offset = PREAMBLE_SIZE
    while offset < len(data):
        sync, kind, _, length = struct.unpack_from("<4sHHI", data, offset)
        assert sync == b"\xf5SF\x9d", f"no frame at {offset} in {recording}"
        if kind != INDEX:
            sizes["once" if kind in SENT_ONCE else "steady"] += HEADER_SIZE + length
        offset += HEADER_SIZE + length
    return sizes


def measure_cost(lab: Lab, name: str) -> Counter[str]:
    cost = frame_bytes(lab.recording(name))
    cost["samples"] = document("info", lab.recording(name))["samples"]
    perf_data = lab.recording(name, "perf.data")
    (cost["perf"],) = struct.unpack_from("<Q", perf_data.read_bytes(), 48)  # The size of its section of records.
    cost["perf_samples"] = document("info", perf_data)["samples"]
    return cost


def wire_cost(lab: Lab, names: list[str]) -> list[Target]:
    costs = {name: measure_cost(lab, name) for name in names}
    total = costs["all"] = sum(costs.values(), Counter())
    rows = [
        (
            name,
            cost["samples"],
            round(cost["steady"] / cost["samples"]),
            round((cost["steady"] + cost["once"]) / cost["samples"]),
            round(cost["perf"] / cost["perf_samples"]),
        )
        for name, cost in costs.items()
    ]
    heads = ("Program", "Samples", "Steady", "With description", "perf record -z")
    print_table("Bytes a sample", heads, rows)
    print(f"\nThe description, sent once a recording, takes {total['once'] // len(names):,} bytes.")
    steady = total["steady"] / total["samples"]
    return [Target("Bytes a stack sample, steady", f"at most {MOST_BYTES}", f"{steady:.1f}", steady <= MOST_BYTES)]
