"""A real program, and perf.data files with stacks in it that a test chooses."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from perf_data import CONTEXT_SWITCHES, CPU_CLOCK, FREQUENCY, KERNEL, PAGE_FAULTS, SWITCH_RECORDS, USER, PerfData

BASE = 0x10000000
KERNEL_CODE = 0xFFFFFFFF81000000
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


class ProfiledProgram:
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
        return {"kernel": KERNEL_CODE, "nowhere": 0x5000}.get(name) or BASE + self.offsets[name] + 4


class Profile(PerfData):
    """Samples come a millisecond apart from 1 s on, and from each CPU in turn.

    They have the attr's `period`. With 0, the attr has a frequency, and each sample has the period given to add().
    """

    COUNTERS = {"cpu-clock": CPU_CLOCK, "page-faults": PAGE_FAULTS}

    def __init__(self, program: ProfiledProgram, period: int = 1) -> None:
        fields, flags = ("", []) if period else ("period", [FREQUENCY])
        super().__init__(f"id ip tid time cpu chain {fields}", [*self.COUNTERS.values()], period or 999, flags)
        self.program, self.now_ns = program, 10**9

    def process(self, pid: int, comm: bytes) -> "Profile":
        self.name(pid, pid, comm)
        self.map(pid, BASE, b"/app", code=True, size=0x10000)
        return self

    def add(
        self, pid: int, names: Sequence[str], count: int = 1, counter: str = "cpu-clock", period: int = 1
    ) -> "Profile":
        """`names` run from the outermost frame."""
        ip, *callers = [self.program.address(name) for name in reversed(names)]
        mode, index = KERNEL if ip == KERNEL_CODE else USER, [*self.COUNTERS].index(counter)
        chain = [2**64 - 128, ip, 2**64 - 512, *callers] if mode == KERNEL else [2**64 - 512, ip, *callers]
        for _ in range(count):
            self.add_sample(pid, pid, mode, self.now_ns, self.now_ns // 10**6 % 2, index, chain, ip=ip, period=period)
            self.now_ns += 10**6
        return self

    def add_all(self, pid: int, stacks: Iterable[tuple[str, int]]) -> "Profile":
        for stack, count in stacks:
            self.add(pid, stack.split(), count)
        return self

    def lose(self, count: int) -> "Profile":
        self.lost(count, self.now_ns)
        return self


def usual_recording(program: ProfiledProgram) -> Profile:
    """100 samples of cpu-clock in two processes, and 3 of page-faults."""
    data = Profile(program).process(10, b"app").process(20, b"tool")
    data.add_all(10, [("main parse lex", 40), ("main parse parse parse lex", 10), ("main parse", 5)])
    data.add_all(10, [("main render", 15), ("main tucked_here", 8), ("main render kernel", 2)])
    return data.add_all(20, [("nowhere main lex", 20)]).add(10, ["main", "f0"], 3, "page-faults")


def write_waits(path: Path) -> Path:
    """Thread 7 is off the CPU for 300 and 500 ns, and then to the end."""
    data = PerfData("ip tid time", [CONTEXT_SWITCHES], flags=[SWITCH_RECORDS])
    for left_ns, back_ns in (1000, 1300), (2000, 2500), (3000, None):
        data.add_sample(7, 7, time_ns=left_ns, ip=0x1000)
        if back_ns:
            data.switch_in(7, back_ns)
    return data.write(path)
