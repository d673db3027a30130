"""Builds recordings and control frames, and takes a recording apart, by docs/format.md."""

import struct
import subprocess
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from trace_dat import EVENT_IDS, PAGE, format_file, header_page, ring_event
from xxhash import xxh32_intdigest as xxh32

PREAMBLE = b"\x89SONDE\r\n\x01\0\0\0"
HEADER_SIZE = 28
DESCRIPTION, TEXTS, NOTICE, SCAN, STARTED, BLOCK, LOSS, END, ROUND_TRIP = 1, 2, 3, 4, 5, 6, 7, 9, 0x81
EVENTS, SAMPLES, STACKS = 1, 2, 6
FORMAT, KALLSYMS, ENUMS = 1, 3, 4


def frame_header(kind: int, size: int, flags: int = 0, sequence: int = 0, checksum: int = 0) -> bytes:
    header = struct.pack("<4sHHIQI", b"\xf5SF\x9d", kind, flags, size, sequence, checksum)
    return header + struct.pack("<I", xxh32(header))


@dataclass(frozen=True)
class Frame:
    kind: int
    flags: int
    sequence: int
    payload: bytes

    def packed(self) -> bytes:
        return frame_header(self.kind, len(self.payload), self.flags, self.sequence, xxh32(self.payload)) + self.payload

    def events(self) -> int:
        """How many trace events it holds."""
        is_of_events = self.kind == BLOCK and self.payload[9] == EVENTS
        return int.from_bytes(self.payload[32:36], "little") if is_of_events else 0


def message(kind: int, fields: bytes, sequence: int = 0) -> Frame:
    """Little-endian, and of its class's first version."""
    return Frame(kind, 0, sequence, b"\1" + bytes(4) + fields)


def placed_frames(data: bytes) -> Iterator[tuple[range, Frame]]:
    """The whole frames of an undamaged file."""
    start = len(PREAMBLE)
    while start + HEADER_SIZE <= len(data):
        kind, flags, size, sequence = struct.unpack_from("<HHIQ", data, start + 4)
        body, end = start + HEADER_SIZE, start + HEADER_SIZE + size
        if end > len(data):
            return
        yield range(start, end), Frame(kind, flags, sequence, data[body:end])
        start = end


def stretches(data: bytes) -> list[tuple[range, int]]:
    """Those of a file's index, of version 1: where each lies, and its latest time."""
    index = data[int.from_bytes(data[-8:], "little") + HEADER_SIZE : -8]
    version, entries = struct.unpack_from("<IQ", index, 1)
    assert version == 1
    start = 13 + (8 + 41 * entries if entries else 0) + 8 + 8 + 4
    return [(range(offset, end), latest) for offset, end, _, latest, _ in struct.iter_unpack("<5Q", index[start:])]


def write_frames(path: Path, frames: Iterable[Frame]) -> Path:
    path.write_bytes(PREAMBLE + b"".join(frame.packed() for frame in frames))
    return path


def text(data: bytes) -> bytes:
    return struct.pack("<Q", len(data)) + data


def listed(items: list[bytes], first: bool = True) -> bytes:
    return struct.pack("<Q", len(items)) + bytes(4 if items and first else 0) + b"".join(items)


class Made:
    """A recording of a made-up 32-bit device."""

    def __init__(self, hostname: bytes = b"made", wall_offset_ns: int = 0) -> None:
        self.frames: list[Frame] = []
        self.sequence = self.events = self.lost = 0
        self.exact = True
        names = b"".join(map(text, [b"id", b"boot", b"test", hostname, b"armv7l", b"6.1"]))
        clock = struct.pack("<BBII", 4, 0, PAGE, 2) + text(b"mono") + struct.pack("<Qq", 0, wall_offset_ns)
        self.add(DESCRIPTION, names + clock + text(header_page(4)) + listed([text(b"")], False) + bytes(24))
        for event in EVENT_IDS:
            self.format(event)

    def add(self, kind: int, body: bytes) -> None:
        self.sequence += kind != ROUND_TRIP
        self.frames.append(message(kind, body, self.sequence if kind != ROUND_TRIP else 0))

    def kernel_text(self, kind: int, content: bytes, system: str = "") -> None:
        self.add(TEXTS, listed([bytes([kind]) + text(system.encode()) + text(content)]))

    def format(self, event: str, printed: str = "") -> None:
        self.kernel_text(FORMAT, format_file(event, 4, printed), event.split(":")[0])

    def process(self, pid: int, name: bytes, time_ns: int = 0) -> None:
        threads = listed([struct.pack("<i", pid) + text(name)])
        self.add(SCAN, listed([struct.pack("<iQB", pid, time_ns, 1) + threads + listed([])]))

    def kernel_map(self, time_ns: int, name: str, start: int, size: int, build_id: str = "") -> None:
        """A size of 0 tells that a module has gone."""
        place = struct.pack("<QQQIIQQBBB", start, start + size, 0, 0, 0, 0, 0, 0, 5, 0)
        mapping = place + text(bytes.fromhex(build_id)) + text(f"[{name}]".encode())
        self.add(SCAN, listed([struct.pack("<iQB", -1, time_ns, 0) + listed([]) + listed([mapping])]))

    def event(self, time_ns: int, name: str, fields: bytes, tid: int = 7, cpu: int = 0) -> None:
        """The fields are bytes, so that they can be too few."""
        (number,) = (number for event, number in EVENT_IDS.items() if event.endswith(f":{name}"))
        event = ring_event(struct.pack("<HBBi", number, 0, 0, tid) + fields)
        page = struct.pack("<QI", time_ns, len(event)) + event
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
        return write_frames(path, self.frames)
