"""sonded leaves the device as it found it."""

import pytest
from harness import INSTANCE, TRACEFS
from runner import document, replay, wait_until

BUSY_REQUEST = ["-e", "sched", "-e", "ftrace:print", "--sample", 99, "--buffer", "64K", "--event-stacks"]


@pytest.fixture
def state(bare_guest):
    bare_guest.run(f"cd {TRACEFS}; echo 96 > buffer_size_kb; echo global > trace_clock; echo 0 > options/overwrite")
    yield bare_guest.tracing_state()
    bare_guest.end("sonded")
    bare_guest.run(f"cd {TRACEFS}; echo > set_event; echo local > trace_clock; echo 1 > options/overwrite")


def test_a_recording_puts_everything_back(state, guest, path):
    with guest.recording(path, *BUSY_REQUEST):
        assert guest.tracing_state() != state
    assert guest.tracing_state() == state


def kernel_names(guest, name):
    """Whether the kernel notes the name of a thread that runs now."""
    script = f"""sh -c 'echo -n {name} >/proc/self/comm; sleep 0.02; sleep 0.02; :'
        grep -c {name} {TRACEFS}/saved_cmdlines || :"""
    return int(guest.run(script)) > 0


@pytest.mark.guests("armhf")
def test_the_kernel_is_spared_the_names_of_threads_unless_another_tracer_needs_them(guest, path):
    other = f"{TRACEFS}/instances/other"
    switch = f"{other}/events/sched/sched_switch/enable"
    guest.run(f"mkdir {other}")
    try:
        with guest.recording(path, "-e", "sched"):
            assert not kernel_names(guest, "spared")
            with guest.recording(path.with_name("second.sonde"), "-e", "sched"):
                guest.run(f"echo 1 >{switch}")
            assert kernel_names(guest, "came-later")
        assert "spared" in {event["comm"] for event in replay(path)}
        with guest.recording(path, "-e", "sched"):
            assert kernel_names(guest, "came-first")
        assert kernel_names(guest, "stayed")
    finally:
        guest.run(f"echo 0 >{switch}; rmdir {other}")


@pytest.mark.guests("armhf")
def test_a_host_that_stays_away_frees_the_device(state, bare_guest, path):
    guest = bare_guest
    guest.serve("--abandon-after 1")
    with guest.recording(path, *BUSY_REQUEST) as capture:
        capture.process.kill()
        capture.wait(status=-9)
    wait_until(lambda: guest.tracing_state() == state, "the daemon to clean up")


@pytest.mark.guests("armhf")
def test_a_daemon_that_is_told_to_exit_finishes_its_recording(state, guest, path):
    with guest.recording(path, *BUSY_REQUEST) as capture:
        guest.end("sonded")
        capture.wait()
    assert document("info", path)["complete"]
    assert guest.tracing_state() == state


@pytest.mark.guests("armhf", "s390x")
def test_the_next_daemon_clears_what_a_killed_one_left(state, guest, path):
    with guest.recording(
        path,
        *BUSY_REQUEST,
        "--kprobe",
        "vfs_read",
        "--tracer",
        "function_graph",
        "--function",
        "vfs_read",
        "--retry",
        0,
    ) as capture:
        guest.run("killall -9 sonded; while pidof sonded; do sleep 0.1; done")
        capture.wait(status=1)
    assert f"is in {path}" in capture.messages()
    # The top level stops only if it ran the tracer, which from Linux 6.11 the instance does.
    top_level = "1" if guest.run(f"cat {INSTANCE}/current_tracer") == "function_graph\n" else "0"
    assert guest.run(f"cat {INSTANCE}/tracing_on {TRACEFS}/tracing_on").split() == ["0", top_level]
    guest.serve()
    assert guest.tracing_state() == state


@pytest.mark.guests("armhf")
def test_another_tracer_is_left_alone_unless_taken_over(state, guest, path):
    guest.run(f"echo 1 > {TRACEFS}/events/irq/softirq_entry/enable")
    state = guest.tracing_state()
    guest.record(path, "-e", "sched:sched_switch", "--duration", 0.1)
    refusal = guest.record(path, "-e", "ftrace:print", status=1)
    assert "irq:softirq_entry" in refusal and "--take-over" in refusal
    with guest.recording(path, "-e", "ftrace:print", "--take-over"):
        guest.run("workload markers 3")
    assert document("info", path)["events"] == 3
    assert guest.tracing_state() == state
