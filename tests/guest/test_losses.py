"""Whatever goes wrong, delivered + lost = produced."""

import re
import signal

import pytest
from runner import document, replay, sonde, wait_until


def check_markers_add_up(path, produced, cause):
    info = document("info", path)
    assert info["lost"] > 0 and info["lost_exact"] and info["complete"]
    assert info["events"] + info["lost"] == produced
    assert cause in {loss["cause"] for loss in info["losses"]}
    numbers = [int(number) for number in re.findall(r": mark (\d+)", sonde("replay", path).stdout)]
    assert len(numbers) == info["events"] and numbers == sorted(set(numbers))


def test_a_tiny_kernel_ring_loses_an_exact_count(guest, path):
    with guest.recording(path, "-e", "ftrace:print", "--buffer", "4K"):
        # The pause makes sure of a loss however fast the daemon is. Then it races the writer.
        first = int(guest.run("killall -STOP sonded; workload markers 5000; killall -CONT sonded"))
        second = int(guest.run(f"workload markers 55000 {first}"))
    check_markers_add_up(path, first + second, "ring_full")


def test_each_gap_in_a_ring_is_shown_where_it_is(guest, path):
    with guest.recording(path, "-e", "ftrace:print", "--buffer", "16K"):
        guest.run("killall -STOP sonded; taskset 1 workload markers 5000; killall -CONT sonded")
    loss, first, *_ = replay(path)
    assert (loss["kind"], loss["cpu"]) == ("loss", 0)
    assert first["text"] == f"tracing_mark_write: mark {loss['fields']['count']}"


@pytest.mark.guests("armhf")
@pytest.mark.long
def test_a_recorder_that_is_stopped_amid_a_million_system_calls_shows_the_gap(guest, path):
    pid = guest.start("taskset 2 workload writes 1000000")
    paused = f"until grep -q stopped /proc/{pid}/status; do sleep 0.05; done"
    what = "-e", "syscalls:sys_enter_write", "-f", "count == 1", "--pid", pid, "--buffer", "4K"
    with guest.recording(path, *what, "--live") as capture:
        guest.run(
            f"""{paused}; kill -CONT {pid}; {paused}
            killall -STOP sonded; kill -CONT {pid}; sleep 2; killall -CONT sonded
            while [ -e /proc/{pid}/fd/0 ]; do sleep 0.1; done"""
        )
    info = document("info", path)
    assert info["events"] + info["lost"] == 1_000_000 and info["lost_exact"] and info["complete"]
    assert [loss["cause"] for loss in info["losses"]] == ["ring_full"]
    assert capture.stdout.read_text() == sonde("replay", path).stdout
    gaps = [record for record in replay(path, "-e", "ftrace:print") if record["kind"] == "loss"]
    assert sum(gap["fields"]["count"] for gap in gaps) == info["lost"] and {gap["cpu"] for gap in gaps} == {1}
    pause = max(gaps, key=lambda gap: gap["time_ns"] - gap["fields"]["since_ns"])
    assert pause["time_ns"] - pause["fields"]["since_ns"] > 1e9
    assert re.search(r"\[001\] +[0-9.]+: LOST: " + re.escape(pause["text"]), capture.stdout.read_text())


def test_a_stalled_reader_loses_an_exact_count(bare_guest, path):
    guest = bare_guest
    guest.serve("--memory 2M")
    # The load must outgrow the sockets of both kernels and the budget; random text keeps it from being compressed away.
    with guest.recording(path, "-e", "ftrace:print") as capture:
        capture.process.send_signal(signal.SIGSTOP)
        produced = int(guest.run("workload noise 40000"))
        capture.process.send_signal(signal.SIGCONT)
    check_markers_add_up(path, produced, "spool_full")


@pytest.mark.guests("armhf", "s390x")
def test_lost_samples_are_counted_to_the_last(guest, path):
    pid = guest.start("taskset 2 workload spin 120")  # Each CPU that it ran on would have a gap.
    stop = f"kill -STOP {pid}; until grep -q stopped /proc/{pid}/status; do sleep 0.05; done; sleep 0.1"
    with guest.recording(path, "--sample", 499, "--pid", pid, "--buffer", "8K"):
        # Nothing follows this loss, so the kernel never writes a record about it.
        guest.run(f"killall -STOP sonded; sleep 2; {stop}; killall -CONT sonded")
    losses = [loss for loss in document("info", path)["losses"] if loss["cause"] == "ring_full"]
    counted = "yes  exact counts of lost samples" in guest.run("sonded --check")  # From Linux 6.0.
    assert [(loss["source"], loss["uncounted_gaps"]) for loss in losses] == [("samples", 0 if counted else 1)]
    assert losses[0]["count"] > 0 or not counted


@pytest.mark.guests("armhf")
def test_gaps_under_a_real_time_hog_each_have_their_own_range(bare_guest, path):
    guest = bare_guest
    guest.start("taskset 2 sonded --listen 0.0.0.0:7447 --insecure", ready="listening")
    guest.trust = ["--insecure"]
    with guest.recording(path, "--sample", 999, "--buffer", "8K"):
        guest.run("for i in 1 2 3; do held_up 700; done")
    records = [record for record in replay(path, "--cpu", 1) if record["kind"] in ("sample", "loss")]
    gaps = [(r["fields"]["since_ns"], r["time_ns"]) for r in records if r["kind"] == "loss"]
    assert len(gaps) >= 3 and all(earlier[1] <= later[0] for earlier, later in zip(gaps, gaps[1:]))
    # A gap begins with the last sample that fitted.
    times = {record["time_ns"] for record in records}
    assert all(since in times for since, _ in gaps)


@pytest.mark.guests("armhf")
def test_lost_task_records_are_made_good_by_a_new_scan(bare_guest, path):
    guest = bare_guest
    guest.serve("--memory 1M")
    with guest.recording(path, "--sample", 99):
        guest.run(
            "killall -STOP sonded; taskset 1 workload maps 20000 >/tmp/a & until [ -s /tmp/a ]; do sleep 0.1; done"
        )
        pid = guest.start("taskset 1 workload spin 120")
        guest.run("killall -CONT sonded; sleep 1; taskset 1 true")
        wait_until(
            lambda: any(m["synthesized"] and not m["inherited"] for m in document("maps", path, "--pid", pid)),
            "the new scan",
        )
    assert ("tasks", "ring_full") in {(loss["source"], loss["cause"]) for loss in document("info", path)["losses"]}
    assert any(m["path"] == "/opt/bin/workload" and m["synthesized"] for m in document("maps", path, "--pid", pid))
