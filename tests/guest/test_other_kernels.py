"""The core of the guest tests, on the kernels of the Debian releases before and after ours."""

import os
import re
import subprocess
import sys

import pytest
from harness import INSTANCE, TRACEFS, Guest
from runner import PROJECT, document, replay, sonde

pytestmark = [pytest.mark.long, pytest.mark.guests("armhf")]

CORE = ["test_events.py", "test_device_state.py", "test_losses.py", "test_samples.py"]


@pytest.mark.parametrize("release", ["bullseye", "trixie"])
def test_the_core_tests_pass(guest_name, release):
    command = [sys.executable, "-m", "pytest", f"--guests={guest_name}", *CORE]
    environment = {**os.environ, "GUEST_KERNEL": release}
    result = subprocess.run(command, cwd=PROJECT / "tests/guest", env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout


@pytest.fixture
def newer_guest(guest_name, tmp_path, monkeypatch):
    monkeypatch.setenv("GUEST_KERNEL", "trixie")
    guest = Guest(guest_name, tmp_path)
    yield guest
    guest.close()


def test_the_graph_tracer_runs_in_the_instance(newer_guest, path):
    guest = newer_guest
    guest.serve()
    with guest.recording(path, "--tracer", "function_graph", "--function", "pipe_write"):
        tracers = guest.run(f"workload pingpong 20; cat {INSTANCE}/current_tracer {TRACEFS}/current_tracer")
    assert tracers == "function_graph\nnop\n"
    assert len(re.findall(r"[\d.]+ us +\| +} /\* pipe_write \*/", sonde("replay", path).stdout)) >= 40


def test_a_graph_filter_of_the_top_level_is_named_since_it_hides_calls(newer_guest, path):
    guest = newer_guest
    guest.serve()
    for hidden in ("pipe_write", ""):
        guest.run(f"echo {hidden} > {TRACEFS}/set_graph_notrace")
        with guest.recording(path, "--tracer", "function_graph", "--function", "pipe_write") as capture:
            guest.run("workload pingpong 20")
        assert ("set_graph_notrace, which hides calls" in capture.messages()) == bool(hidden)
        assert ("pipe_write" in sonde("replay", path).stdout) != bool(hidden)


def test_large_sub_buffers_are_recorded_whole_and_put_back(newer_guest, path):
    guest = newer_guest
    guest.run(f"cd {TRACEFS}; echo 64 > buffer_subbuf_size_kb; echo 500 > buffer_size_kb")
    state = guest.tracing_state()
    assert "buffer_subbuf_size_kb:64\n" in state
    guest.serve()
    with guest.recording(path, "-e", "ftrace:print", "-e", "sched:sched_switch") as capture:
        guest.run("workload noise 1000")
    assert "4 KiB for this recording, not 64 KiB" in capture.messages()
    assert guest.tracing_state() == state
    markers = replay(path, "-e", "ftrace:print")
    assert [int(marker["fields"]["buf"].split()[1]) for marker in markers] == list(range(1000))
    exported = path.with_suffix(".dat")
    sonde("export", path, "--to", "trace.dat", "-o", exported)
    assert document("info", exported)["events"] == document("info", path)["events"] > 1000

    # An instance has pages of its own, so the top level is not touched.
    with guest.recording(path, "-e", "sched:sched_switch") as capture:
        assert guest.run(f"workload pingpong 100; cat {TRACEFS}/buffer_subbuf_size_kb") == "64\n"
    assert "sub-buffers" not in capture.messages() and document("info", path)["events"] > 100
