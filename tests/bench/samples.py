"""The user stacks of one program's samples, as `sonde replay` unwinds them."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from lab import Lab
from runner import SONDE, document

COMM_LENGTH = 15


@dataclass(frozen=True)
class Frame:
    address: int
    file: str
    position: int | None  # In the file.
    symbol: str | None
    offset: int | None  # In the symbol.
    source_file: str | None
    method: str | None  # How its caller was found.


@dataclass(frozen=True)
class Sample:
    time_ns: int
    in_kernel: bool
    frames: list[Frame]  # Innermost first.
    cut: str | None
    reaches_entry: bool

    def addresses(self) -> list[int]:
        return [frame.address for frame in self.frames]


def read_samples(lab: Lab, recording: Path, sysroot: Path, program: str | None = None) -> list[Sample]:
    """With `program`, leaves out the shell that runs it."""
    maps = defaultdict(list)
    for mapping in document("maps", recording):
        maps[mapping["pid"]].append((mapping["path"], *(int(mapping[key], 16) for key in ("start", "end", "offset"))))

    def frame_of(shown: Any, pid: int) -> Frame:
        address = int(shown["address"], 16)
        holding = (m for m in reversed(maps[pid]) if m[1] <= address < m[2] and m[0] == shown["file"])
        position = next((address - start + offset for _, start, _, offset in holding), None)
        file = Path(shown["file"] or "(no map)").name
        return Frame(address, file, position, shown["symbol"], shown["offset"], shown["source_file"], shown["method"])

    command = [SONDE, "replay", recording, "--json", "--sysroot", sysroot]
    replayed = subprocess.run(list(map(str, command)), capture_output=True, text=True, env=lab.sealed_environment())
    assert replayed.returncode == 0, replayed.stderr
    return [
        Sample(
            line["time_ns"],
            line["mode"] == "kernel",
            [frame_of(frame, line["pid"]) for frame in line["stack"] if frame["mode"] == "user"],
            line["cut"],
            line["reaches_entry"],
        )
        for line in map(json.loads, replayed.stdout.split("\n")[:-1])
        if line["kind"] == "sample" and (program is None or line["comm"] == program[:COMM_LENGTH])
    ]
