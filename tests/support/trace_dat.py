"""Builds trace.dat of version 6, by trace-cmd.dat(5), and the format files that our own recordings hold too."""

import struct
from functools import cache
from pathlib import Path

PAGE = 4096
START_NS = 100 * 10**9
COMMON = "unsigned short common_type:H, u8 common_flags:B, u8 common_preempt_count:B, int common_pid:i"
WAKE_UP = "char comm[16]:16s, pid_t pid:i, int prio:i, int target_cpu:i"
LEVEL = "u32 state:I, u32 cpu_id:I"
# Each event's fields, with their codes for struct. An l or L is as long as the kernel's long.
EVENT_FIELDS = {
    "ftrace:print": "unsigned long ip:L, char buf[]:0s",
    "sched:sched_switch": "char prev_comm[16]:16s, pid_t prev_pid:i, int prev_prio:i, long prev_state:l, "
    "char next_comm[16]:16s, pid_t next_pid:i, int next_prio:i",
    "sched:sched_wakeup": WAKE_UP,
    "sched:sched_wakeup_new": WAKE_UP,
    "irq:irq_handler_entry": "int irq:i, char name[16]:16s",
    "irq:irq_handler_exit": "int irq:i",
    "irq:softirq_entry": "unsigned int vec:I",
    "irq:softirq_exit": "unsigned int vec:I",
    "power:cpu_frequency": LEVEL,
    "power:cpu_idle": LEVEL,
    "block:block_plug": "int n:i",
    "made:numbers": "u64 wide:Q, s64 low:q, void * pointer:L, u32 pair[2]:2I",
    "made:odd": "int below:i, u16 pair[2]:2H",
    "made:value": "u32 value:I",
}
PRINTED = {"ftrace:print": '"%s", REC->buf', "sched:sched_switch": '"prev_state=%s ", REC->prev_state ? "S" : "R"'}
EVENT_IDS = {event: number for number, event in enumerate(EVENT_FIELDS, 1)}


def fields_of(event: str, long_size: int) -> list[tuple[str, str]]:
    longs = {"l": "q", "L": "Q"} if long_size == 8 else {"l": "i", "L": "I"}
    fields = (field.split(":") for field in f"{COMMON}, {EVENT_FIELDS[event]}".split(", "))
    return [(declaration, longs.get(code, code)) for declaration, code in fields]


@cache
def layout_of(event: str, order: str) -> struct.Struct:
    return struct.Struct(order + "".join(code for _, code in fields_of(event, 8)))


def field_line(declaration: str, offset: int, size: int, signed: bool = False) -> str:
    return f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(signed)};\n"


def format_file(event: str, long_size: int, printed: str = "") -> bytes:
    text, offset = f"name: {event.split(':')[1]}\nID: {EVENT_IDS[event]}\nformat:\n", 0
    for declaration, code in fields_of(event, long_size):
        size = struct.calcsize("<" + code)
        text += field_line(declaration, offset, size, code in "iq")
        text += "\n" if declaration.endswith("common_pid") else ""  # trace-cmd needs the gap.
        offset += size
    printed = printed or PRINTED.get(event, '"made"')
    return f"{text}\nprint fmt: {printed}\n".encode()


def header_page(long_size: int) -> bytes:
    head = field_line(" u64 timestamp", 0, 8) + field_line(" local_t commit", 8, long_size, True)
    return (head + field_line(" char data", 8 + long_size, PAGE - 8 - long_size)).encode()


def ring_event(payload: bytes, delta_ns: int = 0, order: str = "<") -> bytes:
    """As a page holds it, by kernel/trace/ring_buffer.c. One of over 28 words has its length in a word of its own."""
    payload += bytes(-len(payload) % 4)
    words = len(payload) // 4 if len(payload) <= 112 else 0
    header = struct.pack(order + "I", delta_ns << 5 | words if order == "<" else words << 27 | delta_ns)
    return header + (b"" if words else struct.pack(order + "I", len(payload) + 4)) + payload


class TraceDat:
    """Of a 64-bit kernel whose CPUs start idle. Times must rise on each CPU; those in milliseconds count from 100 s."""

    def __init__(self, names: dict[int, bytes], order: str = "<", cpus: int = 2) -> None:
        self.names, self.order = {0: b"swapper", **names}, order
        self.running, self.last_ns, self.missed = [0] * cpus, [0] * cpus, [0] * cpus
        # Each page's time, missed events and events.
        self.pages: list[list[tuple[int, int, bytearray]]] = [[] for _ in range(cpus)]

    def event(self, time_ns: int, cpu: int, tid: int, event: str, *values: object) -> "TraceDat":
        payload = layout_of(event, self.order).pack(EVENT_IDS[event], 0, 0, tid, *values)
        if event == "ftrace:print" and isinstance(text := values[-1], bytes):
            payload += text + b"\0"
        pages, delta_ns = self.pages[cpu], time_ns - self.last_ns[cpu]
        if not pages or self.missed[cpu] or delta_ns >= 2**27 or len(pages[-1][2]) + len(payload) > PAGE - 40:
            pages.append((time_ns, self.missed[cpu], bytearray()))
            delta_ns = 0
        pages[-1][2].extend(ring_event(payload, delta_ns, self.order))
        self.last_ns[cpu], self.missed[cpu] = time_ns, 0
        return self

    def add(self, ms: float, cpu: int, event: str, *values: object) -> "TraceDat":
        """In the thread that runs there."""
        return self.event(START_NS + round(ms * 1e6), cpu, self.running[cpu], event, *values)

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
        def pack(layout: str, *values: int) -> bytes:
            return struct.pack(self.order + layout, *values)

        def sized(text: bytes) -> bytes:
            return pack("Q", len(text)) + text

        marker, *others = EVENT_FIELDS
        head = b"\x17\x08\x44tracing6\0" + pack("BBI", self.order == ">", 8, PAGE)
        head += b"header_page\0" + sized(header_page(8)) + b"header_event\0" + sized(b"")
        head += pack("I", 1) + sized(format_file(marker, 8)) + pack("I", len(others))
        for event in others:
            head += event.split(":")[0].encode() + b"\0" + pack("I", 1) + sized(format_file(event, 8))
        head += pack("II", 0, 0) + sized(b"".join(b"%d %s\n" % each for each in self.names.items() if each[0]))
        head += pack("I", len(self.pages)) + b"flyrecord\0"
        start, data = (len(head) + 16 * len(self.pages) + PAGE - 1) // PAGE * PAGE, bytearray()
        for pages in self.pages:
            head += pack("QQ", start + len(data), len(pages) * PAGE)
            for time_ns, missed, events in pages:
                commit = len(events) | (3 << 30 if missed else 0)
                data += (pack("QQ", time_ns, commit) + events + pack("Q", missed)).ljust(PAGE, b"\0")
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
