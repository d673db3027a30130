"""The init script of the Yocto and Buildroot packages, under busybox."""

import shutil

import pytest
from runner import PROJECT, document, sonde

pytestmark = pytest.mark.guests("armhf")

ROOT = "/tmp/init-root"
SERVICE = f"chroot {ROOT} sh /etc/S90sonded"
AWAIT = f"until grep -qs listening {ROOT}/var/log/sonded.log; do sleep 0.1; done"


def service_with(function, action):
    """Runs the script with a shell function in the place of a command, to bring its timing to the worst case."""
    return f"chroot {ROOT} sh -c '{function}; . /etc/S90sonded' sh {action}"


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


def test_a_daemon_that_ends_just_before_the_signal_counts_as_stopped(board):
    stop = service_with('kill() { killall sonded; while [ -e /proc/$1 ]; do :; done; command kill "$1"; }', "stop")
    assert board.run(f"{SERVICE} start; {stop}; {SERVICE} status", status=3) == ""


@pytest.mark.long
def test_it_is_silent_when_the_daemon_ends_while_it_looks(board):
    """The end falls inside a look in a few rounds of a hundred."""
    stop = service_with("sleep() { :; }", "stop")
    hold = "killall -STOP sonded; { sleep 0.2; killall -CONT sonded; } &"
    once = f"{SERVICE} start; {AWAIT}; rm {ROOT}/var/log/*; {hold} {stop}; wait; pidof sonded || :"
    assert board.run(f"for round in $(seq 100); do {once}; done") == ""


def test_a_daemon_that_is_slow_to_load_is_started_once_and_stopped(board):
    start = service_with('setsid() { sleep 2; exec setsid "$@"; }', "start")
    assert len(board.run(f"{start}; {SERVICE} status; {SERVICE} start; pidof sonded").split()) == 1
    assert board.run(f"{SERVICE} stop; pidof sonded", status=1) == ""


def test_it_spares_another_program_whose_number_is_in_a_stale_pid_file(board):
    pid = board.start("workload spin 120")
    stale = f"echo {pid} > {ROOT}/var/run/sonded.pid"
    assert board.run(f"{stale}; {SERVICE} status", status=3) == ""
    assert board.run(f"{SERVICE} stop; sleep 0.5; pidof workload").split() == [str(pid)]


def test_an_ordinary_user_sees_the_status_and_cannot_stop_it(board):
    board.run(f"echo user:x:1000:1000::/:/busybox/sh > {ROOT}/etc/passwd; {SERVICE} start")
    as_user = f"chroot {ROOT} su user -c 'PATH=/busybox sh /etc/S90sonded {{}}'"
    assert board.run(as_user.format("status")) == ""
    assert "run this as root" in board.run(as_user.format("stop"), status=4)
    board.run(f"{SERVICE} status")


def test_it_shows_why_the_daemon_could_not_be_loaded(board):
    assert "no memory" in board.run(service_with("setsid() { echo no memory >&2; }", "start"), status=1)


def test_it_shows_a_mistake_in_the_config_file(board):
    assert "sonded.conf:1: " in board.run(f"echo nonsense > {ROOT}/etc/sonde/sonded.conf; {SERVICE} start", status=2)
