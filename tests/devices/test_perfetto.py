"""The Perfetto export, as protoc reads it, against replay and against recordings with a known content."""

import struct
from collections import Counter

import pytest
from inputs import KEPT
from perfetto_trace import Trace
from runner import document, replay, sonde
from sonde_file import EVENTS, SAMPLES, Made

NO_FILES = "--sysroot", KEPT
STRIDE = 10_000_000
# As Perfetto reads prev_state in a trace that names no kernel version.
STATES = {0: "R", 1: "S", 2: "D", 4: "T", 16: "X", 32: "Z", 512: "P", 1026: "I", 2048: "R+"}
HOSTILE = b"=</script>\"'\x1b[2J\xff\xc0\x80\xed\xa0\x80\xc2\x9b\xc3\xa9"
TAMED = "=</script>\"'\\x1b[2J\\xff\\xc0\\x80\\xed\\xa0\\x80\\xc2\\x9bé"


def export(tmp_path, *paths):
    result = sonde("export", *paths, "--to", "perfetto", "-o", tmp_path / "out.pftrace", *NO_FILES)
    return Trace(tmp_path / "out.pftrace"), result.stderr


def kind_of(event):
    """Perfetto's importer makes an event of each field besides these. The CPU is the bundle's."""
    kinds = event.keys() - {"timestamp", "pid", "cpu"}
    assert len(kinds) == 1
    return kinds.pop()


def generic_fields(event):
    return {field.pop("name"): next(iter(field.values()), None) for field in map(dict, event["generic"]["field"])}


@pytest.mark.parametrize("name", [path.name for path in sorted(KEPT.glob("*.sonde"))])
def test_every_event_and_sample_of_every_abi_is_there(tmp_path, name):
    trace, _ = export(tmp_path, KEPT / name)
    lines = replay(KEPT / name, *NO_FILES)
    events = [line for line in lines if line["kind"] == "event"]
    samples = [line for line in lines if line["kind"] == "sample"]
    info = document("info", KEPT / name)
    assert (len(trace.recorded_events()), len(trace.samples())) == (info["events"], info["samples"]) != (0, 0)

    ours = sorted(trace.recorded_events(), key=lambda event: (event["timestamp"], event["cpu"]))
    for event, line in zip(ours, sorted(events, key=lambda line: (line["time_ns"], line["cpu"]))):
        assert (event["timestamp"], event["cpu"], event["pid"]) == (line["time_ns"], line["cpu"], line["tid"])
        kind = kind_of(event)
        fields = dict(event[kind])
        if kind == "generic":
            assert fields["event_name"] == line["event"] and not line["event"].startswith(("sched_sw", "irq_h"))
            found = generic_fields(event)
            assert all(found[key] == value for key, value in line["fields"].items() if isinstance(value, int))
        elif kind != "print":
            assert kind == line["event"] or (kind, line["event"][:12]) == ("sched_waking", "sched_wakeup")
            if kind == "sched_switch":
                assert f" prev_state={STATES[fields.pop('prev_state')]} " in line["text"]
            assert fields.items() <= line["fields"].items()

    assert Counter((s["timestamp"], s["cpu"], s["pid"], s["tid"], s["counter"]) for s in trace.samples()) == Counter(
        (line["time_ns"], line["cpu"], line["pid"], line["tid"], line["counter"]) for line in samples
    )
    names = {(thread["tid"], thread["tgid"], thread.get("name")) for thread in trace.threads}
    assert all((line["tid"], line["pid"], line["comm"]) in names for line in lines if line["tid"] and line["pid"])


@pytest.mark.parametrize("name", ["armhf-light-stacks.sonde", "s390x.sonde"])
def test_stacks_are_those_of_report(tmp_path, name):
    trace, _ = export(tmp_path, KEPT / name)
    expected = Counter()
    for line in sonde("report", KEPT / name, "--folded", *NO_FILES).stdout.splitlines():
        stack, count = line.rsplit(" ", 1)
        expected[stack.replace("_[k]", "").partition(";")[2]] += int(count)
    timed = [sample for sample in trace.samples() if sample["counter"] != "off-cpu"]
    assert Counter(";".join(sample["stack"]) for sample in timed) == expected and len(expected) > 1


def test_markers_become_slices_counters_and_instants(tmp_path):
    made = Made()
    made.process(7, b"app")
    for time, line in enumerate([b"B|1|draw|frame", b"Error", b"C|7|depth|-3", b"E", b"C|7|no value"], 10):
        made.marker(time, line)
    trace, _ = export(tmp_path, made.save(tmp_path / "a.sonde"))
    printed = [event["print"]["buf"] for event in trace.events if "print" in event]
    assert printed == ["B|7|draw|frame\n", "C|7|depth|-3\n", "E|7\n"] and len(trace.events) == 5
    instants = [event for event in trace.track_events() if event["track"].get("thread") == {"pid": 7, "tid": 7}]
    assert [(event["timestamp"], event["name"]) for event in instants] == [(11, "Error"), (14, "C|7|no value")]


