"""perf.data files with memory samples that a test chooses, whole enough for `perf c2c report` too."""

from perf_data import ARCH, CACHES, CPU_COUNT, LOAD_LATENCY, MEMORY_NODES, NODES, USER, PerfData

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


class MemoryFile(PerfData):
    """Of four CPUs in two nodes. A cache is its level, type and line size."""

    def __init__(
        self,
        arch: str = "x86_64",
        order: str = "<",
        long_size: int = 8,
        caches: tuple[tuple[int, str, int], ...] = ((1, "Data", 64),),
        fields: str = "address source",
    ) -> None:
        super().__init__(f"ip tid time cpu weight {fields}", [LOAD_LATENCY], 1000, order=order, long_size=long_size)
        nodes = [self.pack("IQQ", n, 1 << 20, 1 << 19) + self.text(cpus) for n, cpus in enumerate(["0-1", "2-3"])]
        self.features = {
            ARCH: self.text(arch),
            CPU_COUNT: self.pack("II", 4, 4),
            NODES: self.pack("I", 2) + b"".join(nodes),
            MEMORY_NODES: self.words(1, 1 << 27, 2, 0, 2, 2, 1, 1, 2, 2, 2),
        }
        if caches:
            self.features[CACHES] = self.pack("II", 1, len(caches)) + b"".join(
                self.pack("4I", level, size, 64, 8) + self.text(kind) + self.text("32K") + self.text("0-3")
                for level, kind, size in caches
            )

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
        self.add_sample(
            pid, tid, mode, cpu=tid % 4, ip=ip, address=address, source=source, weight=weight, period=period
        )
