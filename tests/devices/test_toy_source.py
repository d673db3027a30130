"""A source that is one folder (tests/toy/source) and one line of tests/CMakeLists.txt, in the real daemon."""

import signal

from packed import pack
from proxy import Proxy
from runner import BUILD, replay, sonde, wait_until
from simulation import info

TOY = BUILD / "tests/toy_sonded"


def readings(path):
    """In order, with None for each one that was lost."""
    records = replay(path)
    assert {(record["kind"], record.get("stream")) for record in records} == {("data", "toy"), ("loss", None)}
    return [int(bytes.fromhex(record["bytes"])) if record["kind"] == "data" else None for record in records]


def assert_accounted_for(path, first=1):
    seen = readings(path)
    assert seen == [None if number % 10 == 0 else number for number in range(first, first + len(seen))]
    summary = info(path)
    assert (summary["complete"], summary["lost"], summary["lost_exact"]) == (True, seen.count(None), True)
    assert "toy reading" in sonde("info", path).stdout


def has_readings(path, count):
    return path.exists() and len(replay(path)) >= count


def test_its_data_reaches_a_file(bench, path):
    daemon = bench.start(TOY, "--output", path)
    daemon.wait_for("recording ")
    wait_until(lambda: has_readings(path, 25), "the readings")
    daemon.interrupt()
    assert_accounted_for(path)


def test_its_data_is_packed_by_a_host_that_does_not_know_it(bench, path, tmp_path):
    daemon = bench.start(TOY, "--output", path)
    daemon.wait_for("recording ")
    wait_until(lambda: has_readings(path, 25), "the readings")
    daemon.interrupt()
    packed, said = pack(path, tmp_path / "whole")
    assert_accounted_for(packed)
    assert replay(packed) == replay(path) and " records of toy" in said
    assert "toy reading" in sonde("report", packed, "--html", "-").stdout
    data = [record for record in replay(path) if record["kind"] == "data"]
    part, _ = pack(path, tmp_path / "part", "--from", f"{data[10]['time_ns'] / 1e9:.6f}")
    assert [record for record in replay(part) if record["kind"] == "data"] == data[10:]


def test_its_data_reaches_a_resumed_link(bench, path):
    daemon = bench.start(TOY, "--listen", "127.0.0.1:0", *bench.trust)
    with Proxy(daemon.address(), [(2500, "cut"), (1500, "reset")]) as proxy:
        host = bench.record(proxy.address, "-o", path)
        daemon.wait_for("resumed the recording", 2)
        wait_until(lambda: has_readings(path, 25), "the readings")
        host.interrupt()
    assert_accounted_for(path)


def test_its_data_reaches_a_snapshot_while_a_host_records(bench, path, tmp_path):
    options = "--flight", "--snapshot-dir", tmp_path / "snapshots", "--before", 0.5, "--after", 1
    daemon = bench.start(TOY, "--listen", "127.0.0.1:0", *bench.trust, *options)
    daemon.wait_for("flight recorder is on")
    host = bench.record(daemon.address(), "-o", path)
    host.wait_for("recording ")
    wait_until(lambda: has_readings(path, 50), "the readings")
    snapshot = tmp_path / "snapshot.sonde"
    sonde("snapshot", daemon.address(), *bench.trust, "-o", snapshot)
    host.interrupt()
    daemon.process.send_signal(signal.SIGTERM)
    daemon.wait()
    assert_accounted_for(path)
    seen = readings(snapshot)
    first = seen[0] or seen[1] - 1
    assert first > 1
    assert_accounted_for(snapshot, first)