def test_levels_wake_ups_and_other_events_keep_their_fields(tmp_path):
    made = Made()
    made.event(1, "cpu_frequency", struct.pack("<II", 1_200_000, 1))
    made.event(2, "cpu_idle", struct.pack("<II", 0xFFFFFFFF, 0))
    made.event(3, "sched_wakeup", struct.pack("<16siii", b"late", 9, -1, 1))
    made.event(4, "odd", struct.pack("<iHH", -5, 1, 2))
    made.event(5, "cpu_idle", struct.pack("<II", 0, 5000))
    made.event(6, "cpu_idle", b"")
    made.event(7, "odd", bytes(8), cpu=1024)
    trace, messages = export(tmp_path, made.save(tmp_path / "a.sonde"))
    frequency, idle, woken, odd, far, short = trace.events
    assert frequency["cpu_frequency"] == {"state": 1_200_000, "cpu_id": 1}
    assert idle["cpu_idle"] == {"state": 0xFFFFFFFF, "cpu_id": 0}
    assert woken["sched_waking"] == {"comm": "late", "pid": 9, "prio": -1, "target_cpu": 1}
    assert generic_fields(odd) == {"below": -5, "pair": "{1,2}"}
    assert generic_fields(far) == {"state": 0, "cpu_id": 5000}
    assert generic_fields(short) == {"state": None, "cpu_id": None}
    assert "1 event left out" in messages and "1 event written in part" in messages


def test_losses_are_flagged_and_shown(tmp_path):
    made = Made()
    made.loss(EVENTS, 1, 100, 300, 12)
    made.loss(SAMPLES, 0, 200, 400, 5)
    made.loss(SAMPLES, 0, 500, 600, None)
    trace, messages = export(tmp_path, made.save(tmp_path / "a.sonde"))
    assert trace.all("ftrace_events") == [{"cpu": 1, "lost_events": "true"}]
    assert trace.all("perf_sample") == [{"cpu": 0, "kernel_records_lost": 5}]
    shown = [event for event in trace.track_events() if event["track"]["name"] == "Losses of made"]
    assert [(event["timestamp"], event.get("name", "").partition(":")[0]) for event in shown] == [
        *[(100, "CPU 1 lost 12 events"), (300, ""), (200, "CPU 0 lost 5 samples"), (400, "")],
        *[(500, "CPU 0 lost an unknown number of samples"), (600, "")],
    ]
    assert shown[0]["track"] == shown[1]["track"] != shown[2]["track"] == shown[3]["track"]
    assert "lost 12 events in 1 gap" in messages


def test_the_lost_records_of_a_perf_data_are_flagged(tmp_path):
    sonde("export", KEPT / "armhf.sonde", "--to", "perf.data", "-o", tmp_path / "perf.data", *NO_FILES)
    trace, _ = export(tmp_path, tmp_path / "perf.data")
    assert [each for each in trace.all("perf_sample") if "kernel_records_lost" in each] == [
        {"cpu": 1, "kernel_records_lost": 290}
    ]
    assert [bundle["cpu"] for bundle in trace.all("ftrace_events") if "lost_events" in bundle] == [1]


def test_hostile_text_stays_text(tmp_path):
    made = Made(HOSTILE)
    made.process(7, HOSTILE)
    made.marker(1, HOSTILE)
    made.marker(2, b"B|7|" + HOSTILE)
    made.event(3, "sched_wakeup", struct.pack("<16siii", b"\xff\x1b", 9, 0, 0))
    trace, messages = export(tmp_path, made.save(tmp_path / "a.sonde"), Made().save(tmp_path / "b.sonde"))
    assert trace.threads[0]["name"] == TAMED and trace.processes[0]["cmdline"] == [f"{TAMED}:{TAMED}"]
    assert trace.track_events()[0]["name"] == TAMED and trace.events[1]["print"]["buf"] == f"B|7|{TAMED}\n"
    assert trace.events[2]["sched_waking"]["comm"] == "\\xff\\x1b" and "\x1b" not in messages


def test_several_recordings_share_no_cpu_and_no_thread(tmp_path):
    paths = KEPT / "armhf.sonde", KEPT / "s390x.sonde"
    trace, messages = export(tmp_path, *paths)
    first_cpu = {"armhf": 0, "s390x": document("info", paths[0])["cpus"]}

    def renumbered(line, tid):
        return tid and tid + STRIDE * (line["device"] == "s390x")

    lines = replay(*paths, *NO_FILES)
    events = trace.recorded_events()
    for kind, found, key in ("event", events, "pid"), ("sample", trace.samples(), "tid"):
        assert Counter((each["timestamp"], each["cpu"], each[key]) for each in found) == Counter(
            (line["time_ns"], line["cpu"] + first_cpu[line["device"]], renumbered(line, line["tid"]))
            for line in lines
            if line["kind"] == kind
        )
    assert Counter(event["sched_switch"]["next_pid"] for event in events if "sched_switch" in event) == Counter(
        renumbered(line, line["fields"]["next_pid"])
        for line in lines
        if (line["kind"], line["event"]) == ("event", "sched_switch")
    )
    devices = {(each["cmdline"][0].partition(":")[0], each["pid"] > STRIDE) for each in trace.processes}
    assert devices == {("armhf", False), ("s390x", True)}
    slices, faults = trace.schedule()
    assert not faults and {each[-1][0] for each in slices.values()} == {"[not seen]"}, "none runs on to the other's end"
    assert messages.count("NO BOUND") == sum("NO BOUND" in event.get("name", "") for event in trace.track_events()) == 2
