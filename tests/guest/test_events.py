"""Events from a real kernel, over TCP."""

import re
from itertools import accumulate

import pytest
from harness import TRACEFS
from kernel_text import record_both, text_of
from runner import document, replay, sonde, wait_until

# Arguments that make an event of about 1 KiB.
WIDE = " ".join([r"\1:x64"] * 120)


def test_numbered_markers_arrive_complete_and_in_order(guest, path):
    with guest.recording(path, "-e", "ftrace:print", "--buffer", "8M", "--live") as capture:
        assert guest.run("workload markers 100000") == "100000\n"
    text = sonde("replay", path).stdout
    assert re.findall(r"workload-\d+ .* tracing_mark_write: mark (\d+)\n", text) == [str(i) for i in range(100_000)]
    assert capture.stdout.read_text() == text
    info = document("info", path)
    machine = guest.machine
    expected = {"arch": machine.arch, "word_size": machine.word_size, "byte_order": machine.byte_order}
    expected |= {"page_size": 4096, "cpus": 2, "events": 100_000, "lost": 0, "lost_exact": True, "complete": True}
    assert {key: info[key] for key in expected} == expected


def test_sched_switch_equals_the_kernels_text(guest, path):
    pairs = record_both(guest, path, "workload pingpong 500", "-e", "sched:sched_switch")
    assert len(pairs) > 500
    for line, event in pairs:
        assert event["text"] == text_of(line, event)
        assert (event["time_ns"] + 500) // 1000 == line.time_us
        theirs = dict(re.findall(r"(\w+)=(.*?)(?= \w+=| ==>|$)", line.text))
        for name in ("prev_comm", "prev_pid", "prev_prio", "next_comm", "next_pid", "next_prio"):
            assert str(event["fields"][name]) == theirs[name]


def test_a_string_pointer_is_read_at_the_kernels_width(guest, path):
    pairs = record_both(guest, path, "workload pingpong 50", "-e", "rcu:rcu_utilization")
    assert all(event["text"] == event["fields"]["s"] == text_of(line, event) for line, event in pairs)
    assert {"Start context switch", "End context switch"} <= {event["text"] for _, event in pairs}


def test_live_output_equals_replay_with_events_and_samples_merged(guest, path):
    view = ["--json", *guest.sysroots]
    with guest.recording(path, "-e", "sched", "-e", "ftrace:print", "--sample", 499, "--live", *view) as capture:
        guest.run(f"workload pingpong 300; echo early > {TRACEFS}/trace_marker; workload spin 1 || :")
        wait_until(lambda: "early" in capture.stdout.read_text(), "an event to show while recording")
    assert capture.stdout.read_text() == sonde("replay", path, *view).stdout
    records = replay(path)
    assert {record["kind"] for record in records} >= {"event", "sample"}
    # A starved guest CPU can be late, which is then counted.
    times = [record["time_ns"] for record in records]
    late = sum(time < latest for time, latest in zip(times, accumulate(times, max)))
    irregular = document("info", path)["irregular"]
    assert late <= irregular.pop("records that came late, and are out of time order", 0) < len(times) / 2
    assert irregular == {}


def test_samples_and_events_share_a_clock(guest, path):
    with guest.recording(path, "-e", "sched:sched_process_exec", "-e", "sched:sched_process_exit", "--sample", 499):
        guest.run("workload spin 1 || :")
    records = replay(path, *guest.sysroots)
    start, end = [record["time_ns"] for record in records if record["kind"] == "event" and record["comm"] == "workload"]
    spinning = [record["time_ns"] for record in records if record.get("symbol") == "spin_in_program"]
    assert len(spinning) > 20 and start < min(spinning) and max(spinning) < end


