"""Real programs from real compilers, and perf.data files that put samples at chosen places in them."""

import json
import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from perf_data import ARCH, KERNEL, USER, PerfData
from runner import build_id, require, sonde

PREFIXES = {
    "x86_64": "x86_64-linux-gnu-",
    "arm": "arm-linux-gnueabihf-",
    "s390x": "s390x-linux-gnu-",
    "aarch64": "aarch64-linux-gnu-",
    "powerpc": "powerpc-linux-gnu-",
    "i686": "i686-linux-gnu-",
}
BASE = 0x4000_0000
NamedFrame = dict[str, Any]


def tool(name: str, *arguments: object, arch: str | None = None, cwd: Path | None = None) -> str:
    program = (PREFIXES[arch] if arch else "") + name
    require(program)
    return subprocess.check_output([program, *map(str, arguments)], text=True, cwd=cwd)


def place(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def by_build_id(root: Path, of: Path, suffix: str = "") -> Path:
    identity = build_id(of)
    return place(root / ".build-id" / identity[:2] / (identity[2:] + suffix))


def remove_section_headers(program: Path) -> None:
    """As sstrip does."""
    image = bytearray(program.read_bytes())
    for at, size in [(0x28, 8), (0x3C, 4)] if image[4] == 2 else [(0x20, 4), (0x30, 4)]:
        image[slice(at, at + size)] = bytes(size)
    program.write_bytes(image)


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
    frames: list[NamedFrame]  # Each sample's innermost.
    warnings: str
    symbols: list[str] = field(init=False)  # Or the reason for having none.

    def __post_init__(self) -> None:
        self.symbols = [frame["symbol"] or frame["reason"] for frame in self.frames]


def write_samples(path: Path, mapped: Map, offsets: list[int], arm_link: int | None = None) -> None:
    """In perf's pipe format, with a sample at each offset in the map.

    With arm_link, the device is ARM and each sample has that lr, and a stack of zeros.
    """
    data = PerfData("ip tid" if arm_link is None else "ip tid registers stack")
    if arm_link is not None:
        data.features[ARCH] = data.text("armv7l")
    pid, identity = -1 if mapped.mode == KERNEL else 7, bytes.fromhex(mapped.build_id)
    data.map(pid, mapped.start, mapped.path.encode(), code=True, size=mapped.size, build_id=identity)
    for address in (mapped.start + offset for offset in offsets):
        data.add_sample(7, 7, mapped.mode, ip=address, registers=[*[0] * 13, 0x7000_0000, arm_link or 0, address])
    data.write_piped(path)


def replay_at(folder: Path, mapped: Map, offsets: list[int], *options: object, **environment: Any) -> Replay:
    write_samples(folder / "perf.data", mapped, offsets)
    result = sonde("replay", folder / "perf.data", "--json", *options, **environment)
    frames = [json.loads(line)["stack"][0] for line in result.stdout.splitlines()]
    assert len(frames) == len(offsets) > 0
    return Replay(frames, result.stderr)


def source_frames(frame: NamedFrame) -> list[tuple[str, str]]:
    return [(each["symbol"], f"{each['source_file']}:{each['line']}") for each in [*frame["inlined"], frame]]


def addr2line(path: Path, arch: str | None, addresses: list[int], *options: str) -> list[list[tuple[str, str]]]:
    """In the form of source_frames. With no arch it is LLVM's, which reads more kinds of DWARF."""
    text = tool(
        "addr2line" if arch else "llvm-addr2line", "-aifC", *options, "-e", path, *map(hex, addresses), arch=arch
    )
    text = re.sub(r" \(discriminator \d+\)", "", text)
    answers = [block.splitlines() for block in re.split(r"(?m)^0x[0-9a-f]+\n", text)[1:]]
    return [list(zip(lines[::2], lines[1::2])) for lines in answers]
