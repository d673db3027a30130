"""A reader's desk: a folder, a shell with `sonde`, and guests that answer ssh as `board` and `board2`."""

import os
import re
import shlex
import shutil
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import Guest
from runner import PATIENCE_S, PROJECT, SONDE

# Short enough for a test, and long enough for `player` to stutter twice.
DURATION_S = 1.5


class Board(Guest):
    """It runs Debian's dropbear."""

    def __init__(self, hostname: str, work: Path, identity: Path, dropbear: str) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.ssh_port = probe.getsockname()[1]
        work.mkdir()
        super().__init__("armhf", work, GUEST_SSH_PORT=str(self.ssh_port))
        shutil.copytree(dropbear, work / "dropbear")
        self.run(
            f"""hostname {hostname}; mkdir -p /tmp/home/.ssh; cp -r /w/dropbear /tmp; cd /tmp/home
            echo '{identity.with_suffix(".pub").read_text()}' > .ssh/authorized_keys; chmod -R go-rwx .
            ln -s /opt/bin/player /busybox; mount --bind /busybox /bin; mount -t tmpfs tmpfs /etc
            echo 'root::0:0::/tmp/home:/bin/sh' > /etc/passwd
            export LD_LIBRARY_PATH=/tmp/dropbear
            /tmp/dropbear/dropbearkey -t ed25519 -f /tmp/host.key
            /tmp/dropbear/dropbear -F -E -s -r /tmp/host.key -P /tmp/dropbear/pid > /tmp/dropbear/log 2>&1 &
            until [ -s /tmp/dropbear/pid ]; do kill -0 $! || {{ cat /tmp/dropbear/log; exit 1; }}; sleep 0.05; done"""
        )

    def type(self, commands: str) -> str:
        return self.run(f"cd /tmp/home\n{commands}")

    def play(self) -> None:
        self.run("player > /dev/null 2>&1 &")

    def copy_root(self, folder: Path) -> None:
        shutil.copytree(self.sysroots[-1], folder, symlinks=True)
        shutil.copytree(self.work / "opt", folder / "opt", dirs_exist_ok=True)


class Desk:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.boards: dict[str, Board] = {}
        self.first_output = ""
        self.identity = folder / "id"
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.identity], check=True)
        (folder / "bin").mkdir()
        (folder / "bin/sonde").symlink_to(SONDE)
        self.ssh = shlex.join(["ssh", "-F", str(folder / "ssh_config")])
        self.environment = {
            **os.environ,
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "SONDE_SSH": self.ssh,
            "XDG_CACHE_HOME": str(folder / "cache"),  # The examples build on what earlier ones fetched.
        }

    def boot(self, *hostnames: str) -> None:
        def boot_one(name: str) -> None:
            self.boards[name] = Board(name, self.folder / f"{name}.guest", self.identity, dropbear)

        subprocess.run([PROJECT / "tests/guest/prepare", "armhf"], stdout=subprocess.DEVNULL, check=True)
        dropbear = subprocess.check_output([PROJECT / "tests/guest/prepare-dropbear"], text=True).strip()
        with ThreadPoolExecutor() as pool:
            list(pool.map(boot_one, hostnames))
        known = "".join(
            f"Host {name}\nHostName 127.0.0.1\nPort {board.ssh_port}\nProxyCommand none\n"
            for name, board in self.boards.items()
        )
        # Any other name leads nowhere.
        (self.folder / "ssh_config").write_text(
            f"""{known}Host *\nProxyCommand false\nIdentityFile "{self.identity}"\nIdentitiesOnly yes
            IdentityAgent none\nBatchMode yes\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR
            KexAlgorithms curve25519-sha256\n"""
        )

    def close(self) -> None:
        for board in self.boards.values():
            board.close()

    def type(self, commands: str, status: int = 0) -> str:
        """Runs them as written, but for the length of a recording and the address behind a bare `board`."""
        commands = re.sub(r"--duration \d+", f"--duration {DURATION_S}", commands)
        # The reader ends this one with Ctrl-C, as tests/guest/test_image.py does.
        commands = re.sub(r"(?m)^sonde record \S+ -o \S+(?= *(#|$))", rf"\g<0> --duration {DURATION_S}", commands)
        commands = re.sub(r"(?<= )board(?= )", self.boards["board"].target, commands)
        # The daemon must never run on this machine.
        script = f'ssh() {{ command {self.ssh} "$@"; }}; sonded() {{ exit 99; }}\n{commands}'
        return self.execute(["bash", "-e", "-o", "pipefail", "-c", script], self.folder, status)

    def execute(self, words: list[str], folder: Path, status: int = 0) -> str:
        result = subprocess.run(
            words,
            cwd=folder,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=PATIENCE_S,
        )
        assert result.returncode == status, f"{words}\n{result.stdout}"
        return result.stdout
