"""ssh:// with OpenSSH's client, against Debian's dropbear on a board that has only busybox."""

import json
import os
import pty
import select
import shlex
import shutil
import signal
import subprocess
from contextlib import contextmanager

import pytest
from harness import INSTANCE
from runner import PATIENCE_S, PROJECT, SONDE, document, replay, sonde, wait_until

pytestmark = pytest.mark.guests("armhf")

PASSWORD = "swordfish"
# openssl passwd -1 -salt sonde swordfish
PASSWORD_HASH = "$1$sonde$cVbPqRaxOano.I/6e0nfe1"
LEFTOVERS = "ls -d /tmp/sonde-* /run/sonde-* /sys/kernel/tracing/instances/* 2>/dev/null || :; pidof sonded || :"


class Board:
    def __init__(self, guest, folder):
        self.guest = guest
        self.folder = folder
        self.url = f"ssh://root@{guest.target}"

    def ssh(self, *options):
        common = ["IdentitiesOnly=yes", "IdentityAgent=none", f"UserKnownHostsFile={self.folder}/known_hosts"]
        return shlex.join(["ssh", "-F", "/dev/null", *(f"-o{option}" for option in [*common, *options])])

    def logins(self):
        return self.guest.run("cat /tmp/board/log").count("auth succeeded")

    @contextmanager
    def recording(self, path, *arguments):
        log = path.with_suffix(".stderr")
        with log.open("wb") as errors:
            process = subprocess.Popen([SONDE, "record", self.url, "-o", path, *arguments], stderr=errors)
        try:
            wait_until(lambda: process.poll() is not None or "sonde: recording " in log.read_text(), "the start")
            assert process.poll() is None, log.read_text()
            yield process
        finally:
            process.kill()
            process.wait()


@pytest.fixture(scope="module")
def dropbear(booted, tmp_path_factory):
    folder = tmp_path_factory.mktemp("ssh")
    programs = subprocess.run([PROJECT / "tests/guest/prepare-dropbear"], stdout=subprocess.PIPE, text=True, check=True)
    shutil.copytree(programs.stdout.strip(), booted.work / "dropbear")
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "id"], check=True)
    # The login shell is noisy, and does not end its last line.
    booted.run(
        f"""mkdir -p /tmp/board/.ssh; cp -r /w/dropbear /tmp/board/bin; cd /tmp/board
        echo '{(folder / "id.pub").read_text()}' > .ssh/authorized_keys; chmod -R go-rwx .
        mount --bind /busybox /bin; mount -t tmpfs tmpfs /etc
        echo 'root:{PASSWORD_HASH}:0:0::/tmp/board:/tmp/board/login' > /etc/passwd; echo /tmp/board/login > /etc/shells
        printf '#!/bin/sh\\nprintf "Welcome\\\\nsonde-0 start\\\\n> "\\nexec sh "$@"\\n' > login; chmod +x login
        export LD_LIBRARY_PATH=/tmp/board/bin
        bin/dropbearkey -t ed25519 -f host.key
        bin/dropbear -F -E -r host.key -p 7447 -P /tmp/board/pid > log 2>&1 &
        until [ -s pid ]; do kill -0 $! || {{ cat log; exit 1; }}; sleep 0.05; done"""
    )
    yield Board(booted, folder)
    booted.end("dropbear")
    booted.run("umount -l /bin /etc; rm -r /tmp/board")


@pytest.fixture
def board(dropbear, monkeypatch):
    key = f"IdentityFile={dropbear.folder}/id"
    monkeypatch.setenv("SONDE_SSH", dropbear.ssh(key, "BatchMode=yes", "StrictHostKeyChecking=accept-new"))
    return dropbear


def test_a_password_is_asked_once_and_ctrl_c_ends_the_recording_whole(dropbear, path):
    def read_until(text):
        nonlocal seen
        while text not in seen:
            assert select.select([terminal], [], [], PATIENCE_S)[0], seen
            seen += os.read(terminal, 4096).decode(errors="replace")

    (dropbear.folder / "known_hosts").unlink(missing_ok=True)
    logins = dropbear.logins()
    environment = {**os.environ, "SONDE_SSH": dropbear.ssh("PubkeyAuthentication=no"), "SSH_ASKPASS_REQUIRE": "never"}
    pid, terminal = pty.fork()
    if pid == 0:
        os.execve(SONDE, ["sonde", "record", dropbear.url, "-o", path, "-e", "ftrace:print,sched_waking"], environment)
    seen = ""
    try:
        read_until("continue connecting")
        os.write(terminal, b"yes\n")
        read_until("password:")
        os.write(terminal, f"{PASSWORD}\n".encode())
        read_until("sonde: recording ")
        assert dropbear.guest.run("stat -c %a /tmp/sonde-*") == "700\n"
        dropbear.guest.run("workload markers 100")
        os.write(terminal, b"\x03")
        assert os.waitpid(pid, 0)[1] == 0
    finally:
        os.close(terminal)
    assert document("info", path)["complete"]
    assert [record["fields"]["buf"].split()[1] for record in replay(path, "-e", "print")] == list(map(str, range(100)))
    assert dropbear.logins() == logins + 1
    assert dropbear.guest.run(LEFTOVERS) == ""


