"""The init script of the Yocto and Buildroot packages, under busybox."""

import shutil

import pytest
from harness import PROJECT, document, sonde

pytestmark = pytest.mark.guests("armhf")

ROOT = "/tmp/init-root"
SERVICE = f"chroot {ROOT} sh /etc/S90sonded"
AWAIT = f"until grep -qs listening {ROOT}/var/log/sonded.log; do sleep 0.1; done"


@pytest.fixture
def board(bare_guest):
    """With a writable root, in which tracefs is not mounted."""
    shutil.copy(PROJECT / "packaging/sysvinit/sonded", bare_guest.work / "S90sonded")
    shutil.copy(PROJECT / "systemd/sonded.conf", bare_guest.work / "shipped.conf")
    bare_guest.run(
        f"""mkdir -p {ROOT}; mount -t tmpfs tmpfs {ROOT}; cd {ROOT}; mkdir -p etc/sonde usr/bin var/log var/run run
        for folder in busybox dev proc sys; do mkdir $folder; mount --bind /$folder $folder; done
        cp /opt/bin/sonded usr/bin; cp /w/S90sonded etc; cp /w/shipped.conf etc/sonde/sonded.conf"""
    )
    yield bare_guest
    bare_guest.run(f"umount -l {ROOT}")


def test_it_mounts_tracefs_and_starts_and_stops_the_daemon(board, path):
    first = board.run(f"{SERVICE} start; {AWAIT}; {SERVICE} start; pidof sonded").split()
    second = board.run(f"rm {ROOT}/var/log/*; {SERVICE} restart; {AWAIT}; {SERVICE} status; pidof sonded").split()
    assert len(first) == len(second) == 1 and first != second

    board.run(f"cp -p {ROOT}/var/lib/sonde/sonded.key /w")
    sonde("record", board.target, "--key", board.work / "sonded.key", "-o", path, "-e", "sched", "--duration", 0.2)
    assert document("info", path)["complete"]
    assert board.run(f"{SERVICE} stop; {SERVICE} status", status=3) == ""


def test_it_shows_a_mistake_in_the_config_file(board):
    assert "sonded.conf:1: " in board.run(f"echo nonsense > {ROOT}/etc/sonde/sonded.conf; {SERVICE} start", status=2)
