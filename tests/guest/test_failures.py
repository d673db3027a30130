"""Each failure names its cause and remedy, and harms nothing."""

import re
import struct

import pytest
from harness import TRACEFS, document, sonde, wait_until

pytestmark = pytest.mark.guests("armhf")


@pytest.mark.parametrize(
    "arguments, expected",
    [
        (["-e", "sched:sched_swtich"], "did you mean sched:sched_switch"),
        (["-e", "shed"], "did you mean sched"),
        (["-e", "sched_switch", "-f", "colour == 1"], "Field not found"),
        (["--pid", 99999], "no process 99999"),
        (["--tracer", "magic"], "choose from"),
        (["--tracer", "function", "--function", "no_such_function"], "available_filter_functions"),
        (["--kprobe", "no_such_function"], "/proc/kallsyms"),
        (["--buffer", "512M"], "larger --memory"),
        (["--max-size", "1K"], "give --max-size more than"),
    ],
)
def test_a_refused_request_keeps_the_old_file_and_the_device(guest, path, arguments, expected):
    guest.run(f"echo 64 > {TRACEFS}/buffer_size_kb")
    state = guest.tracing_state()
    path.write_text("precious")
    assert expected in guest.record(path, *arguments, status=1)
    assert [file.read_text() for file in path.parent.iterdir()] == ["precious"]
    assert guest.tracing_state() == state


def test_a_recording_that_breaks_off_does_not_replace_the_old_file(guest, path):
    path.write_text("precious")
    with guest.recording(path, "-e", "sched", "--retry", 0) as capture:
        guest.run("killall -9 sonded")
        capture.wait(status=1)
    assert path.read_text() == "precious"
    assert f"is in {path}.part" in capture.messages()
    assert document("info", f"{path}.part")["complete"] is False
    guest.serve()


def test_a_second_recorder_is_told_who_has_the_device(guest, path, tmp_path):
    with guest.recording(path, "-e", "sched:sched_switch"):
        assert "is being recorded from 10.0.2.2" in guest.record(tmp_path / "second", status=1)
        assert "another sonded is recording" in guest.run("sonded --output /tmp/third", status=1)
    assert document("info", path)["complete"]


def test_missing_tracefs_reaches_the_host(guest, path):
    guest.run(f"umount {TRACEFS}")
    try:
        message = guest.record(path, status=1)
    finally:
        guest.run(f"mount -t tracefs nodev {TRACEFS}")
    assert f"no tracefs at {TRACEFS}; mount it with: mount -t tracefs nodev {TRACEFS}" in message


def test_an_ordinary_user_is_told_to_be_root(bare_guest):
    message = bare_guest.run("workload as-nobody /opt/bin/sonded --output /tmp/denied", status=1)
    assert f"no permission to use {TRACEFS}; run sonded as root" in message
    assert "denied" not in bare_guest.run("ls /tmp")


def frame_ends(data):
    """(type, end) of each frame, by docs/format.md."""
    offset = 12
    while offset < len(data):
        kind, _, size = struct.unpack_from("<HHI", data, offset + 4)
        offset += 28 + size
        yield kind, offset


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
        guest.run("taskset 1 workload markers 20000")
    data = path.read_bytes()
    block, stream_kind_at, count_at = 6, 28 + 9, 28 + 32
    blocks, start, markers = [], 12, 0
    for kind, end in frame_ends(data):
        if kind == block and data[start + stream_kind_at] == 1:
            markers += struct.unpack_from("<I", data, start + count_at)[0]
            blocks.append((end, markers))
        start = end
    assert markers == 20000 and len(blocks) > 4
    (_, before), (edge, through) = blocks[2:4]
    cut = tmp_path / "cut.sonde"
    for size, count in (5, 0), (12, 0), (30, 0), (5000, 0), (edge - 100, before), (edge, through), (edge + 9, through):
        cut.write_bytes(data[:size])
        assert replay_cut(cut) == list(range(count))
