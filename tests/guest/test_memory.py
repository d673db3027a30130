"""A recording keeps to the memory that is free, and gives way before an application does."""

import re
from contextlib import closing

import pytest
from harness import TRACEFS, Guest
from runner import document, sonde, wait_until

pytestmark = pytest.mark.guests("armhf")
FIGURE = r"[\d.]+ (?:[KM]i)?B"


def kib(guest, name):
    return int(re.search(rf"^{name}: +(\d+) kB", guest.run("cat /proc/meminfo"), re.M)[1])


def oom_kills(guest):
    return re.findall(r"Killed process \d+ \((\w+)\)", guest.run("dmesg"))


@pytest.fixture(scope="module")
def small(guest_name, tmp_path_factory):
    with closing(Guest(guest_name, tmp_path_factory.mktemp("small"), QEMU_ARGS="-m 64")) as guest:
        yield guest


@pytest.fixture(scope="module")
def medium_booted(guest_name, tmp_path_factory):
    with closing(Guest(guest_name, tmp_path_factory.mktemp("medium"), QEMU_ARGS="-m 256")) as guest:
        # With the boost, a nearly full guest loses its application now and then even if sonded never runs.
        guest.run("echo 0 > /proc/sys/vm/watermark_boost_factor")
        yield guest


@pytest.fixture
def medium(medium_booted):
    yield medium_booted
    medium_booted.end("sonded", "strain")
    medium_booted.run("sonded --clean-up; dmesg -c >/dev/null")


def test_a_64_mb_device_is_recorded_in_the_top_level_buffer(small, path):
    small.serve()
    for _ in range(3):
        with small.recording(path, "--preset", "sched") as capture:
            assert small.run(f"ls {TRACEFS}/instances; held_up 300") == ""
        schedule = document("sched", path, *small.sysroots)
        assert schedule["worst"][0]["comm"] == "victim" and schedule["worst"][0]["delay_ns"] > 290e6
        assert document("info", path)["samples"] > 0 and "running out of memory" not in capture.messages()
        assert re.search(f"instance would take {FIGURE} of the {FIGURE} .* is borrowed", capture.messages())
    small.end("sonded")
    assert oom_kills(small) == []
    assert int(small.run(f"cat {TRACEFS}/buffer_size_kb").split()[0]) < 16  # Not the 1408 of a first use.


def test_what_a_64_mb_device_cannot_bear_is_refused_with_the_figures(small):
    refusal = small.run("sonded -o /tmp/a --memory 1G --buffer 8M", status=1)
    assert re.search(f"needs {FIGURE}, {FIGURE} of it in the kernel, .* has {FIGURE}", refusal)
    assert re.search(r"in RAM, so --max-size is \d\.\d MiB", refusal)
    small.run(f"echo 1 > {TRACEFS}/events/irq/softirq_raise/enable")
    refusal = small.run(f"sonded -o /tmp/a || echo > {TRACEFS}/set_event")
    assert re.search(f"instance would take {FIGURE} .* another tracer .* --take-over", refusal)
    small.run(f"cd {TRACEFS}; echo precious > trace_marker; echo 0 > tracing_on")
    assert "a trace that was stopped" in small.run("sonded -o /tmp/a", status=1)
    assert "precious" in small.run(f"cd {TRACEFS}; cat trace; echo 1 > tracing_on")
    small.start("sonded --flight --snapshot-dir /tmp/s --trigger oom", ready="triggers takes an ftrace instance of")
    assert re.search(r"in RAM, so --quota is \d\.\d MiB", small.run("cat /tmp/log*"))
    small.end("sonded")
    assert oom_kills(small) == []


