"""--from and --to print the lines that a full replay prints for that time."""

import json

import pytest
from inputs import KEPT
from runner import sonde


def replay(file, *options):
    return sonde("replay", file, "--json", "--sysroot", KEPT, *options).stdout.splitlines()


def seconds(time_ns):
    return f"{time_ns // 10**9}.{time_ns % 10**9:09}"


def span(line):
    record = json.loads(line)
    since_ns = record["fields"]["since_ns"] if record["kind"] == "loss" else None
    return record["time_ns"] if since_ns is None else since_ns, record["time_ns"]


@pytest.mark.parametrize("name", ["armhf", "ppc32", "arm64", "s390x"])
def test_a_window_is_a_part_of_the_full_replay(name):
    file = KEPT / f"{name}.sonde"
    lines = replay(file)
    spans = list(map(span, lines))
    edges = [spans[(len(lines) - 1) * part // 4][1] for part in range(5)]
    for first, last in zip(edges, edges[1:]):
        expected = [line for line, (since, until) in zip(lines, spans) if until >= first and since <= last]
        assert 0 < len(expected) < len(lines)
        assert replay(file, "--from", seconds(first), "--to", seconds(last)) == expected
