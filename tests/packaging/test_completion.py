"""Tab in real shells, on a terminal. There, sonde and sonded are functions that print their arguments."""

import os
import pty
import re
import select
import signal

import pytest
from runner import PATIENCE_S, PROJECT

FOLDER = PROJECT / "packaging/completion"
SHELLS = {
    "bash": (
        ["bash", "--norc", "--noprofile"],
        f". /usr/share/bash-completion/bash_completion; . '{FOLDER}/sonde'; . '{FOLDER}/sonded'",
    ),
    "zsh": (["zsh", "-f"], f"fpath=('{FOLDER}' $fpath); autoload compinit; compinit -D -u"),
}
STAND_INS = 'sonde() { printf \'<%s>\\n\' "$*"; }; sonded() { sonde "$@"; }; a_program() { :; }'


@pytest.fixture(scope="module", params=SHELLS)
def shell(request, tmp_path_factory):
    """Types a line, and gives the arguments that it came to."""

    def type_line(line):
        os.write(terminal, f"{line}\n".encode())
        seen = ""
        while not (printed := re.search(r"<([^%<>\n]*)>\r\n", seen)):
            assert select.select([terminal], [], [], PATIENCE_S)[0], seen
            seen += os.read(terminal, 4096).decode(errors="replace")
        return printed[1]

    home = tmp_path_factory.mktemp("home")
    (home / "rootfs").mkdir()
    (home / ".ssh").mkdir()
    for name in "board.sonde", "lab key", "root.txt":
        (home / name).touch()
    (home / ".ssh/known_hosts").write_text("bench7 ssh-ed25519 AAAA\n")
    command, setup = SHELLS[request.param]
    pid, terminal = pty.fork()
    if pid == 0:
        os.chdir(home)
        os.execvpe(command[0], command, {"PATH": "/usr/bin:/bin", "HOME": str(home), "TERM": "dumb"})
    assert type_line(f"{setup}; {STAND_INS}; sonde ready") == "ready"
    yield type_line
    os.kill(pid, signal.SIGKILL)
    os.waitpid(pid, 0)
    os.close(terminal)


@pytest.mark.parametrize(
    "typed, expected",
    [
        ("sonde rec\t", "record"),
        ("sonde --vers\t", "--version"),
        ("sonde pmu en\t", "pmu encode"),
        ("sonde pmu encode x --form\t", "pmu encode x --format"),
        ("sonde info bo\t--js\t", "info board.sonde --json"),
        ("sonde info --json bo\t", "info --json board.sonde"),
        ("sonde info board.sonde bo\t", "info board.sonde bo"),
        ("sonde replay board.sonde bo\t", "replay board.sonde board.sonde"),
        ("sonde replay --cpu 0 bo\t", "replay --cpu 0 board.sonde"),
        ("sonde replay --cpu bo\t", "replay --cpu bo"),
        ("sonde report x --sysroot ro\tx", "report x --sysroot rootfs/x"),
        ("sonde export x --to tr\t", "export x --to trace.dat"),
        ("sonde export x --to=sq\t", "export x --to=sqlite"),
        ("sonde record benc\t", "record bench7"),
        ("sonde record ssh://root@benc\t", "record ssh://root@bench7"),
        ("sonde record b:7447 -e sched:sched_switch --codec d\t", "record b:7447 -e sched:sched_switch --codec dense"),
        ("sonde record b --key la\t", "record b --key lab key"),
        ("sonde record b --preset pow\t", "record b --preset power"),
        ("sonde record b -- app --dura\t", "record b -- app --dura"),
        ("sonded --print-c\t", "--print-config"),
        ("sonded -o bo\t-- a_progr\t", "-o board.sonde -- a_program"),
    ],
)
def test_tab_completes(shell, typed, expected):
    # zsh ends an option that takes a value with "=".
    assert shell(typed).removesuffix("=") == expected
