"""The first release's daemon, with Mbed TLS 2.28 and a key of its own making, against today's sonde."""

import shutil
import subprocess

import pytest
from runner import PROJECT, document

RELEASE = "98700c8"
pytestmark = [pytest.mark.guests("armhf"), pytest.mark.long]


@pytest.fixture(scope="module")
def released_daemon():
    tree = PROJECT / "build" / RELEASE
    archive = subprocess.run(["git", "-C", PROJECT, "archive", RELEASE], capture_output=True)
    if archive.returncode != 0:
        pytest.skip(f"this checkout's history lacks {RELEASE}")
    tree.mkdir(exist_ok=True)
    subprocess.run(["tar", "-x", "-C", tree], input=archive.stdout, check=True)
    subprocess.run(["env", "TARGETS=sonded", tree / "scripts/build", "armhf"], check=True)
    return tree / "build/armhf/bin/sonded"


def test_its_daemon_and_its_key_still_connect(bare_guest, released_daemon, path):
    guest = bare_guest
    shutil.copy(released_daemon, guest.work / "released")
    guest.run("mkdir -p /tmp/released; cp /w/released /tmp/released/sonded")
    for daemon, is_old in ("/tmp/released/sonded --make-key", True), ("sonded", False):
        guest.start(f"{daemon} --listen 0.0.0.0:7447 --key /w/released.key", ready="listening")
        guest.trust = ["--key", guest.work / "released.key"]
        with guest.recording(path, "--preset", "sched"):
            guest.run("held_up 200")
        info = document("info", path)
        assert info["complete"] and info["whole_stacks"] == is_old
        assert document("sched", path)["worst"][0]["comm"] == "victim"
        guest.end("sonded")
