"""The kernel's own text of a buffer, as the measure of ours."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from harness import INSTANCE, Guest
from runner import replay

LINE = re.compile(r" *.{1,16}?-(\d+) +\[(\d+)\] (?:[^ ]+ )? *(\d+)\.(\d{6}): (.*)")


class Line(NamedTuple):
    tid: int
    cpu: int
    time_us: int
    text: str


def parse(text: str) -> list[Line]:
    lines: list[Line] = []
    for line in text.split("\n")[:-1]:
        if match := LINE.fullmatch(line):
            lines.append(Line(int(match[1]), int(match[2]), int(match[3] + match[4]), match[5]))
        elif lines and not line.startswith("##### CPU"):
            lines[-1] = lines[-1]._replace(text=lines[-1].text + "\n" + line)
    return lines


def record_both(
    guest: Guest, path: Path, load: str, *arguments: object, buffer: str = INSTANCE
) -> list[tuple[Line, Any]]:
    """Pairs each line of the kernel's text with our event. Reading consumes, so sonded is held until it is saved."""
    with guest.recording(path, *arguments):
        guest.run(
            f"""killall -STOP sonded
            {load}
            echo 0 > {buffer}/tracing_on
            cat {buffer}/trace > /tmp/trace.txt
            cp /tmp/trace.txt /w/trace.txt
            killall -CONT sonded"""
        )
    theirs, ours = defaultdict(list), defaultdict(list)
    for line in parse((guest.work / "trace.txt").read_bytes().decode(errors="replace")):
        theirs[line.cpu].append(line)
    for event in replay(path):
        assert event["kind"] == "event", event
        ours[event["cpu"]].append(event)
    # What sonded read before it was held is not in the text.
    pairs = [pair for cpu, lines in theirs.items() for pair in zip(lines, ours[cpu][-len(lines) :], strict=True)]
    for line, event in pairs:
        # The kernel's reader leaves out the time of discarded events, so its times can be a little early.
        assert line.tid == event["tid"] and abs(event["time_ns"] / 1000 - line.time_us) < 1000, (line, event)
    return pairs


def text_of(line: Line, event: Any) -> str:
    """The kernel's text in the form that `replay --json` promises."""
    return line.text.removeprefix(event["event"] + ": ")
