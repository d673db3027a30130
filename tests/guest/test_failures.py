"""Each failure names its cause and remedy, and harms nothing."""

import re

import pytest
from harness import TRACEFS, Capture
from runner import document, replay, sonde, wait_until
from sonde_file import placed_frames

pytestmark = pytest.mark.guests("armhf")
REFUSED = [
    (["-e", "sched:sched_swtich"], "did you mean sched:sched_switch"),
    (["-e", "shed"], "did you mean sched"),
    (["-e", "sched_switch", "-f", "colour == 1"], "Field not found"),
    (["--pid", 99999], "no process 99999"),
    (["--tracer", "magic"], "choose from"),
    (["--tracer", "function", "--function", "no_such_function"], "available_filter_functions"),
    (["--tracer", "function", "--function", "vfs_read !no_such_function"], "available_filter_functions"),
    (["--kprobe", "no_such_function"], "/proc/kallsyms"),
    (["--buffer", "512M"], "larger --memory"),
    (["--max-size", "1K"], "give --max-size more than"),
    (["--kprobe", "p:mine vfs_read", "-e", "sonde:mine", "-f", "colour == 1"], "Field not found"),
    (["-e", "ftrace:print", "-f", "buf ~ x"], "cannot filter"),
    (["--counter", "software/config=999/"], "refuses to sample"),
]


@pytest.mark.parametrize("arguments, expected", REFUSED)
def test_a_refused_request_keeps_the_old_file_and_the_device(guest, path, arguments, expected):
    guest.run(f"echo 64 > {TRACEFS}/buffer_size_kb")
    state = guest.tracing_state()
    path.write_text("precious")
    assert expected in guest.record(path, *arguments, status=1)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]
    assert guest.tracing_state() == state


def refuse_all(guest, path, *more):
    state = guest.tracing_state()
    for arguments, expected in REFUSED:
        assert expected in guest.record(path, *arguments, *more, status=1)
    assert guest.tracing_state() == state
    assert guest.run(f"cat {TRACEFS}/events/sched/sched_switch/filter") == "none\n"


def test_a_refused_request_leaves_the_flight_recorder_its_history(bare_guest, path):
    guest = bare_guest
    guest.trust = ["--insecure"]
    options = "--listen 0.0.0.0:7447 --insecure -e ftrace:print --kprobe 'p:mine do_exit' --before 900 --after 0"
    guest.start(f"sonded --flight --snapshot-dir /w/history {options}", ready="recorder is on")
    guest.run("workload markers 1000")
    refuse_all(guest, path)
    sonde("snapshot", guest.target, "--insecure", "-o", path)
    assert len(replay(path, "-e", "ftrace:print")) == 1000
    # What is sound passes the same checks.
    what = "--kprobe", "p:mine vfs_read n=$stack0", "-e", "sonde:mine", "-f", "n != 1", "--off-cpu"
    guest.record(path, *what, "--tracer", "function", "--function", "vfs_wri*", "--duration", 0.1)


def test_a_refused_take_over_leaves_an_absent_host_its_recording(guest, path, tmp_path):
    with guest.recording(path, "-e", "ftrace:print") as capture:
        guest.run("workload markers 1")
        wait_until(lambda: document("info", path)["events"] == 1, "the first marker")
        capture.process.kill()
        capture.wait(status=-9)
    wait_until(lambda: "the recording goes on" in guest.run("cat $(ls -t /tmp/log* | head -1)"), "the link's end")
    guest.run("workload markers 1000")
    refuse_all(guest, tmp_path / "other", "--take-over")
    resumed = Capture(guest.target, tmp_path / "resumed", ("--insecure", "--resume", path))
    wait_until(lambda: resumed.process.poll() is not None or document("info", path)["events"] == 1001, "the rest")
    resumed.process.terminate()
    resumed.wait()
    assert document("info", path)["events"] == 1001


