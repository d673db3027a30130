"""Recordings for the tests of query and of the exports to SQLite and pprof."""

import json
import struct
from pathlib import Path
from typing import Any

from harness import sonde
from inputs import KEPT, shared_file, unpack_sysroot, unpacked

PAGE = 4096
FORMATS = {
    "ftrace:print": "unsigned long ip:Q, char buf[]:0s",
    "sched:sched_switch": "char prev_comm[16]:16s, pid_t prev_pid:i, int prev_prio:i, long prev_state:q, "
    "char next_comm[16]:16s, pid_t next_pid:i, int next_prio:i",
    "sched:sched_wakeup": "char comm[16]:16s, pid_t pid:i, int prio:i, int target_cpu:i",
    "irq:softirq_entry": "unsigned int vec:I",
    "irq:softirq_exit": "unsigned int vec:I",
    "power:cpu_frequency": "u32 state:I, u32 cpu_id:I",
    "test:numbers": "u64 wide:Q, s64 low:q, void * pointer:Q, u32 pair[2]:2I",
}


def prepared(name: str, folder: Path) -> list[object]:
    """The arguments that read a kept recording or a shared file, with none of this machine's programs."""
    root = folder / "root"
    root.mkdir()
    path = unpacked(shared_file(name), folder) if "/" in name else KEPT / f"{name}.sonde"
    if path.name.endswith("-stacks.perf.data"):
        unpack_sysroot(path.name.removesuffix("-stacks.perf.data"), root)
    return [path, "--sysroot", root]


def rows(file: object, statement: str, *options: object) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in json.loads(sonde("query", file, statement, "--json", *options).stdout)]


def fields_of(event: str) -> list[list[str]]:
    return [field.split(":") for field in FORMATS[event].split(", ")]


def sized(code: str, data: bytes) -> bytes:
    return struct.pack(">" + code, len(data)) + data


def format_file(event: str) -> bytes:
    lines, offset = [], 0
    common = [["unsigned short common_type", "H"], ["unsigned short common_flags", "H"], ["int common_pid", "i"]]
    for declaration, code in common + fields_of(event):
        size = struct.calcsize(">" + code)
        lines.append(f"\tfield:{declaration};\toffset:{offset};\tsize:{size};\tsigned:{int(code in 'iq')};\n")
        offset += size
    head = f"name: {event.split(':')[1]}\nID: {list(FORMATS).index(event) + 1}\nformat:\n"
    return sized("Q", (head + "".join(lines) + '\nprint fmt: "made"\n').encode())


def write_trace(path: Path, names: dict[int, bytes], events: list[tuple[Any, ...]]) -> Path:
    """A trace.dat of one 64-bit big-endian CPU. An event is (time in ns, thread, name, value...)."""
    pages = b""
    for time_ns, tid, event, *values in events:
        codes = "".join(code for _, code in fields_of(event)).replace("0s", "108s" if event == "ftrace:print" else "")
        payload = struct.pack(">HHi" + codes, list(FORMATS).index(event) + 1, 0, tid, *values)
        record = struct.pack(">II", 0, len(payload) + 4) + payload
        pages += (struct.pack(">QQ", time_ns, len(record)) + record).ljust(PAGE, b"\0")
    page_header = "".join(
        f"\tfield: {field};\toffset:{offset};\tsize:{size};\tsigned:0;\n"
        for field, offset, size in [("u64 timestamp", 0, 8), ("local_t commit", 8, 8), ("char data", 16, PAGE - 16)]
    )
    head = b"\x17\x08Dtracing6\0\1\x08" + struct.pack(">I", PAGE)
    head += b"header_page\0" + sized("Q", page_header.encode()) + b"header_event\0" + sized("Q", b"")
    head += struct.pack(">I", 1) + format_file("ftrace:print") + struct.pack(">I", len(FORMATS) - 1)
    for event in list(FORMATS)[1:]:
        head += event.split(":")[0].encode() + b"\0" + struct.pack(">I", 1) + format_file(event)
    head += bytes(8) + sized("Q", b"".join(b"%d %s\n" % each for each in names.items()))
    head += struct.pack(">I", 1) + b"flyrecord\0" + struct.pack(">QQ", 2 * PAGE, len(pages))
    path.write_bytes(head.ljust(2 * PAGE, b"\0") + pages)
    return path


def write_waits(path: Path) -> Path:
    """A perf.data in which thread 7 is off the CPU for 300 and 500 ns, and then to the end."""

    def record(kind: int, misc: int, body: bytes) -> bytes:
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    ip_tid_time, id_all_and_switches = 0x7, 1 << 18 | 1 << 26
    attr = struct.pack("<II5Q24x", 1, 72, 3, 1, ip_tid_time, 0, id_all_and_switches) + bytes(16)
    data = b""
    for left_ns, back_ns in [(1000, 1300), (2000, 2500), (3000, None)]:
        data += record(9, 2, struct.pack("<QIIQ", 0x1000, 7, 7, left_ns))
        data += record(14, 0, struct.pack("<IIQ", 7, 7, back_ns)) if back_ns else b""
    path.write_bytes(b"PERFILE2" + struct.pack("<6Q48x", 104, 88, 104, 88, 192, len(data)) + attr + data)
    return path
