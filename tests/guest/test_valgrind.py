"""No uninitialized byte is used in synthesis, or written."""

import re

import pytest
from runner import document

pytestmark = pytest.mark.guests("amd64")
VALGRIND = "valgrind.bin -q --error-exitcode=99"


def test_valgrind_finds_nothing_in_a_whole_recording(bare_guest):
    pid = bare_guest.start("workload threads 600")
    bare_guest.run(
        f"""kill -STOP {pid}
        {VALGRIND} sonded -o /w/clean.sonde -e sched -e ftrace:print --sample 49 --all -- workload markers 500"""
    )
    info = document("info", bare_guest.work / "clean.sonde")
    assert info["complete"] and info["events"] > 500 and info["samples"] > 0
    assert document("maps", bare_guest.work / "clean.sonde", "--pid", pid)


def test_valgrind_finds_a_generation_that_is_left_unset(bare_guest):
    command = f"{VALGRIND} --exit-on-first-error=yes --track-origins=yes sonded_unset_generation -o /tmp/bad -- true"
    output = bare_guest.run(command, status=99)
    assert "ninitialised" in output and "parse_maps_line" in output
    bare_guest.serve()


def test_events_cost_no_allocations(bare_guest):
    def count(markers):
        command = f"sonded -o /w/heap{markers}.sonde -e ftrace:print --buffer 4M -- workload markers {markers}"
        output = bare_guest.run(f"valgrind.bin --undef-value-errors=no {command}")
        allocations = re.findall(r"total heap usage: ([\d,]+) allocs", output)[-1]
        return document("info", bare_guest.work / f"heap{markers}.sonde")["events"], int(allocations.replace(",", ""))

    (few, before), (many, after) = count(10_000), count(100_000)
    assert (few, many) == (10_000, 100_000)
    assert after - before < (many - few) / 20
