"""Real programs from real compilers, and perf.data files that put samples at chosen places in them."""

import json
import os
import re
import shutil
import struct
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pytest
from harness import SONDE

PREFIXES = {
    "x86_64": "x86_64-linux-gnu-",
    "arm": "arm-linux-gnueabihf-",
    "s390x": "s390x-linux-gnu-",
    "aarch64": "aarch64-linux-gnu-",
    "powerpc": "powerpc-linux-gnu-",
    "i686": "i686-linux-gnu-",
}
KERNEL, USER = 1, 2
BASE = 0x4000_0000
Frame = dict[str, Any]


def tool(name: str, *arguments: object, arch: str | None = None, cwd: Path | None = None) -> str:
    program = (PREFIXES[arch] if arch else "") + name
    if not shutil.which(program):
        pytest.skip(f"{program} is absent")
    return subprocess.check_output([program, *map(str, arguments)], text=True, cwd=cwd)


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def build_id(path: Path) -> str:
    found = re.search(r"Build ID: (\w+)", tool("readelf", "-n", path))
    return found[1] if found else ""


def by_build_id(root: Path, of: Path, suffix: str = "") -> Path:
    identity = build_id(of)
    return place(root / ".build-id" / identity[:2] / (identity[2:] + suffix))


def instructions(path: Path, arch: str, *options: str) -> dict[int, str]:
    """Each instruction's address, with the label that objdump puts before it."""
    found, label = {}, ""
    for line in tool("objdump", "-d", "--no-show-raw-insn", *options, path, arch=arch).splitlines():
        if heading := re.fullmatch(r"[0-9a-f]+ <(.*)>:", line):
            label = heading[1]
        elif instruction := re.match(r"\s*([0-9a-f]+):\t(?!\.word|\.long)", line):
            found[int(instruction[1], 16)] = label
    return found


@dataclass
class Map:
    path: str
    build_id: str
    start: int = BASE
    size: int = 0x100_0000
    mode: int = USER


@dataclass
class Replay:
    frames: list[Frame]  # Each sample's innermost.
    warnings: str
    symbols: list[str] = field(init=False)  # Or the reason for having none.

    def __post_init__(self) -> None:
        self.symbols = [frame["symbol"] or frame["reason"] for frame in self.frames]


def write_samples(path: Path, mapped: Map, offsets: list[int], arm_link: int | None = None) -> None:
    """In perf's pipe format, with a sample at each offset in the map.

    With arm_link, the device is ARM and each sample has that lr, and a stack of zeros.
    """

    def record(kind: int, misc: int, body: bytes) -> bytes:
        body += bytes(-len(body) % 8)
        return struct.pack("<IHH", kind, misc, 8 + len(body)) + body

    def sample_at(address: int) -> bytes:
        body = struct.pack("<Qii", address, 7, 7)
        if arm_link is not None:
            body += struct.pack("<Q104x3QQ64xQ", 1, 0x7000_0000, arm_link, address, 64, 64)
        return record(sample, mapped.mode, body)

    attr, feature, mmap2, sample, has_build_id = 64, 80, 10, 9, 1 << 14
    fields = 0x3 if arm_link is None else 0x3003  # Address and thread; user registers and stack.
    identity = bytes.fromhex(mapped.build_id)
    pid = -1 if mapped.mode == KERNEL else 7
    map_body = struct.pack("<iiQQQB3x20sII", pid, pid, mapped.start, mapped.size, 0, len(identity), identity, 5, 2)
    parts = [
        struct.pack("<QQ", 0x32454C4946524550, 16),
        record(attr, 0, struct.pack("<IIQQQ48xQI4x", 1, 96, 0, 1, fields, 0xFFFF, 64)),
        b"" if arm_link is None else record(feature, 0, struct.pack("<QI8s", 6, 8, b"armv7l")),
        record(mmap2, mapped.mode | has_build_id, map_body + mapped.path.encode() + b"\0"),
        *(sample_at(mapped.start + offset) for offset in offsets),
    ]
    path.write_bytes(b"".join(parts))


def run_sonde(folder: Path, *arguments: object, **environment: str) -> subprocess.CompletedProcess[str]:
    """With a home and a cache of its own."""
    own = {"PATH": os.environ["PATH"], "HOME": str(folder / "home"), "XDG_CACHE_HOME": str(folder / "cache")}
    return subprocess.run([SONDE, *map(str, arguments)], env=own | environment, capture_output=True, text=True)


def replay(folder: Path, mapped: Map, offsets: list[int], *options: object, **environment: str) -> Replay:
    write_samples(folder / "perf.data", mapped, offsets)
    result = run_sonde(folder, "replay", folder / "perf.data", "--json", *options, **environment)
    assert result.returncode == 0, result.stderr
    frames = [json.loads(line)["stack"][0] for line in result.stdout.splitlines()]
    assert len(frames) == len(offsets) > 0
    return Replay(frames, result.stderr)


def source_frames(frame: Frame) -> list[tuple[str, str]]:
    return [(each["symbol"], f"{each['source_file']}:{each['line']}") for each in [*frame["inlined"], frame]]


def addr2line(path: Path, arch: str, addresses: list[int], *options: str) -> list[list[tuple[str, str]]]:
    """In the form of source_frames."""
    text = tool("addr2line", "-aifC", *options, "-e", path, *map(hex, addresses), arch=arch)
    text = re.sub(r" \(discriminator \d+\)", "", text)
    answers = [block.splitlines() for block in re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:]]
    return [list(zip(lines[::2], lines[1::2])) for lines in answers]
