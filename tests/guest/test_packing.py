"""A fetched recording of a real kernel, packed, on a machine that has nothing."""

import pytest
from packed import check_same_answers, content, pack
from runner import document, replay, sonde


def folded(*arguments):
    return sorted(sonde("report", *arguments, "--folded").stdout.splitlines())


@pytest.mark.guests("armhf", "s390x")
def test_a_colleague_gets_the_same_answers(guest, path, cache, tmp_path):
    with guest.recording(path, "--preset", "sched", "--sample", 199, "--stacks", "--off-cpu", "--fetch"):
        pid = int(guest.run("held_up 100 >/dev/null & echo $!; wait; sleep 0.1"))
    packed, said = pack(path, tmp_path / "whole")
    questions = (
        "report",
        "report --json --lines",
        "report --html -",
        "sched --json",
        "replay",
        "export -o - --to trace.dat",
    )
    check_same_answers(path, [], packed, questions)
    elsewhere = {"XDG_CACHE_HOME": str(tmp_path / "empty")}
    assert "[cut: no_file]" in sonde("report", path, "--folded", **elsewhere).stdout
    assert "[cut: no_file]" not in sonde("report", packed, "--folded", **elsewhere).stdout
    assert str(cache).encode() not in content(packed) and "the kernel's addresses" in said

    times = [line["time_ns"] for line in replay(path, "--pid", pid)]
    middle = f"{times[len(times) // 2] // 1000 * 1000 + 501:010}"
    for choice in ["--pid", pid], ["--from", f"{middle[:-9]}.{middle[-9:]}"]:
        part, _ = pack(path, tmp_path / choice[0], *choice)
        for counter in "cpu-clock", "off-cpu":
            assert folded(part, "--counter", counter) == folded(path, "--counter", counter, *choice) != []
    part = tmp_path / "--pid" / path.name
    assert b"/opt/bin/sonded" in content(packed) and b"sonded" not in content(part).replace(b"sonded 0", b"")
    figures = "tid", "running_ns", "runnable_ns", "slices", "preemptions", "latency"
    own, original = document("sched", part)["threads"], document("sched", path, "--pid", pid)["threads"]
    assert [[row[key] for key in figures] for row in own] == [[row[key] for key in figures] for row in original] != []
