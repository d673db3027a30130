"""A window of a recording with an index leaves the frames far before it unread, and prints the same."""

import pytest
from inputs import KEPT
from runner import PROJECT, sonde
from simulation import info
from sonde_file import stretches

SOURCE = KEPT / "armhf.sonde"  # Its index has no stretches.


@pytest.mark.parametrize("age", ["new", "kept"])
@pytest.mark.parametrize("form", [[], ["--json"]])
def test_a_window_passes_over_stretches(bench, path, age, form):
    if age == "new":
        bench.record(bench.device(recording=SOURCE).address(), "-o", path).wait()
    data = bytearray((path if age == "new" else PROJECT / "tests/recordings/v1-stretches/armhf.sonde").read_bytes())
    from_ns = info(SOURCE)["last_time_ns"] - 300_000_000
    # Samples of the second before a window may name its threads.
    passed = [place for place, latest_ns in stretches(bytes(data)) if latest_ns < from_ns - 10**9]
    assert passed
    for place in passed:
        data[place.start : place.stop] = bytes(len(place))
    path.write_bytes(data)
    assert not info(path)["complete"]

    options = ["--sysroot", KEPT, "--from", f"{from_ns // 10**9}.{from_ns % 10**9:09}", *form]
    sought, read = (sonde("replay", file, *options) for file in (path, SOURCE))
    assert (sought.stdout, sought.stderr) == (read.stdout, read.stderr) and read.stdout.count("\n") > 10