def test_a_refused_take_over_leaves_another_tracer_its_buffer(guest, path):
    guest.run(f"cd {TRACEFS}; echo 1 > events/task/task_rename/enable; echo precious > trace_marker")
    guest.record(path, "--tracer", "function_graph", "--function", "no_such_function", "--take-over", status=1)
    assert "precious" in guest.run(f"cd {TRACEFS}; echo > set_event; cat trace")


def test_a_reader_of_the_top_level_buffer_is_not_left_to_take_our_events(guest, path):
    pid = int(guest.run(f"sleep 600 < {TRACEFS}/trace_pipe >/dev/null 2>&1 & echo $!; sleep 0.5"))
    refusal = guest.record(path, "-e", "ftrace:print", "--duration", 1, status=1)
    guest.run(f"kill {pid}; while [ -e /proc/{pid}/fd/0 ]; do sleep 0.05; done")
    assert f"process {pid} is reading it" in refusal


def test_a_recording_that_breaks_off_does_not_replace_the_old_file(guest, path):
    path.write_text("precious")
    with guest.recording(path, "-e", "sched", "--retry", 0) as capture:
        guest.run("killall -9 sonded")
        capture.wait(status=1)
    assert path.read_text() == "precious"
    assert f"is in {path}.part" in capture.messages()
    assert document("info", f"{path}.part")["complete"] is False
    guest.serve()


def test_a_second_daemon_is_told_that_the_device_is_taken(guest, path):
    with guest.recording(path, "-e", "sched:sched_switch"):
        assert "another sonded is recording" in guest.run("sonded --output /tmp/third", status=1)
    assert document("info", path)["complete"]


def test_root_mounts_a_missing_tracefs_and_another_user_tells_the_host_how_to(bare_guest, path):
    guest = bare_guest
    guest.run(f"umount {TRACEFS}")
    try:
        guest.run("sonded --output /w/unmounted.sonde -e sched:sched_switch -- workload pingpong 50")
        guest.trust = ["--insecure"]
        guest.start("workload as-nobody /opt/bin/sonded --listen 0.0.0.0:7447 --insecure", ready="listening")
        message = guest.record(path, status=1)
    finally:
        guest.run(f"mount -t tracefs nodev {TRACEFS}")
    assert document("info", guest.work / "unmounted.sonde")["events"] > 50
    assert f"sonded may not mount one; mount it with: mount -t tracefs nodev {TRACEFS}" in message


def test_an_ordinary_user_is_told_to_be_root(bare_guest):
    message = bare_guest.run("workload as-nobody /opt/bin/sonded --output /tmp/denied", status=1)
    assert f"no permission to use {TRACEFS}; run sonded as root" in message
    assert "denied" not in bare_guest.run("ls /tmp")


def replay_cut(path):
    result = sonde("replay", path)
    assert "the recording is cut" in result.stderr and document("info", path)["complete"] is False
    return [int(number) for number in re.findall(r"workload-\d+ .* tracing_mark_write: mark (\d+)\n", result.stdout)]


def test_a_killed_capture_leaves_a_file_that_replays(guest, path):
    with guest.recording(path, "-e", "ftrace:print") as capture:
        guest.run("workload markers 1000")
        wait_until(lambda: document("info", path)["events"] == 1000, "the markers")
        capture.process.kill()
        capture.wait(status=-9)
    assert replay_cut(path) == list(range(1000))


def test_a_cut_file_replays_every_whole_block_with_symbols(guest, path, tmp_path):
    with guest.recording(path, "-e", "ftrace:print"):
        guest.run("taskset 1 workload markers 40000")
    data = path.read_bytes()
    blocks, markers = [], 0
    for place, frame in placed_frames(data):
        if frame.events():
            markers += frame.events()
            blocks.append((place.stop, markers))
    assert markers == 40000 and len(blocks) > 4
    (_, before), (edge, through) = blocks[2:4]
    cut = tmp_path / "cut.sonde"
    for size, count in (5, 0), (12, 0), (30, 0), (5000, 0), (edge - 100, before), (edge, through), (edge + 9, through):
        cut.write_bytes(data[:size])
        assert replay_cut(cut) == list(range(count))
