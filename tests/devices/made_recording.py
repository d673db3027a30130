"""Recordings of a made-up 32-bit device, by docs/format.md."""

import struct
import subprocess
from collections.abc import Iterable
from pathlib import Path

from simulation import BLOCK, DESCRIPTION, END, PREAMBLE, TEXTS, Frame

SCAN, LOSS, ROUND_TRIP = 4, 7, 0x81
EVENTS, SAMPLES, STACKS = 1, 2, 6
HEADER_PAGE = b"""\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;
\tfield: local_t commit;\toffset:8;\tsize:4;\tsigned:1;
\tfield: int overwrite;\toffset:8;\tsize:1;\tsigned:1;
\tfield: char data;\toffset:12;\tsize:4084;\tsigned:0;
"""
COMMON = [("unsigned short common_type", 2), ("u8 common_flags", 1), ("u8 common_preempt_count", 1)]
LEVEL = [("u32 state", 4), ("u32 cpu_id", 4)]
FORMATS = {
    "print": ("ftrace", [("unsigned long ip", 4), ("char buf[]", 0)]),
    "cpu_frequency": ("power", LEVEL),
    "cpu_idle": ("power", LEVEL),
    "sched_wakeup": ("sched", [("char comm[16]", 16), ("int pid", 4), ("int prio", 4), ("int target_cpu", 4)]),
    "odd": ("made", [("int below", 4), ("u16 pair[2]", 4)]),
}


def text(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def listed(items: list[bytes], first: bool = True) -> bytes:
    return struct.pack("<Q", len(items)) + bytes(4 if items and first else 0) + b"".join(items)


def format_text(name: str) -> bytes:
    lines, offset = [f"name: {name}", f"ID: {[*FORMATS].index(name) + 1}", "format:"], 0
    for field, size in [*COMMON, ("int common_pid", 4), *FORMATS[name][1]]:
        lines.append(f"\tfield:{field};\toffset:{offset};\tsize:{size};\tsigned:{int(field.startswith('int '))};")
        offset += size
    printed = '"%s", REC->buf' if name == "print" else '"made"'
    return "\n".join([*lines, "", f"print fmt: {printed}", ""]).encode()


class Made:
    def __init__(self, hostname: bytes = b"made", wall_offset_ns: int = 0) -> None:
        self.frames: list[Frame] = []
        self.sequence = self.events = self.lost = 0
        self.exact = True
        names = b"".join(map(text, [b"id", b"boot", b"test", hostname, b"armv7l", b"6.1"]))
        clock = struct.pack("<BBII", 4, 0, 4096, 2) + text(b"mono") + struct.pack("<Qq", 0, wall_offset_ns)
        self.add(DESCRIPTION, names + clock + text(HEADER_PAGE) + listed([text(b"")], False) + bytes(24))
        self.add(TEXTS, listed([b"\1" + text(FORMATS[name][0].encode()) + text(format_text(name)) for name in FORMATS]))

    def add(self, kind: int, body: bytes) -> None:
        self.sequence += kind != ROUND_TRIP
        self.frames.append(Frame(kind, 0, self.sequence if kind != ROUND_TRIP else 0, b"\1" + bytes(4) + body))

    def process(self, pid: int, name: bytes, time_ns: int = 0) -> None:
        threads = listed([struct.pack("<i", pid) + text(name)])
        self.add(SCAN, listed([struct.pack("<iQB", pid, time_ns, 1) + threads + listed([])]))

    def event(self, time_ns: int, name: str, fields: bytes, tid: int = 7, cpu: int = 0) -> None:
        payload = struct.pack("<HBBi", [*FORMATS].index(name) + 1, 0, 0, tid) + fields + bytes(-len(fields) % 4)
        page = struct.pack("<QIII", time_ns, 8 + len(payload), 0, 4 + len(payload)) + payload
        data = subprocess.run(["zstd", f"--stream-size={len(page)}"], input=page, capture_output=True, check=True)
        self.add(BLOCK, struct.pack("<IBHIQQIB", 0, EVENTS, 0, cpu, time_ns, time_ns, 1, 1) + text(data.stdout))
        self.events += 1

    def marker(self, time_ns: int, line: bytes, tid: int = 7) -> None:
        self.event(time_ns, "print", bytes(4) + line + b"\n\0", tid)

    def loss(self, kind: int, cpu: int, since_ns: int, until_ns: int, count: int | None) -> None:
        amount = b"\1" if count is None else struct.pack("<BQ", 0, count)
        self.add(LOSS, struct.pack("<IBHIBQQ", 0, kind, 0, cpu, 1, since_ns, until_ns) + amount)
        self.lost += count or 0
        self.exact &= count is not None

    def trips(self, host: bytes, times: Iterable[tuple[int, int, int]], wall_offset_ns: int = 0) -> None:
        """Each is when the host asked, the device's time, and when the answer was back."""
        for asked, own, back in times:
            self.add(ROUND_TRIP, text(host) + struct.pack("<QQQQq", asked, own, own, back, back + wall_offset_ns))

    def save(self, path: Path) -> Path:
        self.add(END, struct.pack("<QIQQQB", 0, 0, self.events, 0, self.lost, self.exact) + text(b"made"))
        path.write_bytes(PREAMBLE + b"".join(frame.packed() for frame in self.frames))
        return path