@pytest.mark.parametrize("left_kib", [5_000, 17_700])
def test_an_application_that_holds_nearly_all_lives(medium, left_kib):
    pid = medium.start(f"strain memory {kib(medium, 'MemAvailable') - left_kib}")
    for what in "-e ftrace:print", "--preset sched":
        said = medium.run(f"sonded -o /w/a.sonde {what} --duration 1 || :")
        assert re.search(f"the device has {FIGURE}", said)  # Shrunk or refused.
    medium.run(f"kill -0 {pid}")
    assert oom_kills(medium) == []


# Alone, the application would fit with a few megabytes to spare. The rings are larger than that.
def start_growing(guest, available_kib, pace=""):
    return guest.start(f"strain memory {available_kib - 12_000} {pace}")


def test_a_recording_ends_when_an_application_needs_its_memory(medium, path):
    medium.serve("--memory 64M")
    available = kib(medium, "MemAvailable")
    with medium.recording(path, "-e", "sched", "--buffer", "12M") as capture:
        medium.start(f"strain memory {available - 60_000}")
        start_growing(medium, 60_000, pace=6_000)
        capture.wait()
    assert oom_kills(medium) == [] and len(medium.run("pidof strain").split()) == 2
    info = document("info", path)
    assert info["complete"] and any("running out of memory" in notice for notice in info["notices"])


def test_the_flight_recorder_gives_way_and_comes_back(medium, path):
    available = kib(medium, "MemAvailable")
    options = "--listen 0.0.0.0:7447 --insecure --memory 64M --buffer 12M -e sched --after 0 --trigger oom:mark_victim"
    medium.start(f"sonded --flight --snapshot-dir /w/snapshots {options}", ready="recorder is on")
    medium.start(f"strain memory {available - 60_000}")
    start_growing(medium, 60_000, pace=6_000)
    assert oom_kills(medium) == []
    assert "cannot record" in sonde("snapshot", medium.target, "--insecure", "-o", path, status=1).stderr
    (last_words,) = (medium.work / "snapshots").glob("*.sonde")
    assert "running out of memory" in document("info", last_words)["snapshot"]["cause"]
    medium.end("strain")
    wait_until(lambda: medium.run("cat /tmp/log*").count("recorder is on") == 2, "the flight recorder")


def test_a_flight_recorder_that_started_small_grows(medium):
    medium.start(f"strain memory {kib(medium, 'MemAvailable') - 30_000}")
    log = medium.work / "small.log"
    log.touch()
    medium.run("sonded --flight --snapshot-dir /w/none -e ftrace:print >/w/small.log 2>&1 &")
    wait_until(lambda: "recorder is on" in log.read_text(), "the flight recorder")
    medium.end("strain")
    wait_until(lambda: log.read_text().count("recorder is on") == 2, "a larger one")
    assert "the recording keeps to" in log.read_text().split("starts anew")[0]


def test_the_oom_killer_takes_the_recorder_and_not_its_command(medium):
    medium.run(
        "sonded -o /w/a.sonde -e sched -- sh -c 'cat /proc/$PPID/oom_score_adj /proc/$$/oom_score_adj >/tmp/adj'"
    )
    assert medium.run("cat /tmp/adj").split() == ["1000", "0"]
    pid = medium.start("strain memory 100000")
    medium.start("sonded -o /w/a.sonde -e ftrace:print --buffer 8M", ready="recording")
    medium.run("echo f > /proc/sysrq-trigger; while pidof sonded; do sleep 0.1; done")
    assert oom_kills(medium) == ["sonded"]
    assert int(medium.run(f"kill -0 {pid}; cat {TRACEFS}/buffer_size_kb")) < 16


@pytest.mark.parametrize(
    "what", [["-e", "ftrace:print"], ["--sample", 99], ["--tracer", "function_graph", "--function", "vfs_read"]]
)
def test_there_is_no_instance_that_is_not_read(guest, path, what):
    with guest.recording(path, *what):
        tracers = guest.run(f"cat {TRACEFS}/instances/*/current_tracer 2>/dev/null || :")
    assert tracers in ("", "function_graph\n")  # From Linux 6.11 an instance runs it.
