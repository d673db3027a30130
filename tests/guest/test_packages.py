"""The Debian packages: sonded under dpkg and systemd on an ARM32 guest, recorded by a sonde from its own package."""

import json
import os
import re
import shutil
import subprocess

import pytest
from harness import Guest
from runner import PATIENCE_S, PROJECT, sonde

pytestmark = [pytest.mark.guests("armhf"), pytest.mark.long]

KEY = "/var/lib/sonde/sonded.key"
CONFIG = "/etc/sonde/sonded.conf"
DPKG = "PATH=/usr/sbin:/usr/bin:/sbin:/bin:/busybox /usr/bin/dpkg"
# The guest's root is read-only, and was unpacked and not installed. So dpkg needs room, and word of what is there.
MAKE_ROOM = """
for folder in /usr/bin /usr/lib/systemd /usr/lib/sysusers.d; do
  cp -a $folder /run/copy; mount -t tmpfs -o mode=755 tmpfs $folder; cp -a /run/copy/. $folder; rm -r /run/copy
done
mount -t tmpfs -o mode=755 tmpfs /usr/share
mkdir -p /var/lib/dpkg/info /var/log
echo /. /etc /usr /usr/bin /usr/lib /usr/lib/systemd /usr/lib/sysusers.d /usr/share | tr " " "\\n" \\
  > /var/lib/dpkg/info/systemd.list
cat > /var/lib/dpkg/status << END
Package: systemd
Status: install ok installed
Architecture: armhf
Version: 252
Maintainer: none
Description: unpacked
END
"""


def run(*command, **options):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True, **options).stdout


@pytest.fixture(scope="module")
def debs(guest_name):
    # Whoever runs the tests may have given git no name.
    name, address = run("git", "-C", PROJECT, "log", "-1", "--format=%an%n%ae").splitlines()
    run(PROJECT / "scripts/package", "armhf", env={"DEBFULLNAME": name, "DEBEMAIL": address, **os.environ})
    version, here = sonde("--version").stdout.split()[1], run("dpkg", "--print-architecture").strip()
    folder = PROJECT / "build/packages"
    return {"sonde": folder / f"sonde_{version}_{here}.deb", "sonded": folder / f"sonded_{version}_armhf.deb"}


@pytest.fixture(scope="module")
def booted_board(debs, guest_name, tmp_path_factory):
    board = Guest(guest_name, tmp_path_factory.mktemp("packages"), GUEST_INIT="systemd")
    try:
        shutil.copy(debs["sonded"], board.work / "sonded.deb")
        board.run(MAKE_ROOM)
        yield board
    finally:
        board.close()


@pytest.fixture
def board(booted_board):
    booted_board.run(f"{DPKG} -i /w/sonded.deb")
    yield booted_board
    booted_board.run(f"{DPKG} --purge sonded")


@pytest.fixture
def unpacked(debs, tmp_path):
    """A folder to work in, and the command that runs sonde there."""
    run("dpkg-deb", "-x", debs["sonde"], tmp_path / "root")
    assert run("file", "-b", tmp_path / "root/usr/lib/sonde/armhf/sonded").startswith("ELF 32-bit LSB executable, ARM")
    return tmp_path, ["env", "-i", "-C", tmp_path, f"HOME={tmp_path}", tmp_path / "root/usr/bin/sonde"]


@pytest.fixture
def clean_root(debs, tmp_path):
    """The same in a new Debian 12, which has only what the package depends on."""
    as_root = ["sudo"] if os.getuid() else []
    root, user = tmp_path / "root", f"{os.getuid()}:{os.getgid()}"
    try:
        run(*as_root, PROJECT / "tests/guest/make-clean-root", root, debs["sonde"], os.getenv("SONDE_CLEAN_ROOT", ""))
        run(*as_root, "chown", user, root / "home")
        inside = ["env", "-i", "-C", "/home", "HOME=/home", "PATH=/usr/bin", "sonde"]
        enter = ["unshare", f"--root={root}", "--mount-proc", f"--setuid={os.getuid()}", f"--setgid={os.getgid()}"]
        yield root / "home", [*as_root, *enter, *inside]
    finally:
        run(*as_root, "rm", "-rf", "--one-file-system", root)


def state(board):
    return board.run("systemctl is-enabled sonded || :; systemctl is-active sonded || :").split()


def test_lintian_finds_no_error(debs):
    assert not re.findall("^E: .*", run("lintian", "--fail-on", "none", *debs.values()), re.MULTILINE)


def test_the_daemons_package_holds_no_key(debs):
    assert not re.findall(r"\./var/.*|.*\.key$", run("dpkg-deb", "-c", debs["sonded"]), re.MULTILINE)


@pytest.mark.parametrize("workstation", ["unpacked", "clean_root"])
def test_the_packaged_sonde_records_the_packaged_daemon_and_writes_the_page(board, workstation, request):
    folder, program = request.getfixturevalue(workstation)

    def packaged(*arguments):
        return run(*program, *arguments, timeout=PATIENCE_S)

    assert state(board) == ["enabled", "active"]
    assert (
        board.run("readlink /proc/$(pidof sonded)/exe; stat -c %U /proc/$(pidof sonded)") == "/usr/bin/sonded\nsonde\n"
    )
    (folder / "board.key").touch(0o600)
    (folder / "board.key").write_text(board.run(f"cat {KEY}"))
    load = board.start("chain clock")
    what = "-e", "sched:sched_switch", "--stacks", "--sample", "99", "--fetch", "--duration", "3"
    packaged("record", board.target, "--key", "board.key", "-o", "board.sonde", *what)
    board.run(f"kill -9 {load}")
    packaged("report", "board.sonde", "--html", "board.html")

    info = json.loads(packaged("info", "board.sonde", "--json"))
    assert (info["arch"], info["word_size"], info["complete"]) == ("armv7l", 4, True)
    assert info["events"] and info["samples"]
    assert re.search(r"^chain;.*;main;", packaged("report", "board.sonde", "--folded"), re.MULTILINE)
    (data,) = re.findall(r'<script id="data"[^>]*>(.*?)</script>', (folder / "board.html").read_text(), re.DOTALL)
    assert '"main"' in data and '"chain"' in data


def test_an_upgrade_keeps_the_owners_choices_and_a_purge_leaves_nothing(board):
    key, pid = board.run(f"cat {KEY}"), board.run("pidof sonded")
    board.run(f"echo 'memory = 8M' >> {CONFIG}; {DPKG} -i /w/sonded.deb")
    assert board.run("pidof sonded") != pid
    assert board.run(f"cat {KEY}; tail -n 1 {CONFIG}") == key + "memory = 8M\n"

    board.run(f"systemctl disable --now sonded; systemctl enable --now sonded.socket; {DPKG} -i /w/sonded.deb")
    assert state(board) == ["disabled", "inactive"]

    board.run(f"systemctl start sonded; {DPKG} --remove sonded")
    assert board.run("pidof sonded || systemctl is-active sonded.socket", status=3) == "inactive\n"
    assert board.run(f"cat {KEY}; tail -n 1 {CONFIG}") == key + "memory = 8M\n"

    board.run(f"{DPKG} --purge sonded")
    assert board.run("find /etc /var/lib /usr/bin /usr/lib/systemd /usr/share -name '*sonde*'") == ""
