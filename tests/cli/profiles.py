"""A real program, and perf.data files with stacks in it that a test chooses."""

import os
import struct
import subprocess
from pathlib import Path
from typing import Iterable, Sequence

BASE = 0x10000000
KERNEL = 0xFFFFFFFF81000000
HOSTILE_SYMBOL = b"</script><img src=x onerror=window.hacked=1><!--\"';\x1b[2J\xff\n(a+[b"
HOSTILE_COMM = b"</script><b>\x1b\xfe;"

SOURCE = """volatile int sink;
static inline __attribute__((always_inline)) void tucked(void) {
  __asm__ volatile("tucked_here: nop; nop; nop; nop; nop; nop; nop; nop");
}
#define F(name) __attribute__((noipa)) void name(void) { sink = __LINE__; sink = 2; }
__attribute__((noipa)) void host(void) { tucked(); sink = 1; }
F(parse)
F(lex)
F(render)
F(hostile)
F(f0) F(f1) F(f2) F(f3) F(f4) F(f5) F(f6) F(f7) F(f8) F(f9)
int main(void) { sink = 3; return 0; }
"""


class Program:
    """Built at /app in the sysroot `root`."""

    def __init__(self, root: Path) -> None:
        self.root, self.path = root, root / "app"
        (root / "app.c").write_text(SOURCE)
        subprocess.run(["gcc", "-O2", "-g", "-fPIE", "-pie", "app.c", "-o", "app"], cwd=root, check=True)
        symbols = [line.split() for line in subprocess.check_output(["nm", self.path], text=True).splitlines()]
        self.offsets = {fields[2]: int(fields[0], 16) for fields in symbols if len(fields) == 3}
        rename = "hostile=" + os.fsdecode(HOSTILE_SYMBOL)
        subprocess.run(["objcopy", "--redefine-sym", rename, "-N", "tucked_here", self.path], check=True)

    def address(self, name: str) -> int:
        """Inside the function, even as a return address. "kernel" and "nowhere" have no symbols."""
        return {"kernel": KERNEL, "nowhere": 0x5000}.get(name) or BASE + self.offsets[name] + 4


class PerfData:
    """Samples come a millisecond apart from 1 s on, and from each CPU in turn.

    They have the attr's `period`. With 0, the attr has a frequency, and each sample has the period given to add().
    """

    COUNTERS = {"cpu-clock": 0, "page-faults": 2}

    def __init__(self, program: Program, period: int = 1) -> None:
        self.program, self.samples, self.period = program, 0, period
        self.data = bytearray()

    def record(self, kind: int, misc: int, body: bytes) -> None:
        self.data += struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def process(self, pid: int, comm: bytes) -> "PerfData":
        ids = struct.pack("<II", pid, pid)
        trailer = ids + struct.pack("<QQQ", 1, 0, 70)
        self.record(3, 0, ids + comm.ljust(16, b"\0") + trailer)
        self.record(1, 2, ids + struct.pack("<QQQ", BASE, 0x10000, 0) + b"/app\0\0\0\0" + trailer)
        return self

    def add(
        self, pid: int, names: Sequence[str], count: int = 1, counter: str = "cpu-clock", period: int = 1
    ) -> "PerfData":
        """`names` run from the outermost frame."""
        addresses = [self.program.address(name) for name in reversed(names)]
        in_kernel = addresses[0] == KERNEL
        chain = [2**64 - 128, KERNEL, 2**64 - 512, *addresses[1:]] if in_kernel else [2**64 - 512, *addresses]
        for _ in range(count):
            time_ns, cpu = 10**9 + self.samples * 10**6, self.samples % 2
            head = struct.pack("<QQIIQQ", 70 + self.COUNTERS[counter], addresses[0], pid, pid, time_ns, cpu)
            head += b"" if self.period else struct.pack("<Q", period)
            self.record(9, 1 if in_kernel else 2, head + struct.pack(f"<{1 + len(chain)}Q", len(chain), *chain))
            self.samples += 1
        return self

    def add_all(self, pid: int, stacks: Iterable[tuple[str, int]]) -> "PerfData":
        for stack, count in stacks:
            self.add(pid, stack.split(), count)
        return self

    def lose(self, count: int) -> "PerfData":
        self.record(2, 0, struct.pack("<QQIIQQQ", 70, count, 1, 1, 10**9 + self.samples * 10**6, 0, 70))
        return self

    def write(self, path: Path) -> Path:
        ip_tid_time_chain_cpu_identifier, id_all_exclude_guest = 0x100A7, 1 << 18 | 1 << 20
        with_period, by_frequency = (0, 0) if self.period else (1 << 8, 1 << 10)
        fields, flags = ip_tid_time_chain_cpu_identifier | with_period, id_all_exclude_guest | by_frequency
        ids, attrs = b"", b""
        for config in self.COUNTERS.values():
            attrs += struct.pack("<II5Q24x", 1, 72, config, self.period or 999, fields, 0, flags)
            attrs += struct.pack("<QQ", 104 + len(ids), 8)
            ids += struct.pack("<Q", 70 + config)
        sections = 104 + len(ids), len(attrs), 104 + len(ids + attrs), len(self.data)
        path.write_bytes(b"PERFILE2" + struct.pack("<6Q48x", 104, 88, *sections) + ids + attrs + self.data)
        return path


def usual_recording(program: Program) -> PerfData:
    """100 samples of cpu-clock in two processes, and 3 of page-faults."""
    data = PerfData(program).process(10, b"app").process(20, b"tool")
    data.add_all(10, [("main parse lex", 40), ("main parse parse parse lex", 10), ("main parse", 5)])
    data.add_all(10, [("main render", 15), ("main tucked_here", 8), ("main render kernel", 2)])
    return data.add_all(20, [("nowhere main lex", 20)]).add(10, ["main", "f0"], 3, "page-faults")
