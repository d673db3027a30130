"""Inputs of all three kinds, and their exports."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from inputs import KEPT, shared_file, unpacked
from runner import SONDE, attempt, run

# Each has events, samples and a gap: 32 and 64 bits, in both byte orders.
LOSSY = ["armhf.sonde", "ppc32.sonde", "s390x.sonde", "arm64.sonde"]


class Exporter:
    """Runs programs in one folder, which is also their home."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.warnings = ""  # Of the last export.

    def attempt(self, *command: object) -> subprocess.CompletedProcess[bytes]:
        return attempt(*command, home=self.folder)

    def run(self, *command: object) -> str:
        return run(*command, home=self.folder, errors="surrogateescape")

    def find(self, name: str) -> Path:
        """A kept recording, or an outside file."""
        return unpacked(shared_file(name), self.folder) if "/" in name else KEPT / name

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


def in_seconds(report: str) -> str:
    """`trace-cmd report -t` of an outside file, with its times as seconds.

    Older files have an empty clock option, and trace-cmd 3.1.6 then takes the clock's name from uninitialized memory.
    In about one run of 256 it finds an unknown clock there, and prints bare nanoseconds.
    """
    if re.search(r"\[\d+\] +\d+\.\d{9}: ", report):
        return report
    bare = re.compile(r"^(.*?-\d+ +\[\d+\]) *(\d+): ", re.MULTILINE)
    return bare.sub(lambda line: "{} {:5}.{:09}: ".format(line[1], *divmod(int(line[2]), 10**9)), report)
