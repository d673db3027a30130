"""Half an hour of each way to leave the daemon running, side by side. Memory and descriptors must stay flat."""

import os
import re
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from harness import Guest
from proxy import Proxy
from runner import SONDE, document, sonde
from simulation import Bench

pytestmark = pytest.mark.long
SECONDS = float(os.environ.get("SONDE_TEST_ENDURANCE_S", 1800))
WHAT = "-e sched:sched_switch -e ftrace:print --stacks --sample 19"
# Processes come and go, which is what makes tables grow.
LOAD = "(while :; do workload markers 300; workload pingpong 30; sleep 0.3; done) >/dev/null 2>&1 &"
USAGE = "awk '/RssAnon/ {{print $2}}' /proc/{0}/status; ls /proc/{0}/fd 2>/dev/null | wc -l"


def watch(guest, daemon, host, disturb):
    """Returns the KiB and descriptors of each program, 60 times."""
    usage = {"sonded": []} | ({"sonde": []} if host else {})
    guest.run(LOAD)
    start = time.monotonic()
    for turn in range(1, 61):
        disturb()
        time.sleep(max(0, start + SECONDS * turn / 60 - time.monotonic()))
        usage["sonded"].append([*map(int, guest.run(USAGE.format(daemon)).split())])
        if host:
            usage["sonde"].append(
                [*map(int, subprocess.check_output(USAGE.format(host.process.pid), shell=True).split())]
            )
    return usage


def assert_nothing_missing(path):
    info = document("info", path)
    assert info["complete"] and info["lost"] == 0 and info["events"] > 100 * SECONDS


def record_live(guest, bench):
    daemon = guest.serve("--memory 32M", keyed=True)
    path = bench.folder / "live.sonde"
    with Proxy(guest.target) as proxy:
        host = bench.start(SONDE, "record", proxy.address, *guest.trust, "-o", path, "--live", *WHAT.split())
        host.wait_for("sonde: recording ")
        usage = watch(guest, daemon, host, proxy.cut)
        host.interrupt()
    assert_nothing_missing(path)
    return usage


def listen(guest, bench):
    host = bench.start(SONDE, "listen", "127.0.0.1:0", "--key", guest.key(), "--dir", bench.folder, *WHAT.split())
    with Proxy(host.address()) as proxy:
        port = proxy.address.split(":")[1]
        daemon = guest.start(f"sonded --connect 10.0.2.2:{port} --key /w/guest.key --memory 32M", ready="recording")
        host.wait_for("sonde: recording ")
        usage = watch(guest, daemon, host, proxy.cut)
        host.interrupt()
    assert_nothing_missing(Path(host.results().strip()))
    return usage


def flight(guest, bench):
    daemon = guest.serve(f"--memory 4M --flight --snapshot-dir /tmp/kept --quota 2M --after 0.5 {WHAT}", keyed=True)
    path = bench.folder / "snapshot.sonde"

    def take_snapshot():
        sonde("snapshot", guest.target, *guest.trust, "-o", path)
        assert document("info", path)["complete"]

    return watch(guest, daemon, None, take_snapshot)


def test_memory_and_descriptors_stay_flat(tmp_path_factory):
    def run(way, work, folder):
        with closing(Guest("armhf", work)) as guest, Bench(folder) as bench:
            return {f"{way.__name__}: {program}": usage for program, usage in way(guest, bench).items()}

    ways = record_live, listen, flight
    folders = [[tmp_path_factory.mktemp(f"{way.__name__}-{side}") for way in ways] for side in ("guest", "host")]
    with ThreadPoolExecutor() as pool:
        usages = {name: usage for each in pool.map(run, ways, *folders) for name, usage in each.items()}
    grown = []
    for name, usage in usages.items():
        # The first third is for rings and pools to fill. A median passes over a moment with a link or a file more.
        middle, last = ([*map(statistics.median_low, zip(*part))] for part in (usage[20:30], usage[50:]))
        print(f"{name}: {middle[0]} then {last[0]} KiB, {middle[1]} then {last[1]} descriptors")
        if last[0] > middle[0] * 1.05 + 128 or last[1] > middle[1]:
            grown.append((name, re.sub(r"\s", "", str(usage))))
    assert not grown
