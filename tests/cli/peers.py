"""Runs perf, trace-cmd and sonde alike, without their user's settings, caches and debuginfod servers."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import PATIENCE_S, SONDE


def attempt(*command: object, home: Path) -> subprocess.CompletedProcess[bytes]:
    """In the folder `home`. Skips the test if the program is a peer that is not installed."""
    words = list(map(str, command))
    if not shutil.which(words[0]):
        assert command[0] != SONDE, "build sonde first: scripts/build native"
        pytest.skip(f"{words[0]} is not installed")
    own = {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C"}
    return subprocess.run(words, env=own, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S)


def run(*command: object, home: Path, errors: str = "replace") -> str:
    done = attempt(*command, home=home)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors=errors)


def in_seconds(report: str) -> str:
    """`trace-cmd report -t` of an outside file, with its times as seconds.

    Older files have an empty clock option, and trace-cmd 3.1.6 then takes the clock's name from uninitialized memory.
    In about one run of 256 it finds an unknown clock there, and prints bare nanoseconds.
    """
    if re.search(r"\[\d+\] +\d+\.\d{9}: ", report):
        return report
    bare = re.compile(r"^(.*?-\d+ +\[\d+\]) *(\d+): ", re.MULTILINE)
    return bare.sub(lambda line: "{} {:5}.{:09}: ".format(line[1], *divmod(int(line[2]), 10**9)), report)
