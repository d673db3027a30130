"""Packs a recording, compares its answers with the original's, and takes it apart by docs/format.md."""

import os
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from runner import PATIENCE_S, SONDE, sonde
from sonde_file import Frame, placed_frames

PACKED_PREAMBLE = b"\x89SONDE\r\n\x02\0\0\0"
CHUNK, LAST_CHUNK = 0x201, 0x202
NAMING = [
    "report",
    "report --all",
    "report --json --lines --callers --callees",
    "report --folded",
    "report --folded --no-inline",
    "report --lines",
    "report --html -",
    "sched",
    "sched --json",
    "replay",
    "replay --json",
    *(f"export -o - --to {form}" for form in ("perfetto", "pprof", "perf.data", "trace.dat", "kallsyms", "sqlite")),
    "query SELECT(folded),(cut)FROM(stacks)",
]
# What a packed recording cannot offer, and so does not mention.
KEEPS_COPIES = b"became call chains; --stack-copies keeps them"


def pack(original: Path, folder: Path, *options: object) -> tuple[Path, str]:
    """Under the original's name, which some answers hold. Also gives what pack said."""
    folder.mkdir(exist_ok=True)
    said = sonde("pack", original, "-o", folder / original.name, *options).stderr
    return folder / original.name, said


def answer(path: Path, question: str, options: Sequence[object] = (), **environment: str) -> tuple[int, bytes, bytes]:
    command, *rest = question.split()
    words = [str(SONDE), command, path.name, *rest, *map(str, options)]
    done = subprocess.run(words, cwd=path.parent, env=os.environ | environment, capture_output=True, timeout=PATIENCE_S)
    warnings = b"".join(line for line in done.stderr.splitlines(True) if KEEPS_COPIES not in line)
    return done.returncode, done.stdout, warnings


def check_same_answers(original: Path, options: Sequence[object], packed: Path, questions: Iterable[str] = ()) -> None:
    """The packed file is read with no options and an empty cache."""
    succeeded = 0
    for question in questions or [*NAMING, "maps --json"]:
        expected = answer(original, question, [] if question.startswith("maps") else options)
        assert answer(packed, question, XDG_CACHE_HOME=str(packed.parent / "no cache")) == expected, question
        succeeded += expected[0] == 0 and expected[1] != b""
    assert succeeded > 0


def content(packed: Path) -> bytes:
    """All that the file holds, unpacked."""
    data = packed.read_bytes()
    assert data.startswith(PACKED_PREAMBLE)
    payloads = b"".join(frame.payload for _, frame in placed_frames(data))
    return subprocess.run(["zstd", "-dc"], input=payloads, capture_output=True, check=True).stdout


def write_content(path: Path, entries: bytes) -> Path:
    """As one chunk, which suits the content of any small file."""
    zstd = ["zstd", f"--stream-size={len(entries)}"]
    payload = subprocess.run(zstd, input=entries, capture_output=True, check=True).stdout
    path.write_bytes(PACKED_PREAMBLE + Frame(LAST_CHUNK, 1, 1, payload).packed())
    return path
