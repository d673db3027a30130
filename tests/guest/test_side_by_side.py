"""Several recordings at once, with the flight recorder going on."""

from contextlib import ExitStack

import pytest
from harness import TRACEFS
from runner import document, replay, sonde

MARKERS = "-e", "ftrace:print"
PROBE = "--kprobe", "p:wrote vfs_write"
WRITES = 3000


def fly(guest, options):
    guest.trust = ["--insecure"]
    always = "--listen 0.0.0.0:7447 --insecure --snapshot-dir /tmp/beside --before 900 --after 0"
    guest.start(f"rm -rf /tmp/beside; sonded --flight {always} {options}", ready="recorder is on")


def marks(path):
    return [int(record["text"].split()[-1]) for record in replay(path, "-e", "ftrace:print") if "text" in record]


def count(path, event):
    return sum((record.get("event"), record.get("comm")) == (event, "workload") for record in replay(path))


def assert_whole(path):
    info = document("info", path)
    assert (info["complete"], info["lost"], info["lost_exact"], info["irregular"]) == (True, 0, True, {})


@pytest.mark.guests("armhf", "s390x")
def test_four_recordings_and_the_flight_recorder_are_each_exact(bare_guest, tmp_path):
    guest = bare_guest
    guest.run(f"echo 64 > {TRACEFS}/buffer_size_kb")
    state = guest.tracing_state()
    fly(guest, "-e ftrace:print -e sched:sched_process_exec --memory 48M")
    requests = {
        "markers": MARKERS,
        "calls": (*MARKERS, "-e", "raw_syscalls:sys_enter", "-f", "id == 4", "--sample", 49),
        "probe": PROBE,
        "tracer": (*PROBE, "--tracer", "function", "--function", "vfs_write"),
    }
    paths = {name: tmp_path / f"{name}.sonde" for name in (*requests, "snapshot")}
    with ExitStack() as late:
        with ExitStack() as early:  # Each is the first user of something that a later one goes on using.
            for name, request in requests.items():
                (early if name in ("markers", "probe") else late).enter_context(guest.recording(paths[name], *request))
            instances = guest.run(f"ls {TRACEFS}/instances").split()
            assert instances == ["sonde", "sonde-2", "sonde-3", "sonde-4"]
            guest.run(f"workload markers {WRITES}")
            sonde("snapshot", guest.target, "--insecure", "-o", paths["snapshot"])
        guest.run(f"workload markers {WRITES} {WRITES}")

    for path in paths.values():
        assert_whole(path)
    assert marks(paths["markers"]) == marks(paths["snapshot"]) == list(range(WRITES))
    assert marks(paths["calls"]) == list(range(2 * WRITES))
    assert count(paths["snapshot"], "sched_process_exec") == 1
    # Each run also writes its count.
    assert count(paths["probe"], "wrote") == WRITES + 1
    assert count(paths["calls"], "sys_enter") == 2 * (WRITES + 1)
    assert count(paths["tracer"], "wrote") == count(paths["tracer"], "function") == 2 * (WRITES + 1)
    assert count(paths["markers"], "sys_enter") == count(paths["probe"], "function") == 0
    guest.end("sonded")
    assert guest.tracing_state() == state


@pytest.mark.guests("armhf")
def test_the_flight_recorder_pauses_only_for_a_request_that_has_no_room_beside_it(bare_guest, path, tmp_path):
    guest = bare_guest
    fly(guest, "-e ftrace:print")
    guest.run("workload markers 3")
    graph = "--tracer", "function_graph", "--function", "vfs_write"
    with guest.recording(tmp_path / "first.sonde", *MARKERS):
        assert "another recording has the top-level ftrace buffer" in guest.record(path, *graph, status=1)
    sonde("snapshot", guest.target, "--insecure", "-o", path)
    assert marks(path) == [0, 1, 2]
    with guest.recording(tmp_path / "unrelated.sonde", "--sample", 9), guest.recording(path, *graph):
        assert "paused while a host records" in sonde("snapshot", guest.target, "--insecure", status=1).stderr
    guest.run("until [ $(grep -c 'recorder is on' $(ls -t /tmp/log* | head -1)) = 2 ]; do sleep 0.05; done")


@pytest.mark.guests("armhf")
def test_what_two_recordings_cannot_share_is_refused_and_a_kill_leaves_nothing(bare_guest, path, tmp_path):
    guest = bare_guest
    guest.run(f"echo 64 > {TRACEFS}/buffer_size_kb")
    state = guest.tracing_state()
    guest.serve("--memory 8M")
    with guest.recording(path, *PROBE, "--buffer", "2M", "--retry", 0) as first:
        other = tmp_path / "other.sonde"
        assert "different kprobe named wrote" in guest.record(other, "--kprobe", "p:wrote vfs_read", status=1)
        assert "holds the memory" in guest.record(other, "-e", "sched", "--buffer", "2M", status=1)
        with guest.recording(other, *MARKERS, "-e", "sched:sched_process_exec", "--retry", 0) as second:
            guest.run("killall -9 sonded")
            first.wait(status=1)
            second.wait(status=1)
    guest.serve()
    assert guest.tracing_state() == state
