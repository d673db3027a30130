"""A command is one folder and one line. toy_sonde is sonde with tests/toy/command, which no other source names."""

import subprocess

from inputs import KEPT
from runner import BUILD, SONDE

TOY_SONDE = BUILD / "tests/toy_sonde"


def lines(*command):
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout.splitlines()


def test_it_observes_the_pass():
    # As counted in arm64.replay.json.zst, which the release printed.
    assert lines(TOY_SONDE, "toy", KEPT / "arm64.sonde") == [
        "CPU 0: 678 events, 22 samples",
        "CPU 1: 1162 events, 36 samples",
    ]


def test_it_is_all_that_the_help_gains():
    with_toy = lines(TOY_SONDE, "--help")
    with_toy.remove("  toy                         Count each CPU's events and samples")
    assert with_toy == lines(SONDE, "--help")
    assert "Usage: sonde toy [OPTIONS] file" in lines(TOY_SONDE, "toy", "--help")
