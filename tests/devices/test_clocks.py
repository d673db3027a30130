"""Measuring a device's clock, and putting recordings on one axis."""

import subprocess
import time

import pytest
from inputs import KEPT
from proxy import Proxy
from runner import SONDE, replay, sonde, wait_until
from simulation import content, info
from sonde_file import EVENTS, ROUND_TRIP, Made, placed_frames

SOURCE = KEPT / "armhf.sonde"
SECOND = 10**9


def trips(path):
    return [frame for _, frame in placed_frames(path.read_bytes()) if frame.kind == ROUND_TRIP] if path.exists() else []


class KnownClock:
    """A simulated device's, which now stands a little before the events that it will send."""

    def __init__(self, drift_ppm):
        self.host_ns = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
        self.own_ns = info(SOURCE)["first_time_ns"] - SECOND // 10
        self.drift_ppm = drift_ppm
        self.option = "--clock", f"{self.host_ns},{self.own_ns},{drift_ppm}"

    def on_host(self, own_ns):
        return self.host_ns + (own_ns - self.own_ns) * 10**6 // (10**6 + self.drift_ppm)

    def check(self, path):
        found = info(path)
        clock = found["host_clock"]
        assert found["complete"] and found["irregular"] == {} and clock["steady"]
        error = found["first_time_ns"] + clock["offset_ns"] - self.on_host(found["first_time_ns"])
        assert abs(error) <= clock["bound_ns"]
        assert clock["round_trips"] == len(trips(path)) > 0 and all(trip.sequence == 0 for trip in trips(path))


def test_two_hosts_processes_put_their_devices_on_one_true_axis(bench, path):
    clocks = {"fast": KnownClock(450), "slow": KnownClock(-450)}
    paths = [path.with_name(name) for name in clocks]
    for each in paths:
        device = bench.device("--name", each.name, *clocks[each.name].option)
        bench.record(device.address(), "-o", each).wait()
        clocks[each.name].check(each)
    assert "to the host's clock, within" in sonde("info", paths[0]).stdout
    lines = replay(*paths)
    assert len(lines) == 2 * len(replay(SOURCE))
    assert [line["time_ns"] for line in lines] == sorted(line["time_ns"] for line in lines)
    # One zero of the axis must fit every line's true time, within that line's bound.
    zeros = [(clocks[x["device"]].on_host(x["device_time_ns"]) - x["time_ns"], x["bound_ns"]) for x in lines]
    assert max(zero - bound for zero, bound in zeros) <= min(zero + bound for zero, bound in zeros)
    for each in paths:
        stated = info(each)["host_clock"]["bound_ns"]
        assert all(x["bound_ns"] <= stated for x in lines if x["device"] == each.name and x["kind"] != "loss")


def test_measurements_go_on_over_a_new_link_and_in_a_new_process(bench, path):
    clock = KnownClock(100)
    with Proxy(bench.device("--hold", *clock.option).address()) as proxy:
        host = bench.record(proxy.address, "-o", path)
        wait_until(lambda: len(trips(path)) >= 4 and content(path) == content(SOURCE)[:-1], "the frames")
        count = len(trips(path))
        proxy.cut()
        wait_until(lambda: len(trips(path)) >= count + 4, "the new link's trips")
        host.kill()
        before = trips(path)
        host = bench.record(proxy.address, "--resume", path)
        wait_until(lambda: len(trips(path)) >= len(before) + 4, "the new process's trips")
        host.interrupt()
    assert trips(path)[: len(before)] == before and content(path) == content(SOURCE)
    clock.check(path)


def made_device(tmp_path, name, host, ahead_ns, wall_offset_ns=0, markers=(10,)):
    """Its clock is that far ahead of the host's, and it writes a marker at those seconds of the host."""
    made = Made(name.encode(), wall_offset_ns - ahead_ns)
    made.process(7, b"app", 9 * SECOND + ahead_ns)
    for at in markers:
        made.marker(at * SECOND + ahead_ns, f"{name} at {at}".encode())
    times = [(at * SECOND - 1000, at * SECOND + ahead_ns, at * SECOND + 1000) for at in (10, 12)]
    made.trips(host.encode(), times if host else [], wall_offset_ns)
    return made.save(tmp_path / f"{name}.sonde")


