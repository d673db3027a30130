"""The shipped units, unchanged, under Debian's systemd as the first process of an ARM32 guest."""

import json
import re
import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager

import pytest
from harness import TRACEFS, Guest
from runner import PATIENCE_S, PROJECT, SONDE, document, replay, sonde, wait_until

pytestmark = [pytest.mark.guests("armhf"), pytest.mark.long]

KEY = "/var/lib/sonde/sonded.key"
DROP_IN = "/etc/systemd/system/sonded.service.d/test.conf"
# Between them, these change the top-level buffer, an instance and the list of kprobes.
INTRUSIVE = "-e", "ftrace:print", "-e", "sched:sched_process_exec", "--kprobe", "do_exit"
INSTALL = f"""
mkdir -p /etc/sonde /etc/sysusers.d $(dirname {DROP_IN})
cp /opt/bin/sonded /usr/local/bin/
cd /w/systemd
cp sonded.service sonded.socket /etc/systemd/system/
cp sonded.conf /etc/sonde/
cp sonded.sysusers /etc/sysusers.d/sonded.conf
systemd-sysusers sonded.conf
systemctl start sonded
cp {KEY} /w/board.key
# A ring that was never used reports its size in another way.
echo 1408 > {TRACEFS}/buffer_size_kb
"""


class Board(Guest):
    def __init__(self, name, work):
        shutil.copytree(PROJECT / "systemd", work / "systemd")
        super().__init__(name, work, GUEST_INIT="systemd")
        self.key_file = work / "board.key"

    def show(self, name):
        return self.run(f"systemctl show --value -p {name} sonded").strip()

    def wait_for(self, name, value):
        wait_until(lambda: self.show(name) == value, f"{name}={value}")

    def journal(self):
        """Pairs of priority and text."""
        lines = self.run("journalctl --sync; journalctl -o json --output-fields=PRIORITY,MESSAGE -t sonded")
        return [(int(entry["PRIORITY"]), entry["MESSAGE"]) for entry in map(json.loads, lines.splitlines())]

    def tracing_state(self):
        # The rest of /run is systemd's.
        return super().tracing_state().split("/run:")[0] + self.run("ls /run/sonde")

    @contextmanager
    def recorder(self, path, *arguments):
        command = [SONDE, "record", self.target, "--key", self.key_file, "--retry", 0, "-o", path, *arguments]
        log = path.with_suffix(".log")
        with log.open("w") as messages, subprocess.Popen(list(map(str, command)), stderr=messages) as process:
            try:
                wait_until(lambda: process.poll() is not None or "sonde: recording " in log.read_text(), "the start")
                assert "sonde: recording " in log.read_text(), log.read_text()
                yield process
            finally:
                process.kill()

    @contextmanager
    def configured(self, change):
        """With sonded stopped, and its config file edited by this sed script."""
        self.run(f"systemctl stop sonded; sed -i '{change}' /etc/sonde/sonded.conf")
        try:
            yield
        finally:
            self.run("systemctl stop sonded; cp /w/systemd/sonded.conf /etc/sonde/")


@pytest.fixture(scope="module")
def installed(guest_name, tmp_path_factory):
    board = Board(guest_name, tmp_path_factory.mktemp("systemd"))
    try:
        board.run(INSTALL)
        board.key_file.chmod(0o600)
        yield board
    finally:
        board.close()


@pytest.fixture
def board(installed):
    installed.run("systemctl start sonded")
    return installed


def marks(path):
    return re.findall(r"mark \d+", sonde("replay", path).stdout)


def test_the_first_start_makes_a_key_and_keeps_it_out_of_the_journal(board, path):
    assert board.show("StatusText") == "listening on 0.0.0.0:7447"
    assert board.run(f"stat -c '%a %U' /var/lib/sonde {KEY}") == "700 root\n600 sonde\n"
    made, warning = [(priority, text) for priority, text in board.journal() if KEY in text]
    assert made[0] == 6 and made[1].startswith("made a new key")
    assert warning[0] == 4 and "lies in RAM" in warning[1]  # As this guest's /var does.
    (secret,) = re.findall(r"[0-9a-f]{64}", board.key_file.read_text())
    assert secret not in board.run("journalctl")
    sonde("keygen", path.with_suffix(".key"))
    sonde("list", board.target, "--key", path.with_suffix(".key"), status=1)
    assert "sched_switch" in sonde("list", board.target, "--key", board.key_file).stdout


def test_systemd_finds_no_fault_and_little_exposure(board):
    assert board.run("systemd-analyze verify --man=no sonded.service sonded.socket") == ""
    exposure = re.search(r"exposure level for sonded.service: ([\d.]+)", board.run("systemd-analyze security sonded"))
    assert float(exposure[1]) <= 3.0