def test_the_server_that_carries_the_recording_is_in_it_and_does_not_feed_it(board, path):
    with board.recording(path, "-e", "raw_syscalls:sys_enter") as process:
        parent = "awk '/^PPid/ {print $2}'"
        carrier = board.guest.run(f"p=$({parent} /proc/$(pidof sonded)/status); {parent} /proc/$p/status; sleep 2")
        assert board.guest.run(f"cat /proc/{int(carrier)}/comm") == "dropbear\n"
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_S) == 0
    assert int(carrier) in {record.get("pid") for record in replay(path)}
    info = document("info", path)
    assert info["lost"] == 0 and not any("its own work" in notice for notice in info["notices"])


def test_a_command_gets_its_words_and_is_recorded_from_its_start(board, path):
    words = ["two words", "it's", '"$HOME"', "`id`;*", "", "line\nbreak", "back\\slash", "--stdio", "é!"]
    script = 'printf "%s\\0" "$@" > /w/words; printf "\\033[2Jdone\\n"; exec /opt/bin/workload markers 1'
    command = ["sh", "-c", script, "sh", *words]
    messages = sonde("record", board.url, "-o", path, "-e", "sched_process_exec", "--", *command).stderr
    assert (board.guest.work / "words").read_text().split("\0")[:-1] == words
    assert "\\x1b[2Jdone\n" in messages
    assert [record["fields"]["filename"] for record in replay(path)] == ["/bin/sh", "/opt/bin/workload"]
    assert board.guest.run(LEFTOVERS) == ""


def test_a_command_is_counted_with_its_children_until_it_exits(board):
    script = "for i in 1 2 3; do /opt/bin/workload pingpong 500; done; exit 7"
    result = sonde(
        "stat", board.url, "--counter", "context-switches", "--interval", 0, "--json", "--", "sh", "-c", script
    )
    assert "sh exited with status 7" in result.stderr
    assert json.loads(result.stdout)["counters"][0]["value"] >= 1500
    assert board.guest.run(LEFTOVERS) == ""


def test_a_device_that_is_being_recorded_is_counted_with_no_warning(board, path):
    busy = int(board.guest.run("sonded --output /tmp/busy.sonde -e sched_process_exec > /dev/null 2>&1 & echo $!"))
    board.guest.run(f"until [ -d {INSTANCE} ]; do sleep 0.1; done")
    counted = sonde("stat", board.url, "--counter", "context-switches", "--duration", 0.1)
    refused = sonde("record", board.url, "-o", path, status=1)
    board.guest.run(f"kill {busy}; while [ -d {INSTANCE} ]; do sleep 0.1; done; rm /tmp/busy.sonde")
    assert "warning" not in counted.stderr
    assert refused.stderr.count("another sonded is recording") == 1


@pytest.mark.parametrize("options", ["noexec", "size=64k"])
def test_an_unfit_tmp_is_passed_over_and_a_killed_host_leaves_nothing(board, path, options):
    board.guest.run(f"cp -a /tmp/board /run; mount -t tmpfs -o {options} tmpfs /tmp; ln -s /run/board /tmp")
    try:
        with board.recording(path, "-e", "sched_switch") as process:
            assert board.guest.run("readlink /proc/$(pidof sonded)/exe").startswith("/run/sonde-")
            process.kill()
        wait_until(lambda: board.guest.run(LEFTOVERS) == "", "the board to be clean")
    finally:
        board.guest.run("umount -l /tmp; rm -r /run/board")


def test_an_installed_sonde_finds_the_daemon_that_was_installed_for_it(board, path, monkeypatch):
    def install(preset, component):
        command = ["cmake", "--install", PROJECT / "build" / preset, "--component", component, "--prefix", prefix]
        subprocess.run(command, stdout=subprocess.DEVNULL, check=True)

    monkeypatch.delenv("SONDE_DAEMONS", raising=False)
    prefix = path.parent / "prefix"
    (path.parent / "link").symlink_to(prefix / "bin/sonde")
    record = [path.parent / "link", "record", board.url, "-o", path, "-e", "sched_process_exec", "--", "/busybox/true"]
    install("native", "sonde")
    assert f"board under {prefix}/lib/sonde;" in subprocess.run(record, capture_output=True, text=True).stderr
    install("armhf", "ssh")
    subprocess.run(record, cwd="/", check=True, timeout=PATIENCE_S)
    assert [event["fields"]["filename"] for event in replay(path)] == ["/busybox/true"]
