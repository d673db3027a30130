"""trace.dat files with the scheduler's events, interrupts and markers that a test chooses."""

import struct
from pathlib import Path

PAGE = 4096
START_NS = 100 * 10**9
COMMON = "unsigned short common_type:H,unsigned char common_flags:B,unsigned char common_preempt_count:B,"
STATE = '"prev_state=%s ", REC->prev_state ? "S" : "R"'
# By system and name: the fields with their codes for struct, and what is printed.
FORMATS = {
    "sched:sched_switch": (
        "char prev_comm[16]:16s,int prev_pid:i,int prev_prio:i,long prev_state:q,"
        "char next_comm[16]:16s,int next_pid:i,int next_prio:i",
        STATE,
    ),
    "sched:sched_wakeup": ("char comm[16]:16s,int pid:i,int prio:i,int target_cpu:i", '""'),
    "irq:irq_handler_entry": ("int irq:i,char name[16]:16s", '""'),
    "irq:irq_handler_exit": ("int irq:i", '""'),
    "power:cpu_frequency": ("u32 state:I,u32 cpu_id:I", '""'),
    "power:cpu_idle": ("u32 state:I,u32 cpu_id:I", '""'),
    "ftrace:print": ("unsigned long ip:Q,char buf[96]:96s", '"%s", REC->buf'),
    "block:block_plug": ("int n:i", '""'),
    "sched:sched_wakeup_new": ("char comm[16]:16s,int pid:i,int prio:i,int target_cpu:i", '""'),
}


def fields_of(event: str) -> list[list[str]]:
    return [field.split(":") for field in (COMMON + "int common_pid:i," + FORMATS[event][0]).split(",")]


LAYOUTS = {event: struct.Struct("<" + "".join(code for _, code in fields_of(event))) for event in FORMATS}
IDS = {event: number for number, event in enumerate(FORMATS, 1)}


def sized(text: str) -> bytes:
    return struct.pack("<Q", len(text)) + text.encode()


def format_file(event: str) -> bytes:
    text, offset = f"name: {event.split(':')[1]}\nID: {IDS[event]}\nformat:\n", 0
    for declaration, code in fields_of(event):
        size = struct.calcsize("<" + code)
        text += f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(code in 'iq')};\n"
        offset += size
    return sized(f"{text}\nprint fmt: {FORMATS[event][1]}\n")


class TraceDat:
    """Of two CPUs, which start idle. Times are milliseconds from 100 s, and must rise on each CPU."""

    def __init__(self, names: dict[int, bytes]) -> None:
        self.names = {0: b"swapper", **names}
        self.running = [0, 0]
        self.pages: list[list[tuple[int, int, bytearray]]] = [[], []]  # Each one's time, missed events and events.
        self.last_ns = [0, 0]
        self.missed = [0, 0]

    def add(self, ms: float, cpu: int, event: str, *values: object) -> "TraceDat":
        body = LAYOUTS[event].pack(IDS[event], 0, 0, self.running[cpu], *values)
        time_ns, pages = START_NS + round(ms * 1e6), self.pages[cpu]
        if self.missed[cpu] or time_ns - self.last_ns[cpu] >= 2**27 or len(pages[-1][2]) + len(body) > PAGE - 32:
            pages.append((time_ns, self.missed[cpu], bytearray()))
            self.last_ns[cpu], self.missed[cpu] = time_ns, 0
        pages[-1][2].extend(struct.pack("<I", (time_ns - self.last_ns[cpu]) << 5 | len(body) // 4) + body)
        self.last_ns[cpu] = time_ns
        return self

    def switch(self, ms: float, cpu: int, to: int, sleeps: bool = True) -> "TraceDat":
        old = self.running[cpu]
        self.add(ms, cpu, "sched:sched_switch", self.names[old], old, 120, int(sleeps), self.names[to], to, 120)
        self.running[cpu] = to
        return self

    def wake(self, ms: float, cpu: int, thread: int) -> "TraceDat":
        return self.add(ms, cpu, "sched:sched_wakeup", self.names[thread], thread, 120, cpu)

    def mark(self, ms: float, cpu: int, text: bytes) -> "TraceDat":
        return self.add(ms, cpu, "ftrace:print", 0, text)

    def lose(self, cpu: int, count: int) -> "TraceDat":
        """Before that CPU's next event."""
        self.missed[cpu] = count
        return self

    def write(self, path: Path) -> Path:
        header_page = (
            "\tfield: u64 timestamp;\toffset:0;\tsize:8;\tsigned:0;\n"
            "\tfield: local_t commit;\toffset:8;\tsize:8;\tsigned:1;\n"
            f"\tfield: char data;\toffset:16;\tsize:{PAGE - 16};\tsigned:0;\n"
        )
        head = b"\x17\x08\x44tracing6\0\0\x08" + struct.pack("<I", PAGE)
        head += b"header_page\0" + sized(header_page) + b"header_event\0" + sized("")
        head += struct.pack("<I", 1) + format_file("ftrace:print") + struct.pack("<I", len(FORMATS) - 1)
        for event in FORMATS:
            if event != "ftrace:print":
                head += event.split(":")[0].encode() + b"\0" + struct.pack("<I", 1) + format_file(event)
        head += struct.pack("<IIQI", 0, 0, 0, 2) + b"flyrecord\0"
        start, data = (len(head) + 32 + PAGE - 1) // PAGE * PAGE, bytearray()
        for pages in self.pages:
            head += struct.pack("<QQ", start + len(data), len(pages) * PAGE)
            for time_ns, missed, events in pages:
                commit = len(events) | (3 << 30 if missed else 0)
                data += (struct.pack("<QQ", time_ns, commit) + events + struct.pack("<Q", missed)).ljust(PAGE, b"\0")
        path.write_bytes(head.ljust(start, b"\0") + data)
        return path


def one_thread_only() -> TraceDat:
    """As with --pid 7. `kworker` is woken at 51 ms and runs unseen. `late` is last seen 2 ms into its slice."""
    data = TraceDat({7: b"app", 8: b"kworker", 9: b"x", 10: b"y", 11: b"late", 12: b"early"})
    for ms, other in (0, 9), (10, 10), (20, 9), (30, 10):
        data.switch(ms, 0, 7).switch(ms + 1, 0, other)
        data.running[0] = 0
    data.switch(50, 0, 7).wake(51, 0, 8).switch(52, 0, 0).switch(3000, 0, 7).switch(3001, 0, 8)
    data.running = [0, 12]
    data.add(3047, 1, "block:block_plug", 0).switch(3050, 1, 7).switch(3051, 1, 11).add(3053, 1, "block:block_plug", 0)
    return data.switch(4000, 0, 7).switch(4001, 0, 0)
