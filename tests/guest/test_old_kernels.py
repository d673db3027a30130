"""Linux 3.x and 4.x, which Debian no longer offers. programs/old_kernel.cpp takes from a real kernel what they lack."""

import pytest
from harness import TRACEFS
from runner import document, replay, sonde, wait_until

pytestmark = pytest.mark.guests("armhf")

BEFORE_5_0 = "/buffer_percent _notrace_pid"
INSTANCE_OPTIONS = "/sonde/options/overwrite /sonde-triggers/options/overwrite"
BEFORE_4_4 = f"{BEFORE_5_0} /set_event_pid /event-fork /function-fork {INSTANCE_OPTIONS}"
# ARM's count of system calls, the bytes and flag bits of perf_event_attr, the software events, and the missing files.
KERNELS = {
    "3.4": f"378 80 21 9 {BEFORE_4_4} /instances /instances/sonde /instances/sonde-triggers",
    "3.18": f"387 96 25 10 {BEFORE_4_4}",
    "4.9": f"397 112 28 11 {BEFORE_5_0}",
}
LINES = {
    "3.4": [
        "no ftrace instances",
        "scheduler's clock",
        "call chains",
        "no MMAP2",
        "an exec",
        "buffer_percent",
    ],
    "3.18": ["no ftrace instances", "scheduler's clock", "buffer_percent"],
    "4.9": ["buffer_percent"],
}


def sonded(version):
    return f"old_kernel {KERNELS[version]} -- sonded"


def serve(guest, version):
    guest.trust = ["--key", guest.key()]  # Before Linux 3.17, TLS has no getrandom.
    guest.start(f"{sonded(version)} --listen 0.0.0.0:7447 --key /w/guest.key", ready="listening")


def state_of(guest):
    return guest.tracing_state() + guest.run(f"cat {TRACEFS}/events/sched/*/filter")


@pytest.fixture
def state(bare_guest):
    bare_guest.run(f"echo 96 > {TRACEFS}/buffer_size_kb")
    return state_of(bare_guest)


@pytest.mark.parametrize("version", ["3.4", *(pytest.param(name, marks=pytest.mark.long) for name in ("3.18", "4.9"))])
def test_events_samples_and_maps_are_on_one_clock_and_each_lack_has_one_line(bare_guest, state, version, path):
    guest = bare_guest
    serve(guest, version)
    events = ["-e", "sched_process_exec", "-e", "sched_process_exit", "-f", 'comm == "workload"', "-e", "ftrace:print"]
    with guest.recording(path, *events, "--sample", 499) as capture:
        guest.run("workload spin 2 || :; /opt/bin/replacement markers 100")
    info = document("info", path)
    assert info["complete"] and info["lost"] == 0 and info["clock"] == ("mono" if version == "4.9" else "perf")
    lines = [notice for notice in info["notices"] if notice.startswith("this kernel")]
    assert len(lines) == len(LINES[version]) and all(line in capture.messages() for line in lines)
    assert all(words in line for words, line in zip(LINES[version], lines))

    records = replay(path, *guest.sysroots)
    start, end = [record["time_ns"] for record in records if record["kind"] == "event" and record["comm"] == "workload"]
    spinning = [record["time_ns"] for record in records if record.get("symbol") == "spin_in_program"]
    assert len(spinning) > 20 and start < min(spinning) and max(spinning) < end
    assert sum(record.get("event") == "print" for record in records) == 100
    (program,) = [map for map in document("maps", path) if map["path"] == "/opt/bin/workload"]
    assert program["build_id"] and (program["inode"] is None) == (version == "3.4")
    assert state_of(guest) == state


@pytest.mark.long
def test_the_daemon_keeps_to_the_schedulers_clock_while_the_monotonic_one_races(bare_guest, path):
    """It ends a recording by its own reading of the clock, while samples bear the kernel's."""
    serve(bare_guest, "3.18")
    bare_guest.run("adjtimex -q -t 11000")  # A tenth faster, so that ten seconds would pass in 9.1.
    try:
        bare_guest.record(path, "--sample", 99, "--duration", 10)
    finally:
        bare_guest.run("adjtimex -q -t 10000")
    times = [record["time_ns"] for record in replay(path) if record["kind"] == "sample"]
    assert max(times) - min(times) > 9.5e9


