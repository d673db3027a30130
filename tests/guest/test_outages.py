"""A real kernel's events, over links that break and to hosts that die."""

import random
import re
import signal

import pytest
from harness import INSTANCE, TRACEFS, Capture
from proxy import FAULTS, Proxy
from runner import document, sonde, wait_until
from sonde_file import placed_frames

pytestmark = pytest.mark.guests("armhf")
MILLION = 1_000_000
BASE_KIB = 3072  # What docs/recording.md says that the daemon needs beyond --memory.


def markers(path):
    return [int(number) for number in re.findall(r": mark (\d+)", sonde("replay", path).stdout)]


def hundred_faults(distances):
    chance = random.Random(5)
    # Silence takes the longest to notice.
    faults = [*FAULTS, *chance.choices([fault for fault in FAULTS if fault != "silence"], k=90), *3 * ["silence"]]
    chance.shuffle(faults)
    return [(chance.choice(distances), fault) for fault in faults]


@pytest.mark.long
def test_a_million_markers_arrive_once_through_a_hundred_faults(bare_guest, path):
    guest = bare_guest
    guest.serve("--memory 200M --link-timeout 2", keyed=True)
    faults = hundred_faults(range(5_000, 35_000))
    with Proxy(guest.target, faults) as proxy:
        # The ring holds them all, so that no speed of the machine can lose one there.
        with guest.recording(path, "-e", "ftrace:print", "--buffer", "48M", "--link-timeout", 2, via=proxy.address):
            assert int(guest.run(f"workload markers {MILLION}")) == MILLION
            wait_until(lambda: not proxy.faults, "the last fault")
    info = document("info", path)
    assert (info["events"], info["lost"], info["complete"]) == (MILLION, 0, True)
    assert proxy.done.total() == 100 and markers(path) == list(range(MILLION))


@pytest.mark.long
def test_an_outage_beyond_the_budget_loses_an_exact_count_and_takes_no_more_memory(bare_guest, path):
    guest = bare_guest
    pid = guest.serve("--memory 2M --link-timeout 2", keyed=True)
    with Proxy(guest.target, hundred_faults(range(2_000, 14_000))) as proxy:
        with guest.recording(path, "-e", "ftrace:print", "--link-timeout", 2, via=proxy.address):
            proxy.refusing = True
            proxy.cut()
            produced = int(guest.run(f"workload markers {MILLION}"))
            rings_kib = int(guest.run(f"cat {TRACEFS}/buffer_total_size_kb"))
            proxy.refusing = False
            wait_until(lambda: not proxy.faults, "the last fault")
    info = document("info", path)
    assert produced == MILLION == info["events"] + info["lost"] and info["lost_exact"] and info["complete"]
    assert "spool_full" in {loss["cause"] for loss in info["losses"]}
    numbers = markers(path)
    assert len(numbers) == info["events"] and numbers == sorted(set(numbers))
    # The kernel counts the mapped perf rings as the process's.
    peak_kib = int(guest.run(f"awk '/VmHWM/ {{print $2}}' /proc/{pid}/status"))
    print(f"delivered {info['events']}, lost {info['lost']}; peak {peak_kib} KiB and rings {rings_kib} KiB")
    assert peak_kib + rings_kib <= 2048 + BASE_KIB


@pytest.mark.guests("armhf", "s390x")
def test_what_happens_while_the_host_is_dead_is_there_after_it_resumes(bare_guest, path):
    guest = bare_guest
    guest.serve(keyed=True)
    capture = Capture(guest.target, path, (*guest.trust, "-o", path, "-e", "ftrace:print"))
    for first in range(0, 25_000, 5_000):
        capture.wait_for_start()
        guest.run(f"workload markers 2500 {first}")
        capture.process.kill()
        capture.wait(-signal.SIGKILL)
        guest.run(f"workload markers 2500 {first + 2500}")
        assert guest.run(f"cat {INSTANCE}/tracing_on {TRACEFS}/tracing_on 2>/dev/null || :").endswith("1\n")
        capture = Capture(guest.target, path, (*guest.trust, "--resume", path))
    capture.wait_for_start()
    capture.process.send_signal(signal.SIGINT)
    capture.wait()
    assert document("info", path)["complete"] and markers(path) == list(range(25_000))


def test_a_restarted_daemon_goes_on_in_a_new_file(guest, path):
    second = path.with_name("test-2.sonde")
    with guest.recording(path, "-e", "ftrace:print") as capture:
        guest.run("workload markers 10")
        wait_until(lambda: document("info", path)["events"] == 10, "the markers")
        guest.run("killall -9 sonded; while pidof sonded; do sleep 0.1; done")
        guest.serve()
        wait_until(lambda: capture.messages().count("sonde: recording ") == 2, "the second start")
        guest.run("workload markers 10 10")
    assert markers(path) + markers(second) == list(range(20))
    assert [document("info", file)["complete"] for file in (path, second)] == [False, True]


def test_files_are_fetched_across_broken_links(guest, path, cache):
    pid = guest.start("workload threads 600")
    with Proxy(guest.target) as proxy:
        with guest.recording(path, "--stacks", "--pid", pid, "--fetch", via=proxy.address) as capture:
            wait_until(lambda: document("info", path)["samples"] > 0, "samples")
            guest.run(f"kill {pid}")
            wait_until(lambda: document("info", path)["samples"] > 0 and guest.run("sleep 1") == "", "a quiet link")
            proxy.passed = 0
            proxy.faults.extend(3 * [(250_000, "cut")])
    assert proxy.done["cut"] >= 1 and "could not fetch" not in capture.messages()
    assert any(file.stat().st_size > 500_000 for file in cache.glob(".build-id/*/*"))  # libc


def test_a_flipped_byte_costs_only_its_frame(guest, path, tmp_path):
    with guest.recording(path, "-e", "ftrace:print"):
        guest.run("taskset 1 workload markers 10000")
    data = path.read_bytes()
    frames = [*placed_frames(data)]
    chance = random.Random(6)
    places = [(offset, None) for offset in range(12)]
    places += [(chance.choice(part), frame) for place, frame in frames for part in (place[:28], place[28:])]
    damaged = tmp_path / "damaged.sonde"
    for offset, frame in places:
        damaged.write_bytes(data[:offset] + bytes([data[offset] ^ 1 << chance.randrange(8)]) + data[offset + 1 :])
        result = sonde("replay", damaged)
        held = frame.events() if frame else 0
        assert result.stdout.count(": mark ") == 10_000 - held, (offset, frame and frame.kind)
        assert "damaged" in result.stderr, (offset, frame and frame.kind)
