"""An ARM32 and an s390x guest pass messages through this machine's loopback, each under its own `sonde record`."""

import socket
import time
from contextlib import closing

import pytest
from harness import TRACEFS, Guest
from perfetto_trace import Trace
from runner import PATIENCE_S, document, replay, sonde

ROUNDS = 20
MESSAGES = range(2 * ROUNDS)


def start_talker(guest, port, first):
    """The first sends the even messages. Each answers a message with the next."""
    send = f"echo send $n >{TRACEFS}/trace_marker; echo $n"
    receive = f"read n; echo receive $n >{TRACEFS}/trace_marker; n=$((n + 1))"
    steps = f"{send}; {receive}" if first else f"{receive}; {send}"
    (guest.work / "talk").write_text(f"n=0; for i in $(seq {ROUNDS}); do {steps}; done; read n; touch /tmp/talked")
    guest.run(f"rm -f /tmp/talked; cp /w/talk /tmp/; nc 10.0.2.2 {port} -e sh /tmp/talk &")


def relay(ends):
    """Returns when each message passed here, on the clock that sonde measures against."""
    times = []
    for number in MESSAGES:
        line = ends[number % 2].readline()
        times.append(time.clock_gettime_ns(time.CLOCK_BOOTTIME))
        assert int(line) == number
        ends[1 - number % 2].write(line)
    for end in ends:
        end.write(b"\n")
    return times


@pytest.mark.guests("armhf")
def test_each_receive_follows_its_send_within_the_bound(guest, request, tmp_path):
    if "s390x" not in request.config.getoption("guests"):
        pytest.skip("it needs the s390x guest too")
    (tmp_path / "other").mkdir()
    paths = tmp_path / "armhf.sonde", tmp_path / "s390x.sonde"
    what = "-e", "ftrace:print", "-e", "sched:sched_switch"
    with closing(Guest("s390x", tmp_path / "other")) as other, socket.create_server(("127.0.0.1", 0)) as server:
        other.serve()
        server.settimeout(PATIENCE_S)
        with guest.recording(paths[0], *what), other.recording(paths[1], *what):
            ends = []
            for each in guest, other:
                start_talker(each, server.getsockname()[1], first=each is guest)
                connection = server.accept()[0]
                connection.settimeout(PATIENCE_S)
                ends.append(connection.makefile("rwb", buffering=0))
            passed = relay(ends)
            for each in guest, other:
                each.run("until [ -e /tmp/talked ]; do sleep 0.05; done")

    marks = {line["fields"]["buf"].strip(): line for line in replay(*paths, "-e", "ftrace:print")}
    pairs = [(marks[f"send {number}"], marks[f"receive {number}"]) for number in MESSAGES]
    assert [sent["device"] for sent, _ in pairs] == ["armhf", "s390x"] * ROUNDS
    for sent, received in pairs:
        assert sent["device"] != received["device"]
        assert received["time_ns"] + received["bound_ns"] >= sent["time_ns"] - sent["bound_ns"]

    # The relay is a witness on the host's clock: one zero of the axis must put it between every send and its receive.
    earliest = max(at - received["time_ns"] - received["bound_ns"] for at, (_, received) in zip(passed, pairs))
    assert earliest <= min(at - sent["time_ns"] + sent["bound_ns"] for at, (sent, _) in zip(passed, pairs))

    # One guest booted after the other had. A slow machine widens that distance as it does the bound.
    clocks = {path.stem: document("info", path)["host_clock"] for path in paths}
    bound = sum(clock["bound_ns"] for clock in clocks.values())
    apart = clocks["s390x"]["offset_ns"] - clocks["armhf"]["offset_ns"]
    quickest = min(received["time_ns"] - sent["time_ns"] for sent, received in pairs)
    print(f"bound {bound} ns, boots {apart} ns apart, quickest message {quickest} ns: {clocks}")
    assert bound < apart / 10
    assert all(line["bound_ns"] <= clocks[line["device"]]["bound_ns"] for line in marks.values())
    assert all(received["device_time_ns"] < sent["device_time_ns"] - bound for sent, received in pairs[::2])

    assert "lined up within" in sonde("export", *paths, "--to", "perfetto", "-o", tmp_path / "both").stderr
    shown = {each["name"]: each["timestamp"] for each in Trace(tmp_path / "both").track_events()}
    assert all(shown[name] == line["time_ns"] for name, line in marks.items())


@pytest.mark.guests("armhf")
def test_round_trips_fit_within_max_size(guest, path):
    with guest.recording(path, "-e", "ftrace:print", "--max-size", "100K") as capture:
        while capture.process.poll() is None:
            guest.run("workload noise 50")
    info = document("info", path)
    assert info["complete"] and info["host_clock"]["round_trips"] > 0 and path.stat().st_size <= 100 << 10