def test_without_instances_another_tracer_is_left_alone_and_a_crash_is_cleared(bare_guest, state, path):
    guest = bare_guest
    serve(guest, "3.4")
    guest.run(f"cd {TRACEFS}/events/sched/sched_switch; echo 'prev_pid == 12345' > filter; echo 1 > enable")
    try:
        theirs = state_of(guest)
        request = ["-e", "sched:sched_switch", "--kprobe", "vfs_read"]
        assert "--take-over" in guest.record(path, *request, status=1)
        assert state_of(guest) == theirs
        with guest.recording(path, *request, "--take-over"):
            guest.run("workload pingpong 100")
        assert len(replay(path, "-e", "sched_switch")) > 100 and len(replay(path, "-e", "sonde:vfs_read")) > 200
        assert state_of(guest) == theirs

        with guest.recording(path, *request, "--take-over", "--retry", 0) as capture:
            guest.run("killall -9 sonded; while pidof sonded; do sleep 0.1; done")
            capture.wait(status=1)
        assert guest.run(f"cat {TRACEFS}/tracing_on") == "0\n"
        guest.run(f"{sonded('3.4')} --clean-up")
        assert state_of(guest) == theirs
    finally:
        guest.run(f"cd {TRACEFS}/events/sched/sched_switch; echo 0 > enable; echo 0 > filter")


@pytest.mark.parametrize(
    "version, option, refusal",
    [("3.4", "--stacks", "refuses to sample with user stacks"), ("3.18", "--off-cpu", "Linux 4.3")],
)
def test_what_cannot_degrade_is_refused(bare_guest, state, version, option, refusal):
    assert refusal in bare_guest.run(f"{sonded(version)} --output /tmp/refused.sonde {option} --duration 1", status=1)
    assert state_of(bare_guest) == state


@pytest.mark.long
def test_a_command_is_recorded_with_its_stacks_where_events_cannot_follow_it(bare_guest):
    command = "--output /w/old.sonde -e sched:sched_switch --stacks -- workload spin 1"
    assert "those of all processes are recorded" in bare_guest.run(f"{sonded('3.18')} {command}")
    stacks = sonde("report", bare_guest.work / "old.sonde", "--folded", *bare_guest.sysroots).stdout
    assert ";main;spin_in_program " in stacks


@pytest.mark.long
def test_the_flight_recorder_takes_snapshots_but_no_event_is_a_trigger(bare_guest, tmp_path):
    guest = bare_guest
    flight = f"{sonded('3.18')} --flight --snapshot-dir /tmp/old -e sched:sched_switch --listen 0.0.0.0:7447 --insecure"
    guest.start(f"{flight} --trigger signal:signal_generate", ready="no ftrace instance in which to watch")
    guest.end("sonded")
    guest.start(flight, ready="flight recorder is on")
    guest.run("workload pingpong 100")
    sonde("snapshot", guest.target, "--insecure")
    wait_until(lambda: ".sonde\n" in guest.run("ls /tmp/old"), "the snapshot")
    (snapshot,) = sonde("pull", guest.target, "--insecure", "--dir", tmp_path).stdout.split()
    info = document("info", snapshot)
    assert info["clock"] == "perf" and info["events"] > 100
    assert any("scheduler's clock" in notice for notice in info["notices"])


def test_the_check_names_what_is_lacking(bare_guest):
    report = bare_guest.run(f"{sonded('3.4')} --check")
    for subject in ("ftrace instances", "buffer_percent", "MMAP2 and exec records", "a choice of perf's clock"):
        assert f"NO   {subject}\n" in report
    assert "yes  perf events\n" in report and report.endswith("This device can record.\n")
    assert "NO   ftrace instances\n" in bare_guest.run(f"{sonded('3.18')} --check")
    assert "yes  ftrace instances\n" in bare_guest.run(f"{sonded('4.9')} --check")


def test_debugfs_does_in_place_of_tracefs(bare_guest):
    undo = f"umount /sys/kernel/debug/tracing /sys/kernel/debug; mount -t tracefs tracefs {TRACEFS}"
    bare_guest.run(
        f"""trap '{undo}' EXIT; umount {TRACEFS}; mount -t debugfs debugfs /sys/kernel/debug
        sonded --output /w/debugfs.sonde -e sched:sched_switch -- workload pingpong 50"""
    )
    assert document("info", bare_guest.work / "debugfs.sonde")["events"] > 50
