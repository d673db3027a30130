"""Inputs of all three kinds, and their exports."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).resolve().parents[2]
SONDE = ROOT / "build/native/bin/sonde"
SHARED = Path(os.environ.get("SONDE_SHARED", ROOT.parent / "shared"))
KEPT = ROOT / "tests/recordings/v1"
# Each has events, samples and a gap: 32 and 64 bits, in both byte orders.
LOSSY = ["armhf.sonde", "ppc32.sonde", "s390x.sonde", "arm64.sonde"]


class Bench:
    """Runs programs in a folder that is also their home, which keeps their user's settings and caches out."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.warnings = ""  # Of the last export.

    def attempt(self, *command: object) -> "subprocess.CompletedProcess[bytes]":
        if not shutil.which(str(command[0])):
            assert command[0] != SONDE, "build sonde first: scripts/build native"
            pytest.skip(f"{command[0]} is not installed")
        own = {"PATH": os.environ["PATH"], "HOME": str(self.folder), "LC_ALL": "C"}
        words = list(map(str, command))
        return subprocess.run(words, env=own, cwd=self.folder, stdin=subprocess.DEVNULL, capture_output=True)

    def run(self, *command: object) -> str:
        done = self.attempt(*command)
        assert done.returncode == 0, done.stderr
        return done.stdout.decode(errors="surrogateescape")

    def find(self, name: str) -> Path:
        """A kept recording, or an outside file."""
        path = SHARED / name if "/" in name else KEPT / name
        if not path.exists():
            pytest.skip(f"{path} is absent")
        if path.suffix != ".zst":
            return path
        self.run("zstd", "-qd", path, "-o", path.stem)
        return self.folder / path.stem

    def export(self, path: Path, to: str, *options: object) -> Path:
        out = self.folder / f"{path.name}.{to}"
        done = self.attempt(SONDE, "export", path, "--to", to, "-o", out, *options)
        assert (done.returncode, done.stdout) == (0, b""), done.stderr
        self.warnings = done.stderr.decode()
        return out

    def info(self, path: Path) -> Any:
        return json.loads(self.run(SONDE, "info", "--json", path))

    def replay(self, path: Path, *kinds: str) -> list[Any]:
        text = self.run(SONDE, "replay", "--json", "--sysroot", KEPT, path)
        return [record for record in map(json.loads, text.split("\n")[:-1]) if record["kind"] in kinds]
