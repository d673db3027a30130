"""`sonde sched` and the presets, on a real kernel."""

import re

import pytest
from harness import TRACEFS
from kernel_text import Line, parse
from runner import document, replay, sonde
from sched_count import Count, assert_same_sum, assert_same_thread

WITNESS = f"{TRACEFS}/instances/witness"


def named(schedule, comm):
    (thread,) = [thread for thread in schedule["threads"] if thread["comm"] == comm]
    return thread


def events_in(path):
    return {record["event"] for record in replay(path) if record["kind"] == "event"}


@pytest.mark.guests("armhf")
def test_a_held_up_thread_is_the_worst_and_its_times_are_the_kernels(guest, path):
    # An instance of our own keeps the kernel's text, while sonded runs as it always does.
    with guest.recording(path, "--preset", "sched"):
        guest.run(
            f"""mkdir {WITNESS}; cd {WITNESS}; trap 'cd /; rmdir {WITNESS}' EXIT
            echo mono > trace_clock; echo sched_switch sched_waking sched_wakeup_new > set_event
            held_up 600
            echo 0 > tracing_on; cat trace > /tmp/trace.txt; cp /tmp/trace.txt /w/"""
        )
    schedule = document("sched", path, "--worst", 5, *guest.sysroots)
    hog, victim = named(schedule, "hog"), named(schedule, "victim")
    worst = schedule["worst"][0]
    assert (worst["tid"], worst["priority"], worst["cause"], worst["cpu"]) == (victim["tid"], 49, "wake_up", 1)
    assert worst["delay_ns"] == victim["latency"]["max_ns"] > 590e6
    assert worst["waker"]["thread"]["comm"] == "hog" and not worst["waker"]["in_interrupt"]
    assert sum(holder["time_ns"] for holder in worst["holders"]) == worst["delay_ns"]
    holder = next(holder for holder in worst["holders"] if holder["kind"] == "thread")
    assert (holder["tid"], holder["priority"]) == (hog["tid"], 9)
    assert "main;hog_the_cpu" in ";".join(holder["stacks"][0]["frames"])
    assert "irq" in {holder["kind"] for holder in worst["holders"]}
    assert (schedule["filtered"], schedule["spans_left_out"]) == (False, 0)

    for pattern, chosen in ("hog", {"hog", "victim"}), ("h?g", {"hog", "victim"}), ("vic*", {"victim"}):
        assert {thread["comm"] for thread in document("sched", path, "--comm", pattern)["threads"]} == chosen

    text = sonde("sched", path, "--worst", 1, *guest.sysroots).stdout
    assert re.search(r"1\. victim \(\d+\), rt 50, waited .*\n.* by hog (.*\n)+.* hog .*, rt 90.*\n.* hog_the_cpu", text)

    # Each buffer reads the clock for itself, and an emulated CPU can stall between the two. Our events are exact.
    theirs = Count(parse((guest.work / "trace.txt").read_text()))
    tid = victim["tid"]
    assert victim["slices"] == len(theirs.runs[tid]) and victim["latency"]["count"] == len(theirs.latencies[tid]) > 10
    assert worst["delay_ns"] / 1000 == pytest.approx(max(theirs.latencies[tid]), rel=0.2)
    assert hog["running_ns"] / 1000 == pytest.approx(sum(theirs.runs[hog["tid"]]), rel=0.2)
    events = [record for record in replay(path, "-e", "sched") if record["kind"] == "event"]
    exact = Count([Line(e["tid"], e["cpu"], e["time_ns"] // 1000, f"{e['event']}: {e['text']}") for e in events])
    assert_same_thread(victim, exact)
    assert_same_sum(victim["sleeping_ns"], exact.sleeps[tid], 1)


@pytest.mark.guests("armhf")
def test_a_hostile_name_stays_text(guest, path):
    with guest.recording(path, "-e", "sched", "--sample", 99):
        guest.run(r"""held_up 50 "$(printf '=</script>"\033[J\377')" """)
    text = sonde("sched", path, "--comm", "victim").stdout
    assert text.isascii() and "\x1b" not in text and r'by =</script>"\x1b[J\xff (' in text
    assert "no interrupt events; record with --preset sched" in text
    raw = sonde("sched", path, "--json").stdout
    assert raw.isascii() and "\x1b" not in raw
    assert named(document("sched", path), '=</script>"\x1b[J\ufffd')["priority"] == 9


@pytest.mark.guests("armhf")
def test_a_recording_of_one_command_does_not_invent_delays_for_others(bare_guest):
    bare_guest.run(
        "sonded -o /w/one.sonde --preset sched -- sh -c 'workload pingpong 100; held_up 100; ls -R /sys/bus'"
    )
    schedule = document("sched", bare_guest.work / "one.sonde", "--worst", 1000)
    assert not named(schedule, "victim")["partly_seen"]
    assert schedule["filtered"]
    assert {"victim"} <= {delay["comm"] for delay in schedule["worst"]} <= {"sh", "workload", "hog", "victim", "ls"}


@pytest.mark.guests("armhf", "s390x")
def test_presets_add_up_and_skip_what_the_kernel_lacks(guest, path):
    with guest.recording(path, "--preset", "io,power", "-e", "sched:sched_process_exec") as capture:
        guest.run("ping -c 1 127.0.0.1")
    assert {"sched_process_exec", "sched_switch", "sched_waking", "softirq_entry", "net_dev_xmit"} <= events_in(path)
    assert document("info", path)["samples"] == 0
    notices = [line for line in capture.messages().splitlines() if "this kernel lacks" in line]
    offered = sonde("list", guest.target, "--insecure").stdout
    assert len(notices) <= 1
    for event in "mmc:mmc_request_", "clk:clk_enable", "thermal:thermal_temperature", "power:cpu_idle":
        assert (event in offered) != (event in "".join(notices))


@pytest.mark.guests("armhf")
def test_a_preset_comes_from_a_config_file(bare_guest):
    bare_guest.run("echo 'preset = profile' > /tmp/p.conf; sonded --config /tmp/p.conf -o /w/p.sonde -- held_up 100")
    path = bare_guest.work / "p.sonde"
    assert "main;hog_the_cpu" in sonde("report", path, "--folded", *bare_guest.sysroots).stdout
    assert "record with 'sonde record --preset sched'" in sonde("sched", path, status=1).stderr