def test_replay_labels_each_line_and_states_the_bounds(tmp_path):
    paths = made_device(tmp_path, "one", "h", 500 * SECOND, 0, (10, 12)), made_device(
        tmp_path, "other", "h", 0, 0, (11,)
    )
    assert [line.split() for line in sonde("replay", *paths).stdout.splitlines()] == [
        "# one within 0.000502 s of the host's clock".split(),
        "# other within 0.000502 s of the host's clock".split(),
        "# Two devices' lines are in their true order if more than 0.001003 s apart.".split(),
        "one app-7 [000] 1.000000: print: 0: one at 10".split(),
        "other app-7 [000] 2.000000: print: 0: other at 11".split(),
        "one app-7 [000] 3.000000: print: 0: one at 12".split(),
    ]
    assert [(x["device"], x["time_ns"], x["device_time_ns"], x["bound_ns"]) for x in replay(*paths, "--from", 2)] == [
        ("other", 2 * SECOND, 11 * SECOND, 501_000),
        ("one", 3 * SECOND, 512 * SECOND, 1000),
    ]
    assert "device" not in replay(paths[0])[0]
    assert info(paths[0])["host_clock"]["offset_ns"] == -500 * SECOND


@pytest.mark.parametrize("host, why", [("another", "of another host"), ("", "its clock was not measured")])
def test_a_recording_that_cannot_be_lined_up_goes_by_wall_time_without_a_bound(tmp_path, host, why):
    stray = made_device(tmp_path, "stray", host, 77 * SECOND, 1005 * SECOND)
    paths = stray, *(made_device(tmp_path, name, "h", 0, 1000 * SECOND) for name in "ab")
    found = [(line["device"], line["time_ns"], line["bound_ns"]) for line in replay(*paths)]
    assert found == [("a", SECOND, 1000), ("b", SECOND, 1000), ("stray", 6 * SECOND, None)]
    result = sonde("replay", *paths)
    assert "true order" not in result.stdout
    assert all(text.count("NO BOUND") == 1 and why in text for text in (result.stdout, result.stderr))


def test_a_clock_that_jumps_gets_a_bound_that_covers_the_jump(tmp_path):
    made = Made()
    made.marker(11 * SECOND, b"before or after a minute asleep")
    made.trips(b"h", [(10 * SECOND, 10 * SECOND, 10 * SECOND), (72 * SECOND, 12 * SECOND, 72 * SECOND)])
    made.trips(b"h", [(5, 5, 5), (90 * SECOND, 20 * SECOND, 80 * SECOND)])
    found = info(made.save(tmp_path / "a.sonde"))
    assert not found["host_clock"]["steady"] and found["host_clock"]["bound_ns"] == 62 * SECOND
    assert found["irregular"] == {"unusable measurements of the clock": 2}
    assert "its clock jumped" in sonde("replay", *[tmp_path / "a.sonde"] * 2).stderr


def test_losses_move_with_their_device_and_no_text_passes_for_another_devices(tmp_path):
    made = Made(b"\x1b[2J\xff", 3 * SECOND)
    made.marker(0, b"first\nb      forged")
    made.loss(EVENTS, 0, SECOND, 2 * SECOND, 4)
    paths = made.save(tmp_path / "a.sonde"), made_device(tmp_path, "b", "", 0, -8 * SECOND)
    (loss,) = (line for line in replay(*paths) if line["kind"] == "loss")
    assert (loss["device"], loss["fields"]["since_ns"], loss["time_ns"]) == ("\x1b[2J\ufffd", 3 * SECOND, 4 * SECOND)
    labels = [line.split()[0] for line in sonde("replay", *paths).stdout.splitlines()]
    assert labels == ["#", "#", "b", *[r"\x1b[2J\xff"] * 3]


def test_what_has_no_place_on_an_axis_is_refused_with_the_remedy():
    timeless = KEPT.parents[1] / "fuzz/cases/perf_data/memory-little"
    assert "'perf record -k mono'" in sonde("replay", SOURCE, timeless, status=1).stderr
    piped = subprocess.run([SONDE, "replay", SOURCE, "-"], input=SOURCE.read_bytes(), capture_output=True)
    assert piped.returncode == 1 and b"save it to a file" in piped.stderr
