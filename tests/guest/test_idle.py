"""The daemon sleeps when it can. Each test waits for the start of a recording to be over, however long that takes."""

from statistics import median

import pytest
from harness import TRACEFS
from runner import document, sonde, wait_until
from wake_ups import AS_ON_4_9, WAIT_FOR_SYMBOLS, wake_ups_a_second, wake_ups_under_timer

pytestmark = pytest.mark.guests("armhf")
MARK = f"echo tick >{TRACEFS}/trace_marker"


def usual_wake_ups(guest, seconds, meanwhile=""):
    """The median passes over one disturbed measurement, and no more."""
    guest.run(WAIT_FOR_SYMBOLS)
    return median(wake_ups_a_second(guest, seconds, meanwhile) for _ in range(3))


@pytest.mark.parametrize("keyed", [False, True])
def test_it_wakes_little_while_recording_and_never_otherwise(bare_guest, path, tmp_path, keyed):
    bare_guest.serve(keyed=keyed)
    assert usual_wake_ups(bare_guest, 3) == 0
    with bare_guest.recording(path, "-e", "sched", "-e", "irq", "-e", "ftrace:print", "--sample", 99, "--live") as live:
        wait_until(live.stdout.read_text, "the first events, which follow the symbols")
        assert 0 < usual_wake_ups(bare_guest, 4, MARK) <= 5
        bare_guest.run(f"echo the last word >{TRACEFS}/trace_marker")
        wait_until(lambda: "the last word" in live.stdout.read_text(), "the marker")
    assert document("info", path)["complete"]
    sonde("keygen", tmp_path / "stranger.key")
    sonde("list", bare_guest.target, "--key", tmp_path / "stranger.key", status=1)
    assert usual_wake_ups(bare_guest, 3) == 0


@pytest.mark.parametrize(
    "options, ready",
    [("--flight --snapshot-dir /tmp/idle", "flight recorder is on"), ("-o /tmp/idle.sonde", "recording")],
)
def test_a_recording_on_the_device_is_as_quiet(bare_guest, options, ready):
    bare_guest.start(f"sonded {options} -e sched -e ftrace:print", ready=ready)
    assert 0 < usual_wake_ups(bare_guest, 4, MARK) <= 5
    bare_guest.end("sonded")
    bare_guest.run("rm -rf /tmp/idle /tmp/idle.sonde")


def test_without_buffer_percent_a_timer_wakes_it_little_and_a_burst_is_whole(bare_guest, path):
    """Reading every 10 ms would make 100 to 200. The benchmark holds the figure itself."""
    assert 0 < wake_ups_under_timer(bare_guest, AS_ON_4_9, 3, path) < 30