@pytest.mark.guests("armhf", "s390x")
def test_what_happens_while_the_daemon_runs_is_recorded(guest, path):
    witness = f"{TRACEFS}/instances/witness"
    names = "irq_handler_entry softirq_entry sched_switch sys_enter".split()
    with guest.recording(path, "--preset", "sched", "-e", "raw_syscalls") as capture:
        guest.run(
            f"""mkdir {witness}; cd {witness}; trap 'cd /; rmdir {witness}' EXIT
            echo 4096 > buffer_size_kb; echo mono > trace_clock; echo {' '.join(names)} > set_event; sleep 2
            echo 0 > tracing_on; cat trace > /tmp/trace.txt; cp /tmp/trace.txt /w/"""
        )
    theirs = re.findall(r"^ *sonded-\d+ .* ([\d.]+): (\w+):", (guest.work / "trace.txt").read_text(), re.M)
    start, end = (float(theirs[i][0]) * 1e9 for i in (0, -1))
    ours = [e for e in replay(path) if e["kind"] == "event" and e["comm"] == "sonded"]
    for name in names:
        happened = sum(event == name for _, event in theirs)
        # The two buffers read the clock apart, so ours is cut a little wider.
        assert sum(e["event"] == name and start - 1e8 < e["time_ns"] < end + 1e8 for e in ours) >= happened
    assert len(theirs) > 20 and {"sched_switch", "sys_enter"} <= {event for _, event in theirs}
    assert "its own work" not in capture.messages()
    schedule = document("sched", path)
    assert {thread["partly_seen"] for thread in schedule["threads"]} == {False} and not schedule["filtered"]


def own_events_in_a_second(guest, path, *what, after=""):
    with guest.recording(path, *what, "-e", "ftrace:print") as capture:
        wait_until(lambda: after in capture.messages(), "the notice")
        wait_until(lambda: document("info", path)["events"] > 0, "the start to be over")
        guest.run(f"cd {TRACEFS}; echo from > trace_marker; sleep 1; echo to > trace_marker")
    start, end = (marker["time_ns"] for marker in replay(path, "-e", "ftrace:print") if marker["kind"] == "event")
    own = f"SELECT count(*) FROM events WHERE comm = 'sonded' AND time_ns BETWEEN {start} AND {end}"
    assert ("its own work" in capture.messages()) == bool(after)
    return int(sonde("query", path, own, "--csv").stdout.split()[1])


def test_the_daemon_does_not_feed_on_its_own_events(guest, path):
    # Each round of its work makes some. Feeding on them would make a hundred thousand.
    assert 0 < own_events_in_a_second(guest, path, "-e", "raw_syscalls", "-e", "sched", "-e", "kmem") < 20_000


@pytest.mark.guests("armhf")
def test_events_that_would_feed_on_themselves_are_left_out_for_the_daemon_alone(guest, path):
    # The kernel checks each page that it copies to us.
    probes = [word for name in "abcdef" for word in ("--kprobe", f"p:{name} __check_object_size {WIDE}")]
    assert own_events_in_a_second(guest, path, *probes, after="leaves out its own sonde:a") == 0
    assert any(event.get("comm") != "sonded" for event in replay(path, "-e", "sonde:a")[-1:])


@pytest.mark.guests("armhf")
@pytest.mark.long
@pytest.mark.parametrize("narrowing, notice", [([], ""), (["--function", "*"], "leaves out its own function calls")])
def test_so_are_function_calls(guest, path, narrowing, notice):
    assert own_events_in_a_second(guest, path, "--tracer", "function", *narrowing, after=notice) == 0


@pytest.mark.guests("armhf")
def test_a_filter_applies_to_the_events_that_have_its_fields(guest, path):
    arguments = ["-e", "sched_switch", "-e", "sched_process_exec", "-f", 'next_comm == "workload"']
    with guest.recording(path, *arguments) as capture:
        guest.run("workload pingpong 100")
    assert {event["fields"]["next_comm"] for event in replay(path, "-e", "sched_switch")} == {"workload"}
    assert {event["event"] for event in replay(path, "-e", "sched_process_exec,sched_switch")} == set(arguments[1:4:2])
    assert "does not fit sched:sched_process_exec" in capture.messages()


def test_list_equals_the_kernels_own(guest):
    listed = sonde("list", guest.target, "--insecure").stdout.split()
    theirs = guest.run(f"cat {TRACEFS}/available_events").split()
    assert set(listed) == {*theirs, "ftrace:print", "ftrace:bprint", "ftrace:bputs"}


@pytest.mark.guests("armhf")
def test_duration_ends_a_recording_with_the_default_choices(guest, path):
    messages = guest.record(path, "--duration", "0.5")
    assert "sampling cpu-clock at 99 Hz" in messages and "the duration passed" in messages
    info = document("info", path)
    assert info["complete"] and info["events"] > 0 and info["samples"] > 0