def test_the_sandbox_leaves_nothing_unresolved(board, path):
    assert board.run("cat /proc/sys/kernel/perf_event_paranoid") == "3\n"
    board.run(
        """mkdir -m 700 /home/user /tmp/user; cp /opt/bin/chain /home/user/; cp /opt/bin/replacement /tmp/user/
        chown -R nobody /home/user /tmp/user; insmod /opt/dummy.ko"""
    )
    older = board.start("workload as-nobody /home/user/chain clock")
    board.run("rm /home/user/chain")
    with board.recorder(path, *INTRUSIVE, "--stacks", "--sample", 99, "--off-cpu", "--fetch") as recorder:
        board.run("workload as-nobody /tmp/user/replacement spin 1 || :; workload markers 3")
        board.run(f"kill -9 {older}; rmmod dummy")
        recorder.send_signal(signal.SIGINT)
        assert recorder.wait(PATIENCE_S) == 0

    # With no sysroot, names can only come from what was fetched.
    timed, off_cpu = document("report", path)["counters"]
    named = {(row["file"], row["symbol"]) for row in timed["rows"] if row["symbol"]}
    assert ("/tmp/user/replacement", "spin_in_replacement") in named
    assert "[kernel.kallsyms]" in dict(named) and off_cpu["rows"]
    frames = [frame for record in replay(path, "--pid", older) for frame in record.get("stack") or []]
    assert any(frame["symbol"] == "main" and frame["file"].startswith("/home/user/chain") for frame in frames)
    maps = {m["path"]: m for m in document("maps", path)}
    assert maps["[vdso]"]["build_id"] and maps["[dummy]"]["build_id"] and int(maps["[dummy]"]["start"], 16)
    assert marks(path) == ["mark 0", "mark 1", "mark 2"]
    assert {"do_exit", "sched_process_exec"} <= {record.get("event") for record in replay(path)}


def test_after_kill_9_it_returns_with_no_tracing_left_on(board, path):
    before, pid = board.tracing_state(), board.show("MainPID")
    with board.recorder(path, *INTRUSIVE) as recorder:
        assert board.tracing_state() != before and board.show("StatusText").startswith("recording for 10.0.2.2")
        board.run(f"kill -9 {pid}")
        assert recorder.wait(PATIENCE_S) == 1
    wait_until(lambda: board.show("MainPID") not in ("0", pid), "the restart")
    board.wait_for("ActiveState", "active")
    assert board.tracing_state() == before
    sonde("record", board.target, "--key", board.key_file, "-o", path.with_stem("next"), "--duration", 0.1)


def test_it_and_a_daemon_run_by_hand_clear_up_after_each_other(board, path):
    before = board.tracing_state()
    pid = board.start("sonded -o /tmp/by-hand.sonde -e ftrace:print", ready="sonded: recording")
    board.run(f"kill -9 {pid}; while kill -0 {pid}; do sleep 0.05; done")
    assert board.tracing_state() != before
    board.run("systemctl stop sonded")  # So only ExecStopPost can have done it.
    assert board.tracing_state() == before

    board.run("systemctl start sonded")
    with board.recorder(path, *INTRUSIVE):
        # It leaves a live recording alone. Then systemd is kept from running ExecStopPost.
        during = board.tracing_state()
        assert "another sonded is recording" in board.run("sonded --clean-up", status=1)
        assert board.tracing_state() == during
        board.run(f"mv /usr/local/bin/sonded /tmp/; kill -9 {board.show('MainPID')}; systemctl stop sonded")
    left = board.tracing_state()
    board.run("mv /tmp/sonded /usr/local/bin/; sonded --clean-up")
    assert "sonded.settings" in left and "buffer_size_kb:7\n" in left  # The kernel has only freed the rings.
    assert board.tracing_state() == before


def test_a_stop_gives_the_host_a_complete_file(board, path):
    before = board.tracing_state()
    with board.recorder(path, *INTRUSIVE) as recorder:
        board.run("workload markers 100; systemctl stop sonded")
        assert recorder.wait(PATIENCE_S) == 0
    assert document("info", path)["complete"] and len(marks(path)) == 100
    assert board.show("Result") == "success" and board.tracing_state() == before


def test_the_watchdog_restarts_a_daemon_that_hangs(board):
    board.run(f"printf '[Service]\\nWatchdogSec=6\\n' > {DROP_IN}; systemctl daemon-reload; systemctl restart sonded")
    pid, fed = board.show("MainPID"), set()
    wait_until(lambda: fed.add(board.show("WatchdogTimestampMonotonic")) or len(fed) > 3, "the watchdog's food")
    assert board.show("MainPID") == pid
    board.run(f"kill -STOP {pid}")
    wait_until(lambda: board.show("MainPID") not in ("0", pid), "the restart")
    assert "Failed with result 'watchdog'" in board.run("journalctl -u sonded")
    board.run(f"systemctl stop sonded; rm {DROP_IN}; systemctl daemon-reload")


