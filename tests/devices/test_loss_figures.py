"""Lost events, samples and stack copies are never added together in text."""

import re

from runner import document, sonde
from sonde_file import EVENTS, SAMPLES, STACKS, STARTED, Made


def lossy(path):
    made = Made()
    made.add(STARTED, bytes(8))
    made.marker(50, b"a")
    for number, (kind, count) in enumerate([(EVENTS, 12), (SAMPLES, 5), (STACKS, 1), (EVENTS, 8), (SAMPLES, None)], 1):
        made.loss(kind, 0, 100 * number, 100 * number + 50, count)
    return made.save(path)


def test_info_has_a_figure_for_each_unit(path):
    assert "\nlost      20 events, at least 5 samples, 1 stack copy\n" in sonde("info", lossy(path)).stdout
    assert "LOST: 1 stack copy since" in sonde("replay", path).stdout
    info = document("info", path)
    assert (info["lost"], info["lost_exact"]) == (26, False)
    assert [(each["unit"], each["count"], each["exact"]) for each in info["lost_by_unit"]] == [
        *[("events", 20, True), ("samples", 5, False), ("stack copies", 1, True)]
    ]
    assert re.search(r"(?m)^lost +0$", sonde("info", Made().save(path)).stdout)


def test_the_summary_of_a_recording_has_a_figure_for_each_unit(bench, path, tmp_path):
    device = bench.device(recording=lossy(tmp_path / "source.sonde"))
    summary = bench.record(device.address(), "-o", path, "-e", "sched").wait()
    assert " 0 samples, 20 events lost, at least 5 samples lost, 1 stack copy lost, " in summary
