"""The flight recorder: its window, its triggers, its store, and what it survives."""

import re
import subprocess

import pytest
from harness import TRACEFS, Guest
from runner import PROJECT, document, replay, sonde, wait_until

SECOND = 10**9
MARKER = f"{TRACEFS}/trace_marker"
ALARM = "--trigger 'ftrace:print if buf ~ \"alarm*\"'"
# Nothing but the tests sends signal 28, which is ignored.
SIGNALLED = "--trigger 'signal:signal_generate if sig == 28'"


class Flight:
    """A daemon whose log and snapshots can be read from here."""

    def __init__(self, guest, options, folder="/tmp/snapshots", listen="--listen 0.0.0.0:7447 --insecure"):
        self.guest = guest
        self.log_path = guest.work / f"flight{guest.jobs}.log"
        self.log_path.touch()
        command = f"sonded --flight --snapshot-dir {folder} {listen} {options}"
        self.pid = int(guest.run(f"{command} >/w/{self.log_path.name} 2>&1 & echo $!"))

    def log(self):
        return self.log_path.read_text()

    def wait_for(self, text, count=1):
        wait_until(lambda: self.log().count(text) >= count, f"'{text}' in {self.log_path}")
        return self

    def on(self, count=1):
        return self.wait_for("flight recorder is on", count)

    def ask(self, command, *arguments, status=0):
        return sonde(command, self.guest.target, "--insecure", *arguments, status=status)

    def pull(self, folder, *arguments):
        return self.ask("pull", "--dir", folder, *arguments).stdout.split()


@pytest.fixture
def device(bare_guest):
    yield bare_guest
    bare_guest.end("sonded")
    bare_guest.run("rm -rf /tmp/snapshots /tmp/ticking")


def start_ticking(guest):
    """Numbered markers. Each holds a time from before it was written, by a clock that we do not read."""
    loop = f'while [ -e /tmp/ticking ]; do read up _ </proc/uptime; echo "tick $((n+=1)) $up" >{MARKER}; usleep 20000'
    guest.run(f"touch /tmp/ticking; ({loop}; echo $n $up >>/tmp/ticks; done) >/dev/null 2>&1 & : >/tmp/ticks")


def markers(path):
    return [(r["time_ns"], r["text"].split(": ", 1)[1].split()) for r in replay(path) if r.get("event") == "print"]


