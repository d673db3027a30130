"""A device like a Yocto or Buildroot image: musl, a lean BusyBox, dropbear, a read-only root, no tracefs mounted."""

import os
import re
import shlex
import shutil
import signal
import struct
import subprocess
from contextlib import ExitStack, closing, contextmanager

import pytest
from harness import TRACEFS, Guest, reserved_port
from runner import PATIENCE_S, PROJECT, SONDE, document, sonde, wait_until

pytestmark = pytest.mark.guests("armhf")

URL = "ssh://root@board"
DAEMON = PROJECT / "build/armhf/bin/sonded"
STATE = "cat /proc/mounts; find /run /var/volatile /dev -xdev | sort; pidof sonded || :"
SERVICE = "sh /etc/init.d/sonded"
LOG = "/var/log/sonded.log"


class Image(Guest):
    """ssh knows it as `board`. The service is installed, and not started."""

    def __init__(self, work, **settings):
        subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", work / "id"], check=True)
        files = {
            "home/root/.ssh/authorized_keys": work / "id.pub",
            "usr/bin/sonded": DAEMON,
            "etc/init.d/sonded": PROJECT / "packaging/sysvinit/sonded",
            "etc/sonde/sonded.conf": PROJECT / "systemd/sonded.conf",
        }
        for name, source in files.items():
            (work / "image" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(source, work / "image" / name)
        with reserved_port() as port:
            super().__init__("armhf", work, GUEST_INIT="image", GUEST_SSH_PORT=str(port), **settings)
        (work / "ssh_config").write_text(
            f"""HostName 127.0.0.1\nPort {port}\nIdentityFile "{work}/id"\nIdentitiesOnly yes\nIdentityAgent none
            BatchMode yes\nStrictHostKeyChecking no\nUserKnownHostsFile /dev/null\nLogLevel ERROR
            KexAlgorithms curve25519-sha256\n"""
        )
        self.ssh = shlex.join(["ssh", "-F", str(work / "ssh_config")])

    @contextmanager
    def mounted(self, what, place):
        self.run(f"mount {what} {place}")
        try:
            yield
        finally:
            self.run(f"umount -l {place}")

    @contextmanager
    def service(self):
        """Gives its log, and leaves its key in `key_file`. Afterwards RAM is emptied, as by a reboot."""
        self.run(f"{SERVICE} start; until grep -q listening {LOG}; do {SERVICE} status; sleep 0.05; done")
        try:
            log = self.run(f"cat {LOG}")
            named = re.search(r"key (?:in|is) ([^;\s]+)", log)
            self.key_file = self.work / "service.key"
            self.key_file.write_text(self.run(f"cat {named[1] if named else '/var/lib/sonde/sonded.key'}"))
            self.key_file.chmod(0o600)
            yield log
        finally:
            self.run(f"{SERVICE} stop; rm -rf /run/sonde /var/lib/sonde; umount {TRACEFS}")

    def ask(self, command, *arguments):
        return sonde(command, self.target, "--key", self.key_file, *arguments)


@pytest.fixture(scope="module")
def image(guest_name, tmp_path_factory):
    with closing(Image(tmp_path_factory.mktemp("image"))) as guest:
        yield guest


@pytest.fixture
def board(image, monkeypatch):
    monkeypatch.setenv("SONDE_SSH", image.ssh)
    yield image
    image.end("player", "sonded")


def record_until_ctrl_c(words, folder, meanwhile):
    """Gives sonde's messages. The signal reaches its whole group, ssh included, as from a terminal."""
    log = folder / "messages"
    with log.open("wb") as errors:
        process = subprocess.Popen([SONDE, *words], cwd=folder, stderr=errors, start_new_session=True)
    try:
        wait_until(lambda: process.poll() is not None or "sonde: recording " in log.read_text(), "the start")
        assert process.poll() is None, log.read_text()
        meanwhile()
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(PATIENCE_S) == 0, log.read_text()
    finally:
        process.kill()
    return log.read_text()


def test_the_image_lacks_what_such_images_lack(board):
    assert "invalid option" in board.run("head -c 1 /etc/passwd", status=1).replace("unrecognized", "invalid")
    assert "Read-only" in board.run("touch /etc/x", status=1)
    assert "ld-musl" in board.run("ls /lib") and "/lib/libc.so\n" in board.run("cat /proc/1/maps")
    assert not re.search("tracefs|debugfs", board.run("cat /proc/mounts"))


def test_the_readmes_recording_has_whole_named_stacks_and_leaves_no_trace(board, tmp_path, cache):
    def play():
        assert "tracefs" not in board.run("cat /proc/mounts")
        board.run("n=0; while [ $n -lt 5000 ]; do n=$((n + 1)); done; sleep 2")

    board.run("player > /dev/null 2>&1 &")
    before = board.run(f"until [ -e /tmp/playlist ]; do sleep 0.1; done; {STATE}")
    assert not cache.exists()
    assert f" sonde record {URL} -o board.sonde" in (PROJECT / "README.md").read_text()
    record_until_ctrl_c(["record", URL, "-o", "board.sonde"], tmp_path, play)
    assert board.run(STATE) == before
    with board.mounted("-t tracefs tracefs", TRACEFS):
        assert board.run(f"cd {TRACEFS}; ls instances; cat set_event kprobe_events") == ""

    path = tmp_path / "board.sonde"
    assert document("info", path)["complete"]
    folded = [line.rsplit(" ", 1) for line in sonde("report", path, "--folded").stdout.splitlines()]
    for comm, callers in ("player", ";main;decode_frame;mix"), ("storage", ";storage;save_playlist;checksum"):
        own = {stack: int(count) for stack, count in folded if stack.startswith(f"{comm};")}
        assert sum(count for stack, count in own.items() if callers in stack) > sum(own.values()) / 2
        assert sum(count for stack, count in own.items() if "[cut" in stack) <= sum(own.values()) / 20, own
    assert any(re.match(r"sh;(busybox\+0x\w+;)+libc.so\+0x\w+;busybox\+0x", stack) for stack, _ in folded)
    assert " mix" in sonde("report", path).stdout
    worst = document("sched", path, "--comm", "audio")["worst"][0]
    assert worst["comm"] == "audio" and worst["delay_ns"] > 50e6


@pytest.mark.long
def test_with_no_room_but_in_dev_it_still_records_markers_and_says_who_cannot_write_them(board, path):
    with board.mounted("-t tmpfs -o noexec,ro tmpfs", "/var/volatile"), board.mounted("-t tmpfs -o ro tmpfs", "/run"):
        messages = sonde("record", URL, "-o", path, "-e", "ftrace:print", "--", "ls", "/dev").stderr
    assert re.search(r"^sonde-[0-9a-f]+\nsonded.settings$", messages, re.M)
    assert "programs can write no markers until" in messages
    assert "sonde" not in board.run("ls /dev")


def test_a_reader_of_the_top_level_is_seen_through_a_mount_that_is_gone(board):
    hold = f"mount -t tracefs tracefs {TRACEFS}; exec 3< {TRACEFS}/per_cpu/cpu1/trace_pipe_raw; umount -l {TRACEFS}"
    assert "is reading it" in board.run(f"{hold}; sonded -o /w/refused.sonde -e ftrace:print -- true", status=1)


def test_an_armv7_without_vfp_gets_the_armel_daemon(board, tmp_path, monkeypatch):
    """A daemon is an ELF header and its kind here, and fails when it is run."""
    for kind in "armhf", "armel":
        (tmp_path / kind).mkdir()
        (tmp_path / kind / "sonded").write_bytes(
            struct.pack("<4sBB12xH44x", b"\x7fELF", 1, 1, 40) + f"kind={kind};".encode()
        )
    monkeypatch.setenv("SONDE_DAEMONS", str(tmp_path))
    monkeypatch.setenv("SONDE_SSH", f"""bash -c 'exec {board.ssh} "$@" < <(exec tee {tmp_path}/sent)' ssh""")

    def kind_sent():
        sonde("list", URL, status=1)
        return re.search(rb"kind=(\w+);", (tmp_path / "sent").read_bytes())[1]

    assert kind_sent() == b"armhf"
    board.run("sed 's/ vfp[a-z0-9]*//g; s/ neon//' /proc/cpuinfo > /w/cpuinfo")
    with board.mounted("--bind /w/cpuinfo", "/proc/cpuinfo"):
        assert kind_sent() == b"armel"


@pytest.mark.long
def test_the_link_crosses_a_terminal_as_an_old_adbd_gives(board, path):
    command = "sonded --stdio -- sh -c \"'echo noise; echo noise >&2; exec player 1'\""
    sonde("record", f"exec:{board.ssh} -tt -e none root@board {command}", "-o", path, "-e", "sched")
    info = document("info", path)
    assert info["complete"] and info["events"] > 100
    wait_until(lambda: board.run("pidof sonded || :") == "", "the daemon's end")


@pytest.mark.parametrize(
    "var_lib, folder", [("overlay", "/var/lib/sonde"), pytest.param("read-only", "/run/sonde", marks=pytest.mark.long)]
)
def test_with_no_flash_to_write_the_service_starts_and_says_what_a_reboot_loses(board, var_lib, folder, tmp_path):
    config = (PROJECT / "systemd/sonded.conf").read_text() + "flight = true\nevent = sched:sched_switch\nafter = 0\n"
    (board.work / "flight.conf").write_text(config)
    with ExitStack() as stack:
        stack.enter_context(board.mounted("--bind /w/flight.conf", "/etc/sonde/sonded.conf"))
        if var_lib == "read-only":
            stack.enter_context(board.mounted("--bind /etc/init.d", "/var/lib"))
        log = stack.enter_context(board.service())
        assert f"warning: the key {folder}/sonded.key lies in RAM, so the next boot makes another; put one at" in log
        board.run(f"until grep -q 'recorder is on' {LOG}; do sleep 0.05; done")
        warning = f"warning: the snapshots in {folder}/snapshots lie in RAM"
        assert warning in board.run(f"cat {LOG}") and warning in board.ask("snapshot").stderr
        pulled = board.ask("pull", "--dir", tmp_path)
        assert warning in pulled.stderr and document("info", pulled.stdout.strip())["complete"]


@pytest.mark.long
def test_the_key_outlasts_a_reboot_if_etc_can_keep_it_or_came_with_it(board):
    def key_of_a_boot():
        with board.service() as log:
            assert "warning" not in log and "sched_switch" in board.ask("list").stdout
            return board.key_file.read_text()

    shutil.copytree(board.work / "image/etc/sonde", board.work / "flash")
    with board.mounted("--bind /w/flash", "/etc/sonde"):
        first = key_of_a_boot()
        board.run("mount -o remount,bind,ro /etc/sonde")
        assert key_of_a_boot() == first == (board.work / "flash/sonded.key").read_text()


def test_with_tracefs_closed_to_it_the_default_is_samples_and_a_named_event_is_refused(board):
    cause = f"{TRACEFS} is read-only; remount it"
    with board.mounted("-t tracefs tracefs", TRACEFS):
        board.run(f"mount -o remount,bind,ro {TRACEFS}")
        messages = board.run("sonded -o /w/samples.sonde --duration 0.3")
        assert cause in board.run("sonded -o /w/refused.sonde -e sched:sched_switch --sample 99", status=1)
    info = document("info", board.work / "samples.sonde")
    assert info["complete"] and info["samples"] > 0 == info["events"]
    assert f"only samples are recorded, since {cause}" in messages


@pytest.mark.long
def test_a_kernel_without_ftrace_is_sampled_and_refuses_a_named_event(guest_name, tmp_path, monkeypatch):
    """Its tracefs never starts, which leaves the kernel as if built without."""
    with closing(Image(tmp_path, GUEST_CMDLINE="initcall_blacklist=tracefs_init")) as guest:
        monkeypatch.setenv("SONDE_SSH", guest.ssh)
        assert "tracefs" not in guest.run("cat /proc/filesystems")
        lack = "this kernel has no ftrace; build it with CONFIG_FTRACE=y"
        guest.run("player > /dev/null 2>&1 &")
        path = tmp_path / "samples.sonde"
        messages = sonde("record", URL, "-o", path, "--duration", 2).stderr
        assert f"only samples are recorded, since {lack}" in messages
        assert ";main;decode_frame;mix" in sonde("report", path, "--folded").stdout
        assert document("info", path)["events"] == 0
        for option in "-e sched:sched_switch --sample 99", "--off-cpu", "--kprobe vfs_read --sample 99":
            assert lack in guest.run(f"sonded -o /w/refused.sonde {option}", status=1)
        report = guest.run("sonded --check")
        assert f"cost: all events, and --off-cpu\n       fix:  {lack}" in report and "can record." in report