def test_the_c_library_falls_back_from_calls_that_systemd_does_not_know(board, path):
    """Such calls get the same answer as those that are struck from the list."""
    unknown = "clock_gettime64 futex_time64 ppoll_time64 timerfd_settime64 clock_nanosleep_time64 statx"
    board.run(f"printf '[Service]\\nSystemCallFilter=~{unknown}\\n' > {DROP_IN}; systemctl daemon-reload")
    try:
        board.run("systemctl restart sonded")
        sonde("record", board.target, "--key", board.key_file, "-o", path, "--duration", 0.1)
        assert document("info", path)["complete"]
    finally:
        board.run(f"systemctl stop sonded; rm {DROP_IN}; systemctl daemon-reload")


def test_with_a_read_only_var_lib_it_starts_and_takes_the_images_key(installed):
    with installed.configured("s/^#flight/flight/"):
        installed.run("mount -t tmpfs -o ro tmpfs /var/lib")
        try:
            installed.run("systemctl start sonded; systemctl stop sonded; rm /run/sonde/sonded.key")
            assert any(p == 4 and "key /run/sonde/sonded.key lies in RAM" in text for p, text in installed.journal())
            installed.run("cp /w/board.key /etc/sonde/sonded.key; chmod 600 /etc/sonde/*.key; systemctl start sonded")
            installed.run("until journalctl -t sonded | grep -q 'snapshots in /run/sonde/snapshots$'; do sleep 1; done")
            assert "lie in RAM" in sonde("snapshot", installed.target, "--key", installed.key_file).stderr
        finally:
            installed.run("systemctl stop sonded; umount /var/lib; rm -rf /etc/sonde/sonded.key /run/sonde/snapshots")


def test_a_connection_to_the_socket_unit_starts_it(installed, path):
    with installed.configured("s/:7447/:1/"):
        installed.run("systemctl start sonded.socket")
        assert installed.show("ActiveState") == "inactive"
        sonde("record", installed.target, "--key", installed.key_file, "-o", path, "--duration", 0.1)
        assert ":1 " not in installed.run("netstat -ltn")
        installed.run("systemctl stop sonded.socket")
    assert document("info", path)["complete"]


def test_it_calls_a_host_by_name_and_warns_in_the_journal(installed):
    with socket.create_server(("127.0.0.1", 0)) as host:
        host.settimeout(PATIENCE_S)
        with installed.configured(f"s/^listen.*/connect = workstation:{host.getsockname()[1]}/"):
            installed.run("systemctl start sonded")
            with host.accept()[0] as call:
                assert call.recv(1) == b"\x16"  # A TLS handshake.
            wait_until(lambda: any(p == 4 and "workstation" in text for p, text in installed.journal()), "a warning")


def test_the_samples_flight_recorder_keeps_a_snapshot_of_a_crash(installed, tmp_path):
    with installed.configured("/^#connect/!s/^#\\([a-z]\\)/\\1/"):
        installed.run("systemctl start sonded")
        # The recorder arms its triggers a moment after the unit is ready.
        crash = "sh -c 'kill -SEGV $$' || :; find /var/lib/sonde -name '*.sonde'"
        wait_until(lambda: ".sonde" in installed.run(crash), "the snapshot")
        sonde("pull", installed.target, "--key", installed.key_file, "--dir", tmp_path)
    assert "sched_switch" in {record.get("event") for record in replay(min(tmp_path.rglob("*.sonde")))}


def test_a_mistake_in_the_config_is_an_error_and_is_not_retried(installed):
    with installed.configured("1s/.*/memroy = 8M/"):
        installed.run("systemctl start sonded", status=1)
        assert installed.show("ActiveState") == "failed"
    assert (3, "/etc/sonde/sonded.conf:1: there is no key 'memroy'; did you mean memory?") in installed.journal()


def test_a_connection_starts_a_daemon_with_a_wrong_config_only_once(installed):
    def failures():
        return sum("there is no key 'lisen'" in text for _, text in installed.journal())

    with installed.configured("1s/.*/lisen = :1/"):
        installed.run("systemctl start sonded.socket")
        try:
            message = sonde("list", installed.target, "--key", installed.key_file, status=1).stderr
            installed.wait_for("ActiveState", "failed")
            assert failures() == 1, message
        finally:
            installed.run("systemctl stop sonded.socket")
