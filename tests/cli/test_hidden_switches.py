"""What `sched`, `query` and `report` make of switches that a filter left out."""

import json

import pytest
from inputs import KEPT
from runner import sonde
from trace_dat import TraceDat, one_thread_only


def schedule_of(path):
    return json.loads(sonde("sched", path, "--json").stdout)


def test_a_partly_seen_thread_runs_only_between_its_sightings(tmp_path):
    schedule = schedule_of(one_thread_only().write(tmp_path / "trace.dat"))
    running = {thread["comm"]: thread["running_ns"] for thread in schedule["threads"]}
    assert (running["early"], running["late"]) == (3_000_000, 2_000_000)
    assert (schedule["cpus"][1]["busy_ns"], schedule["cpus"][1]["unseen_ns"]) == (6_000_000, 3_995_000_000)


@pytest.mark.parametrize("name, tid", [("armhf", 14), ("ppc32", 647)])
def test_a_kept_recording_has_no_slice_drawn_out_to_its_end(name, tid):
    threads = schedule_of(KEPT / f"{name}.sonde")["threads"]
    (thread,) = [thread for thread in threads if thread["tid"] == tid]
    assert thread["partly_seen"] and thread["running_ns"] < 20_000_000


def test_the_delays_table_gives_a_doubtful_delay_no_length(tmp_path):
    path = one_thread_only().write(tmp_path / "trace.dat")
    rows = sonde("query", path, "SELECT comm, duration_ns, is_open FROM delays", "--csv").stdout
    assert rows.split()[1:] == ["kworker,0,1"]


@pytest.mark.parametrize("carrier", [b"sshd", b"sshd-session", b"dropbear", b"adbd"])
@pytest.mark.parametrize("is_hidden, worst_ms", [(True, [1]), (False, [998, 1])])
def test_the_carrier_is_partly_seen_where_sonded_hid_itself(tmp_path, carrier, is_hidden, worst_ms):
    data = TraceDat({7: b"app", 8: carrier, 9: b"sonded", 10: b"sonded"}).switch(0, 0, 8).wake(1, 0, 7)
    data.switch(2, 0, 7, sleeps=False).switch(3, 0, 9)
    if not is_hidden:
        data.switch(4, 0, 10)
    data.running[0] = 10
    data.switch(5, 0, 0).switch(1000, 0, 8).switch(1001, 0, 0)
    assert [delay["delay_ns"] / 1e6 for delay in schedule_of(data.write(tmp_path / "trace.dat"))["worst"]] == worst_ms


def worker_in(data, folder):
    schedule = schedule_of(data.write(folder / "trace.dat"))
    assert schedule["filtered"]
    (worker,) = [thread for thread in schedule["threads"] if thread["comm"] == "worker"]
    return worker["partly_seen"], [delay["delay_ns"] / 1e6 for delay in schedule["worst"] if delay["tid"] == 20]


@pytest.mark.parametrize("name, expected", [(b"sonded", (False, [5])), (b"other", (True, []))])
def test_a_switch_with_the_recorder_shows_that_a_thread_is_listed(tmp_path, name, expected):
    data = one_thread_only()
    data.names |= {20: b"worker", 21: name}
    data.switch(4010, 0, 7).wake(4011, 0, 20).switch(4016, 0, 20).switch(4017, 0, 21).switch(4018, 0, 7)
    assert worker_in(data.switch(4019, 0, 0), tmp_path) == expected


@pytest.mark.parametrize("goes_unseen, expected", [(False, (False, [5])), (True, (True, []))])
def test_the_child_of_a_listed_thread_is_listed_unless_it_misses_a_switch(tmp_path, goes_unseen, expected):
    data = one_thread_only()
    data.names[20] = b"worker"
    data.switch(4010, 0, 7).add(4011, 0, "sched:sched_wakeup_new", b"worker", 20, 120, 0).switch(4016, 0, 20)
    if goes_unseen:
        data.running[0] = 0
    assert worker_in(data.switch(4017, 0, 7).switch(4019, 0, 0), tmp_path) == expected


def test_a_page_of_events_does_not_miss_samples(tmp_path):
    path = one_thread_only().write(tmp_path / "trace.dat")
    page = sonde("report", path, "--html", "-")
    assert page.stderr == "" and "holds no samples" not in page.stdout
    assert "holds no samples" in sonde("report", path, "--html", "-", "--timeline-limit", 0).stderr