@pytest.mark.guests("armhf", "s390x")
def test_each_cause_gets_the_seconds_around_it(device, tmp_path):
    options = f"-e ftrace:print --before 1 --after 0.5 --holdoff 0 {ALARM} {SIGNALLED}"
    flight = Flight(device, options).on()
    start_ticking(device)
    device.run("sleep 1.5")
    flight.ask("snapshot", "-o", tmp_path / "asked.sonde")
    for count, cause in enumerate([f"kill -USR1 {flight.pid}", "kill -28 $$", f"echo alarm 7 >{MARKER}"], 2):
        device.run(f"echo calm >{MARKER}; kill -CONT $$; echo before >{MARKER}; {cause}; echo after >{MARKER}")
        flight.wait_for("wrote ", count)
    ticks = {int(n): float(up) * SECOND for n, up in map(str.split, device.run("cat /tmp/ticks").splitlines())}

    paths = flight.pull(tmp_path / "pulled")
    assert open(paths[0], "rb").read() == (tmp_path / "asked.sonde").read_bytes()
    causes = [
        "sonde snapshot",
        "SIGUSR1",
        "signal:signal_generate if sig == 28",
        'ftrace:print if buf ~ "alarm*": alarm 7',
    ]
    assert [line.split(" UTC  ")[1] for line in flight.ask("pull", "--list").stdout.splitlines()] == causes
    for path, cause in zip(paths, causes, strict=True):
        info = document("info", path)
        snapshot = info["snapshot"]
        assert (info["complete"], info["lost"], info["notices"], info["irregular"]) == (True, 0, [], {})
        assert snapshot["cause"] == cause and cause in sonde("info", path).stdout
        start, at, end = snapshot["from_ns"], snapshot["cause_ns"], snapshot["until_ns"]
        assert (at - start, end - at) == (SECOND, SECOND // 2)
        assert start <= info["first_time_ns"] <= info["last_time_ns"] <= end

        seen = markers(path)
        numbers = [int(words[1]) for _, words in seen if words[0] == "tick"]
        assert numbers == list(range(numbers[0], numbers[-1] + 1))
        # Tick n was written between its own time and the next one's, which /proc/uptime rounds down to 10 ms.
        certain = {n for n in ticks if n + 1 in ticks and start <= ticks[n] and ticks[n + 1] + SECOND // 100 <= end}
        assert certain and certain <= set(numbers)
        if ":" in cause:
            last = {words[0]: time for time, words in seen if time <= at}
            assert last["before"] > last.get("after", 0)


@pytest.mark.guests("armhf")
def test_names_and_maps_outlive_many_laps_of_the_ring(device, path):
    old = device.start("workload spin 600")
    flight = Flight(device, "-e ftrace:print --sample 99 --memory 2M --before 600 --after 2").on()
    # The first makes task records for several checkpoints, and the second laps the ring some fifteen times.
    device.run(
        "for i in 1 2 3; do workload maps 8000 >/tmp/a & until [ -s /tmp/a ]; do sleep 0.1; done; kill $!; "
        "rm /tmp/a; sleep 1; done"
    )
    gone = device.start("workload churn 600")
    device.run(f"workload noise 20000; sleep 1; kill {gone}")
    assert "the ring held no more" in flight.ask("snapshot", "-o", path).stderr

    info = document("info", path)
    assert info["complete"] and any("raise --memory" in notice for notice in info["notices"])
    numbers = [int(words[1]) for _, words in markers(path)]
    assert numbers[-1] == 19999 and numbers[0] > 10000
    for pid, symbol in (old, "spin_in_program"), (gone, "churn_stack"):
        rows = document("report", path, "--pid", pid, *device.sysroots)["counters"][0]["rows"]
        assert (rows[0]["symbol"], rows[0]["file"]) == (symbol, "/opt/bin/workload")
        assert {r["comm"] for r in replay(path, "--pid", pid) if r["kind"] == "sample"} == {"workload"}
    assert any(r.get("mode") == "kernel" and r["symbol"] for r in replay(path))
    # The base is the daemon's code and its compressor.
    peak_kib = int(re.search(r"VmHWM:\s*(\d+)", device.run(f"cat /proc/{flight.pid}/status"))[1])
    assert peak_kib < 2048 + 3072


@pytest.mark.guests("armhf")
def test_a_loss_in_the_window_has_its_count(device, path):
    flight = Flight(device, "-e ftrace:print --buffer 8K --before 600 --after 0").on()
    produced = int(device.run("killall -STOP sonded; workload markers 5000; killall -CONT sonded"))
    assert "had not been on for longer" in flight.ask("snapshot", "-o", path).stderr
    info = document("info", path)
    assert info["complete"] and info["lost"] > 0 and info["lost_exact"]
    assert info["events"] + info["lost"] == produced


@pytest.mark.guests("armhf")
def test_a_trigger_from_before_the_start_is_only_counted(device):
    storm = device.run("sh -c 'while :; do kill -28 $$; done' >/dev/null 2>&1 & echo $!")
    try:
        options = f"-e sched:sched_process_exit --after 0.2 {SIGNALLED}"
        Flight(device, options, folder="/w/early", listen="").wait_for("wrote ")
    finally:
        device.run(f"kill {storm}")
    snapshot = document("info", min((device.work / "early").iterdir()))["snapshot"]
    assert snapshot["from_ns"] <= snapshot["cause_ns"] == snapshot["until_ns"] - SECOND // 5


@pytest.mark.guests("armhf")
def test_a_storm_is_counted_and_an_exit_writes_what_there_is(device, tmp_path):
    trigger = "--trigger 'ftrace:print if buf ~ \"mark *5?\"'"
    options = f"-e sched:sched_process_exit --before 0.5 --after 600 {trigger} {SIGNALLED}"
    flight = Flight(device, options, folder="/w/storm", listen="").on()
    device.run("workload markers 1000; i=0; while [ $((i+=1)) -le 3000 ]; do kill -28 $$; done")
    flight.wait_for("taking a snapshot")
    device.end("sonded")
    (path,) = (device.work / "storm").iterdir()
    info = document("info", path)
    assert info["complete"] and info["snapshot"]["cause"].endswith(": mark 5")
    assert info["snapshot"]["skipped_during"] == 99 + 3000
    assert any("after its cause, not 600.000 s: sonded was told to exit" in notice for notice in info["notices"])
    assert {record["event"] for record in replay(path)} == {"sched_process_exit"}


@pytest.mark.guests("armhf")
def test_the_quota_holds_and_pull_removes_only_what_it_has(device, tmp_path):
    device.run("mkdir /tmp/snapshots; echo mine >/tmp/snapshots/notes.sonde")
    flight = Flight(device, f"-e ftrace:print --quota 256K --before 600 --after 0 --holdoff 600 {ALARM}").on()
    device.run(f"echo alarm >{MARKER}")
    flight.wait_for("wrote ")
    device.run(f"echo alarm >{MARKER}; echo alarm >{MARKER}; workload noise 100; sleep 0.5; workload noise 100")
    wait_until(lambda: "since the last one: 2" in flight.ask("pull", "--list").stderr, "the count of triggers")
    flight.ask("snapshot")
    second = flight.pull(tmp_path / "early")[-1]
    assert document("info", second)["snapshot"]["skipped_before"] == 2

    device.run(f"for i in 1 2 3 4; do sleep 0.5; workload noise 100; done; sleep 0.5; echo last >{MARKER}")
    complaints = flight.ask("snapshot").stderr
    assert "symbols are left out" in complaints and "more would not fit the quota" in complaints
    sizes = device.run("stat -c %s /tmp/snapshots/snapshot-*.sonde").split()
    assert len(sizes) == 1 and 100_000 < int(sizes[0]) <= 256 * 1024

    name = flight.ask("pull", "--list").stdout.split()[0]
    (tmp_path / "blocked" / name).mkdir(parents=True)
    flight.ask("pull", "--dir", tmp_path / "blocked", "--remove", status=1)
    (path,) = flight.pull(tmp_path)
    assert document("info", path)["complete"] and markers(path)[-1][1] == ["last"]
    assert flight.pull(tmp_path, "--remove") == []
    assert flight.ask("pull", "--list").stdout == ""
    assert "snapshot-00000004-" in flight.ask("snapshot").stderr
    assert device.run("cat /tmp/snapshots/notes.sonde") == "mine\n"


@pytest.mark.guests("armhf")
def test_neither_a_live_recording_nor_a_bad_disk_stops_it(device, path, tmp_path):
    device.run("mkdir -p /tmp/small; mount -t tmpfs -o size=64k,ro small /tmp/small")
    flight = Flight(device, "-e ftrace:print --before 600 --after 0", folder="/tmp/small/snapshots").on()
    assert "Read-only file system" in flight.ask("snapshot", status=1).stderr
    device.run("mount -o remount,rw /tmp/small")
    assert "No space left" in flight.ask("snapshot", status=1).stderr
    assert device.run("ls /tmp/small/snapshots; mount -o remount,size=16m /tmp/small") == ""
    flight.ask("snapshot")

    with device.recording(tmp_path / "live.sonde", "-e", "ftrace:print"):
        device.run("workload markers 3")
        assert len(flight.pull(tmp_path / "pulled")) == 1
    assert document("info", tmp_path / "live.sonde")["events"] == 3
    device.run("workload markers 2 100")
    flight.ask("snapshot", "-o", path)
    assert [int(words[1]) for _, words in markers(path)] == [0, 1, 2, 100, 101]
    device.run("umount /tmp/small")


@pytest.mark.guests("armhf")
def test_it_waits_for_tracefs_and_the_next_daemon_clears_up_after_a_kill(device):
    def state():
        return device.tracing_state() + device.run(f"cat {TRACEFS}/events/ftrace/print/trigger")

    # The first use of the top-level buffer gives it its size.
    Flight(device, "-e ftrace:print").on()
    device.end("sonded")
    clean = state()
    device.run(f"mount -o remount,bind,ro {TRACEFS}")
    try:
        flight = Flight(device, f"--after 600 --kprobe vfs_rename --trigger sonde:vfs_rename {ALARM}")
        flight.wait_for(f"will try again: {TRACEFS} is read-only")
        assert "is read-only" in flight.ask("snapshot", status=1).stderr
    finally:
        device.run(f"mount -o remount,bind,rw {TRACEFS}")
    flight.on()
    device.run("touch /tmp/a; mv /tmp/a /tmp/b")
    flight.wait_for("taking a snapshot for sonde:vfs_rename")
    device.run("until ls /tmp/snapshots/*.part; do sleep 0.1; done; killall -9 sonded")
    device.end("sonded")
    assert "sonde-triggers" in state() and "stacktrace:" in state()

    Flight(device, "--trigger 'ftrace:print if bug ~ 1'").wait_for("refuses the filter 'bug ~ 1'")
    device.end("sonded")
    assert state() == clean
    Flight(device, "").on()
    assert device.run("ls /tmp/snapshots") == ""


@pytest.mark.guests("armhf")
@pytest.mark.long
def test_a_written_snapshot_survives_a_power_cut(guest_name, tmp_path):
    subprocess.run([PROJECT / "tests/guest/prepare-disk", guest_name, tmp_path], check=True)
    disk = f"-drive file={tmp_path}/disk,format=raw,if=none,id=disk -device virtio-blk-device,drive=disk"

    def boot(name):
        work = tmp_path / name
        work.mkdir()
        subprocess.run(["cp", "-r", tmp_path / "disk-modules", work], check=True)
        guest = Guest(guest_name, work, QEMU_ARGS=disk)
        guests.append(guest)
        # With commit=600, nothing reaches the disk in time unless it is synced.
        guest.run(
            """cd /w/disk-modules; for module in $(cat order); do insmod $module || :; done
            mkdir /tmp/disk; mount -t ext4 -o commit=600 /dev/vda /tmp/disk"""
        )
        return guest, Flight(guest, "-e ftrace:print --before 600 --after 0", folder="/tmp/disk/a/b").on()

    guests = []
    try:
        guest, flight = boot("first")
        guest.run("workload markers 1000")
        flight.ask("snapshot")
        guest.run("echo unsynced >/tmp/disk/control")
        guest.close()
        guest, flight = boot("second")
        assert guest.run("ls /tmp/disk").split() == ["a", "lost+found"]
        (path,) = flight.pull(tmp_path / "pulled")
    finally:
        for guest in guests:
            guest.close()
    assert document("info", path)["complete"] and len(markers(path)) == 1000


@pytest.mark.guests("armhf")
@pytest.mark.parametrize("kernel", ["", "old_kernel 397 112 28 11 --"])
def test_a_snapshot_shows_a_loss_that_no_sample_follows(device, path, kernel):
    pid = device.start("workload spin 150")
    options = f"--listen 0.0.0.0:7447 --insecure --stacks --pid {pid} --buffer 64K --after 0"
    device.start(f"{kernel} sonded --flight --snapshot-dir /tmp/snapshots {options}", ready="recorder is on")
    device.run(f"sleep 1; killall -STOP sonded; sleep 2; kill -KILL {pid}; sleep 0.2; killall -CONT sonded")
    sonde("snapshot", device.target, "--insecure", "-o", path)
    records = replay(path)
    last_sample = max(record["time_ns"] for record in records if record["kind"] == "sample")
    (gap,) = [r for r in records if r["kind"] == "loss" and r["time_ns"] > last_sample + SECOND]
    assert gap["fields"]["since_ns"] <= last_sample and gap["fields"]["cause"] == "ring_full"
    assert (gap["fields"]["count"] is None) == bool(kernel)
