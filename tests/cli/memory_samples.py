"""perf.data files with memory samples that a test chooses, whole enough for `perf c2c report` too."""

import struct
from dataclasses import dataclass, field
from pathlib import Path

KERNEL, USER = 1, 2
PRIVATE, SHARED = 2, 1
CODE = 0x40_0000

# The fields of perf_mem_data_src.
LOAD, STORE, PREFETCH = 0x2, 0x4, 0x8
NO_LEVEL, HIT, MISS, L1, FILL_BUFFER, L2, L3, RAM, REMOTE_RAM, FAR_RAM, REMOTE_CACHE, FAR_CACHE, IO, UNCACHED = (
    1 << bit for bit in range(5, 19)
)
NO_SNOOP, SNOOP_NONE, SNOOP_HIT, SNOOP_MISS, HITM = (1 << bit for bit in range(19, 24))
LOCKED, REMOTE, PEER = 1 << 25, 1 << 37, 1 << 39
NO_SOURCE = 0x1E05080021  # What the kernel gives for an event that has none.

LOCAL_HITM = LOAD | HIT | L3 | HITM
REMOTE_HITM = LOAD | HIT | REMOTE_CACHE | HITM
L1_LOAD = LOAD | HIT | L1 | SNOOP_NONE
L1_STORE = STORE | HIT | L1 | NO_SNOOP


@dataclass
class MemoryFile:
    arch: str = "x86_64"
    order: str = "<"
    long_size: int = 8
    # Level, type and line size.
    caches: tuple[tuple[int, str, int], ...] = ((1, "Data", 64),)
    with_address: bool = True
    with_source: bool = True
    with_period: bool = False
    records: list[bytes] = field(default_factory=list)

    def pack(self, layout: str, *values: object) -> bytes:
        return struct.pack(self.order + layout, *values)

    def add(self, kind: int, misc: int, body: bytes) -> None:
        self.records.append(self.pack("IHH", kind, misc, 8 + len(body)) + body)

    def add_task_record(self, kind: int, misc: int, body: bytes, pid: int) -> None:
        self.add(kind, misc, body + bytes(-len(body) % 8) + self.pack("iiQQ", pid, pid, len(self.records) + 1, 0))

    def name(self, pid: int, tid: int, name: bytes, by_exec: bool = False) -> None:
        self.add_task_record(3, by_exec << 13, self.pack("ii", pid, tid) + name + b"\0", pid)

    def fork(self, parent: int, child: int) -> None:
        self.add_task_record(7, 0, self.pack("iiiiQ", child, parent, child, parent, len(self.records) + 1), child)

    def lose(self, count: int) -> None:
        self.add_task_record(2, 0, self.pack("QQ", 0, count), 0)

    def map(
        self,
        pid: int,
        start: int,
        path: bytes = b"//anon",
        inode: int = 0,
        flags: int = PRIVATE,
        offset: int = 0,
        code: bool = False,
    ) -> None:
        """Of 1 MiB."""
        numbers = (pid, pid, start, 1 << 20, offset, 8 if inode else 0, 0, inode, 0, 5 if code else 3, flags)
        misc = USER if code else USER | 1 << 13
        self.add_task_record(10, misc, self.pack("iiQQQIIQQII", *numbers) + path + b"\0", pid)

    def sample(
        self,
        address: int,
        source: int,
        tid: int,
        pid: int = 100,
        ip: int = CODE,
        mode: int = USER,
        weight: int = 90,
        period: int = 1,
    ) -> None:
        body = self.pack("QiiQ", ip, pid, tid, len(self.records) + 1)
        body += self.pack("Q", address) if self.with_address else b""
        body += self.pack("II", tid % 4, 0) + self.pack("Q", period) * self.with_period + self.pack("Q", weight)
        self.add(9, mode, body + (self.pack("Q", source) if self.with_source else b""))

    def features(self) -> dict[int, bytes]:
        def text(value: str) -> bytes:
            return self.pack("I64s", 64, value.encode())

        nodes = [self.pack("IQQ", node, 1 << 20, 1 << 19) + text(cpus) for node, cpus in enumerate(["0-1", "2-3"])]
        caches = [
            self.pack("4I", level, size, 64, 8) + text(kind) + text("32K") + text("0-3")
            for level, kind, size in self.caches
        ]
        return {
            6: text(self.arch),
            7: self.pack("II", 4, 4),
            14: self.pack("I", 2) + b"".join(nodes),
            **({20: self.pack("II", 1, len(caches)) + b"".join(caches)} if caches else {}),
            22: self.pack("11Q", 1, 1 << 27, 2, 0, 2, 2, 1, 1, 2, 2, 2),
        }

    def write(self, path: Path) -> Path:
        # Address of the code, thread, time, CPU and weight.
        fields = 0x4087 | self.with_address << 3 | self.with_period << 8 | self.with_source << 15
        sample_id_all = 1 << (18 if self.order == "<" else 63 - 18)
        attr = self.pack("IIQQQQQ48xQQ", 4, 96, 0x1CD, 1000, fields, 0, sample_id_all, 0, 0)
        data, features = b"".join(self.records), self.features()
        head = self.pack("9Q", 0x32454C4946524550, 104, len(attr), 104, len(attr), 104 + len(attr), len(data), 0, 0)
        present = self.pack("Q" if self.long_size == 8 else "I", sum(1 << feature for feature in features))
        parts = [head, present.ljust(32, b"\0"), attr, data]
        offset = sum(map(len, parts)) + 16 * len(features)
        for content in features.values():
            parts.append(self.pack("QQ", offset, len(content)))
            offset += len(content)
        path.write_bytes(b"".join([*parts, *features.values()]))
        return path
