"""Which daemon ssh:// copies to which board. ssh is a script, and a daemon is an ELF header followed by its kind."""

import os
import re
import shutil
import struct
import subprocess
import sys

import pytest
from runner import SONDE

ELF_MACHINES = {"armel": 40, "armhf": 40, "arm64": 183, "amd64": 62}

pytestmark = pytest.mark.skipif(sys.byteorder == "big", reason="the board has this machine's byte order")


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installed sonde, which does not see the daemons of the build tree."""
    prefix = tmp_path_factory.mktemp("prefix")
    (prefix / "bin").mkdir()
    shutil.copy(SONDE, prefix / "bin")
    scripts = {"ssh": 'exec sh < <(exec tee "$SENT" 2> /dev/null)', "uname": 'echo "$MACHINE"'}
    for name, script in scripts.items():
        (prefix / "bin" / name).write_text(f"#!/bin/bash\n{script}\n")
        (prefix / "bin" / name).chmod(0o755)
    return prefix


@pytest.fixture
def offer(prefix, tmp_path):
    """Gives the kinds that were sent to a board, and sonde's complaint."""

    def run(machine, elf_machines):
        shutil.rmtree(prefix / "lib", ignore_errors=True)
        for kind, number in elf_machines.items():
            header = struct.pack("<4sBB10xHH44x", b"\x7fELF", 1, 1, 2, number)
            (prefix / "lib/sonde" / kind).mkdir(parents=True)
            (prefix / "lib/sonde" / kind / "sonded").write_bytes(header + f"kind={kind};".encode())
        sent = tmp_path / "sent"
        environment = {"PATH": f"{prefix}/bin:{os.environ['PATH']}", "TMPDIR": tmp_path, "SENT": sent}
        command = [prefix / "bin/sonde", "list", "ssh://board"]
        result = subprocess.run(
            command, env=os.environ | environment | {"MACHINE": machine}, capture_output=True, text=True
        )
        assert result.returncode == 1
        return re.findall(r"kind=(\w+);", sent.read_text(errors="replace")), result.stderr

    return run


@pytest.mark.parametrize(
    "machine, usable",
    [
        ("armv5tel", ["armel"]),
        ("armv5tejl", ["armel"]),
        ("armv6l", ["armel"]),
        ("armv7l", ["armhf", "armel"]),
        ("armv8l", ["armhf"]),
        ("aarch64", ["arm64", "armhf"]),
        ("x86_64", ["amd64"]),
    ],
)
def test_a_board_gets_the_best_daemon_that_it_can_run_and_no_other(offer, machine, usable):
    installed = dict(ELF_MACHINES)
    for kind in usable:
        assert offer(machine, installed)[0] == [kind]
        del installed[kind]
    sent, complaint = offer(machine, installed)
    assert sent == []
    assert f"run 'scripts/build {usable[0]}'" in complaint


def test_a_daemon_for_another_processor_is_passed_over(offer):
    assert offer("aarch64", {"arm64": ELF_MACHINES["amd64"], "armhf": ELF_MACHINES["armhf"]})[0] == ["armhf"]
