"""exec: and ssh:// targets. The device is simulated and ssh is a script, so nothing here traces."""

import os
import shlex
import signal
import subprocess
from pathlib import Path

import pytest
import simulation
from inputs import KEPT
from runner import PATIENCE_S, SONDE, sonde, wait_until
from simulation import info

RECORDING = KEPT / "s390x.sonde"
DEVICE = shlex.join([str(simulation.DEVICE), str(RECORDING), "--stdio"])


def is_gone(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_a_recording_crosses_a_pipeline(tmp_path):
    sonde("record", f"exec:cat | {DEVICE} | cat", "-o", tmp_path / "copy")
    assert sonde("replay", tmp_path / "copy").stdout == sonde("replay", RECORDING).stdout


def test_a_failing_command_is_quoted_as_text(tmp_path):
    message = sonde("record", r"exec:printf 'no\033[2J device' >&2; exit 3", "-o", tmp_path / "x", status=1).stderr
    assert "ended with status 3 after saying: no\\x1b[2J device" in message and "\x1b" not in message
    assert not list(tmp_path.iterdir())


def test_the_command_outlives_ctrl_c(tmp_path):
    # The device has its own handler, so it is kept out of the group as a board would be.
    command = [SONDE, "record", f"exec:cat | setsid {DEVICE} --hold | cat", "-o", tmp_path / "copy"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as host:
        next(line for line in host.stderr if "sonde: recording " in line)
        os.killpg(host.pid, signal.SIGINT)
        assert host.wait(PATIENCE_S) == 0, host.stderr.read()
    assert info(tmp_path / "copy")["complete"]


def test_a_command_that_stays_is_ended_with_its_children(tmp_path):
    sonde("list", f"exec:sleep 600 & echo $$ $! > {tmp_path}/pids; {DEVICE}; wait")
    wait_until(lambda: all(map(is_gone, (tmp_path / "pids").read_text().split())), "their end")


@pytest.fixture
def board(tmp_path, monkeypatch):
    """An ssh that notes its arguments and runs the shell here. The daemon for this board is echo."""
    for folder in ("bin", "tmp", "daemons/toy"):
        (tmp_path / folder).mkdir(parents=True)
    (tmp_path / "daemons/toy/sonded").symlink_to("/bin/echo")
    scripts = {"ssh": f'echo "$@" > {tmp_path}/arguments; eval "$LOGIN"; exec sh', "uname": 'echo "${MACHINE:-toy}"'}
    for name, script in scripts.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setenv("SONDE_DAEMONS", f"/absent:{tmp_path}/daemons")
    monkeypatch.delenv("SONDE_SSH", raising=False)
    yield tmp_path
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.parametrize(
    "url, arguments",
    [
        ("ssh://board", "-T board sh"),
        ("ssh://me@lab@board:7447/", "-T -p 7447 me@lab@board sh"),
        ("ssh://[fe80::1%eth0]:22", "-T -p 22 fe80::1%eth0 sh"),
        ("ssh://root@[::1]", "-T root@::1 sh"),
    ],
)
def test_ssh_is_given_the_target_and_runs_the_copy(board, url, arguments):
    assert "does not speak Sonde's protocol" in sonde("list", url, status=1).stderr
    assert (board / "arguments").read_text() == arguments + "\n"


@pytest.mark.parametrize(
    "variable, value, expected",
    [
        ("MACHINE", "mips", "endian mips board under /absent, "),
        ("MACHINE", "../toy", "'uname -m' gave '../toy'"),
        ("LOGIN", "echo Permission denied >&2; exit 255", "ssh ended with status 255 after saying: Permission denied"),
        ("LOGIN", "exec yes", "login scripts print over 64 KiB"),
        (
            "LOGIN",
            "printf '#!/bin/sh\\nexit 1' > $TMPDIR/../bin/mkdir; chmod +x $TMPDIR/../bin/mkdir",
            "can hold and run",
        ),
        ("SONDE_SSH", "absent-ssh -v", "ended with status 127"),
    ],
)
def test_a_board_that_cannot_be_used_is_explained(board, monkeypatch, variable, value, expected):
    monkeypatch.setenv(variable, value)
    assert expected in sonde("list", "ssh://board", status=1).stderr


@pytest.mark.parametrize(
    "target", ["ssh://", "ssh://-oX=y", "ssh://-l@board", "ssh://@board", "ssh://a;b", "ssh://b/path", "exec: ", "me@b"]
)
def test_what_is_no_target_never_reaches_ssh(board, target):
    assert "is not a target" in sonde("list", target, status=2).stderr
    assert not (board / "arguments").exists()


def test_options_that_do_not_fit_a_target_are_refused(board):
    assert "leave out --key" in sonde("list", "ssh://board", "--key", "k", status=2).stderr
    message = sonde("record", "127.0.0.1:1", "--insecure", "-o", board / "x", "--", "ls", status=2).stderr
    assert "only the daemon of an ssh:// target runs a command" in message
