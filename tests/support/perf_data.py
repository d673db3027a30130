"""Builds perf.data, by include/uapi/linux/perf_event.h and tools/perf/Documentation/perf.data-file-format.txt."""

import struct
from collections.abc import Sequence
from pathlib import Path

KERNEL, USER = 1, 2
PRIVATE, SHARED = 2, 1

# Each field of a sample with its bit of sample_type, in the order that a record has them.
SAMPLE_BITS = {"id": 16, "ip": 0, "tid": 1, "time": 2, "address": 3, "cpu": 7, "period": 8, "chain": 5}
SAMPLE_BITS |= {"registers": 12, "stack": 13, "weight": 14, "source": 15}
TRAILER = "tid", "time", "cpu", "id"

# The type and config of an attr.
CPU_CLOCK, PAGE_FAULTS, CONTEXT_SWITCHES, LOAD_LATENCY = (1, 0), (1, 2), (1, 3), (4, 0x1CD)
FREQUENCY, SAMPLE_ID_ALL, EXCLUDE_GUEST, SWITCH_RECORDS = 10, 18, 20, 26
ARCH, CPU_COUNT, NODES, CACHES, MEMORY_NODES = 6, 7, 14, 20, 22
MAGIC, FIRST_ID, STACK_SIZE = 0x32454C4946524550, 70, 64


class PerfData:
    """A record without a time of its own comes a nanosecond after the last."""

    def __init__(
        self,
        fields: str,
        counters: Sequence[tuple[int, int]] = (CPU_CLOCK,),
        period: int = 1,
        flags: Sequence[int] = (),
        order: str = "<",
        long_size: int = 8,
    ) -> None:
        """`fields` are words of SAMPLE_BITS, and `flags` are bit numbers."""
        self.fields = sorted(fields.split(), key=list(SAMPLE_BITS).index)
        self.counters, self.period, self.flags = counters, period, [SAMPLE_ID_ALL, EXCLUDE_GUEST, *flags]
        self.order, self.long_size = order, long_size
        self.records: list[bytes] = []
        self.features: dict[int, bytes] = {}

    def pack(self, layout: str, *values: object) -> bytes:
        return struct.pack(self.order + layout, *values)

    def words(self, *values: int) -> bytes:
        return self.pack(f"{len(values)}Q", *values)

    def text(self, value: str) -> bytes:
        """As a feature holds it."""
        return self.pack("I64s", 64, value.encode())

    def framed(self, kind: int, misc: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return self.pack("IHH", kind, misc, 8 + len(body)) + body

    def identity(self, pid: int, tid: int, time_ns: int | None, cpu: int = 0, counter: int = 0) -> dict[str, bytes]:
        time = self.words(time_ns or len(self.records) + 1)
        return {
            "tid": self.pack("ii", pid, tid),
            "time": time,
            "cpu": self.pack("II", cpu, 0),
            "id": self.words(FIRST_ID + counter),
        }

    def task_record(self, kind: int, misc: int, body: bytes, pid: int, time_ns: int | None = None) -> None:
        known = self.identity(pid, pid, time_ns)
        trailer = b"".join(known[field] for field in TRAILER if field in self.fields)
        self.records.append(self.framed(kind, misc, body + bytes(-len(body) % 8) + trailer))

    def name(self, pid: int, tid: int, name: bytes, by_exec: bool = False) -> None:
        self.task_record(3, by_exec << 13, self.pack("ii", pid, tid) + name + b"\0", pid)

    def fork(self, parent: int, child: int) -> None:
        self.task_record(7, 0, self.pack("iiiiQ", child, parent, child, parent, len(self.records) + 1), child)

    def switch_in(self, pid: int, time_ns: int) -> None:
        self.task_record(14, 0, b"", pid, time_ns)

    def lost(self, count: int, time_ns: int | None = None) -> None:
        self.task_record(2, 0, self.words(FIRST_ID, count), 0, time_ns)

    def map(
        self,
        pid: int,
        start: int,
        path: bytes = b"//anon",
        inode: int = 0,
        flags: int = PRIVATE,
        offset: int = 0,
        code: bool = False,
        size: int = 1 << 20,
        build_id: bytes | None = None,
    ) -> None:
        """The kernel's maps have pid -1. A build ID takes the place of the inode."""
        misc = (KERNEL if pid == -1 else USER) | (not code) << 13 | (build_id is not None) << 14
        file = self.pack("IIQQ", 8 if inode else 0, 0, inode, 0)
        if build_id is not None:
            file = self.pack("B3x20s", len(build_id), build_id)
        body = self.pack("iiQQQ", pid, pid, start, size, offset) + file + self.pack("II", 5 if code else 3, flags)
        self.task_record(10, misc, body + path + b"\0", pid)

    def add_sample(
        self,
        pid: int,
        tid: int,
        mode: int = USER,
        time_ns: int | None = None,
        cpu: int = 0,
        counter: int = 0,
        chain: Sequence[int] = (),
        registers: Sequence[int] = (),
        **numbers: int,
    ) -> None:
        """`numbers` are the other fields. Registers are the 16 of 32-bit ARM, and a stack holds zeros."""
        known = self.identity(pid, tid, time_ns, cpu, counter) | {name: self.words(n) for name, n in numbers.items()}
        known["chain"], known["registers"] = self.words(len(chain), *chain), self.words(1, *registers)
        known["stack"] = self.pack(f"Q{STACK_SIZE}xQ", STACK_SIZE, STACK_SIZE)
        self.records.append(self.framed(9, mode, b"".join(known[field] for field in self.fields)))

    def attrs(self) -> list[bytes]:
        fields = sum(1 << SAMPLE_BITS[field] for field in self.fields)
        # They are bit-fields, which a big-endian compiler lays out from the top.
        flags = sum(1 << (bit if self.order == "<" else 63 - bit) for bit in self.flags)
        copies = (0xFFFF, STACK_SIZE) if "stack" in self.fields else (0, 0)
        return [
            self.pack("II5Q32xQI4x", kind, 96, config, self.period, fields, 0, flags, *copies)
            for kind, config in self.counters
        ]

    def write(self, path: Path) -> Path:
        ids = self.words(*range(FIRST_ID, FIRST_ID + len(self.counters)))
        attrs = b"".join(attr + self.words(104 + 8 * index, 8) for index, attr in enumerate(self.attrs()))
        data, features = b"".join(self.records), dict(sorted(self.features.items()))
        head = self.words(MAGIC, 104, 96 + 16, 104 + len(ids), len(attrs), 104 + len(ids + attrs), len(data), 0, 0)
        present = self.pack("Q" if self.long_size == 8 else "I", sum(1 << feature for feature in features))
        parts = [head, present.ljust(32, b"\0"), ids, attrs, data]
        offset = sum(map(len, parts)) + 16 * len(features)
        for content in features.values():
            parts.append(self.words(offset, len(content)))
            offset += len(content)
        path.write_bytes(b"".join([*parts, *features.values()]))
        return path

    def write_piped(self, path: Path) -> Path:
        """As `perf record -o -` does: attrs and features are records too."""
        attrs = [self.framed(64, 0, attr + self.words(FIRST_ID + index)) for index, attr in enumerate(self.attrs())]
        features = [self.framed(80, 0, self.words(number) + content) for number, content in self.features.items()]
        path.write_bytes(b"".join([self.words(MAGIC, 16), *attrs, *features, *self.records]))
        return path
