"""Runs our programs and their peers. $SONDE_TEST_BUILD names the preset whose programs are tested."""

import json
import os
import shutil
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
BUILD = PROJECT / "build" / os.environ.get("SONDE_TEST_BUILD", "native")
SONDE, SONDED = BUILD / "bin/sonde", BUILD / "bin/sonded"
PATIENCE_S = int(os.environ.get("SONDE_TEST_PATIENCE", 600))  # Only ever reached by a test that has failed.


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


def sonde(
    *arguments: object, status: int = 0, cwd: Path | None = None, **environment: str
) -> subprocess.CompletedProcess[str]:
    command, env = [str(SONDE), *map(str, arguments)], os.environ | environment
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=PATIENCE_S)
    assert result.returncode == status, result.stderr
    return result


def document(command: str, *arguments: object) -> Any:
    return json.loads(sonde(command, *arguments, "--json").stdout)


def replay(*arguments: object) -> list[Any]:
    return [json.loads(line) for line in sonde("replay", *arguments, "--json").stdout.split("\n")[:-1]]


def rows(file: object, statement: str, *options: object) -> list[tuple[Any, ...]]:
    return [tuple(row.values()) for row in document("query", file, statement, *options)]


def require(program: str) -> None:
    """Skips the test without it."""
    if not shutil.which(program):
        import pytest  # The benchmarks use this module too, and do without pytest.

        pytest.skip(f"{program} is not installed")


def attempt(*command: object, home: Path) -> subprocess.CompletedProcess[bytes]:
    """Runs perf, trace-cmd and sonde alike: in the folder `home`, and without their user's settings."""
    words = list(map(str, command))
    if command[0] != SONDE:
        require(words[0])
    env = os.environ | {"HOME": str(home), "LC_ALL": "C"}
    return subprocess.run(words, env=env, cwd=home, stdin=subprocess.DEVNULL, capture_output=True, timeout=PATIENCE_S)


def run(*command: object, home: Path, errors: str = "replace") -> str:
    done = attempt(*command, home=home)
    assert done.returncode == 0, done.stderr
    return done.stdout.decode(errors=errors)


def build_id(path: object) -> str:
    """Empty if the file has none."""
    notes = subprocess.check_output(["readelf", "-n", str(path)], text=True)
    return notes.partition("Build ID: ")[2].partition("\n")[0]
