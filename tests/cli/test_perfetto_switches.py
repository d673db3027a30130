"""The switches of the Perfetto export, by the rules of Perfetto's importer."""

import pytest
from inputs import KEPT, SHARED, unpacked
from perfetto_trace import Trace
from runner import document, sonde
from trace_dat import START_NS, TraceDat, one_thread_only


def export(tmp_path, path):
    result = sonde("export", path, "--to", "perfetto", "-o", tmp_path / "out.pftrace", "--sysroot", KEPT)
    return Trace(tmp_path / "out.pftrace"), result.stderr


def slices_ms(trace, cpu):
    slices, faults = trace.schedule()
    assert not faults
    return [(name, *(ns and round((ns - START_NS) / 1e6, 3) for ns in times)) for name, *times in slices[cpu]]


OUTSIDE = ["fixtures/armhf-all-events.dat.zst", "fixtures/ppc32-all-events.dat.zst"]
OUTSIDE += ["corpus/perf-data/x86_64-6.3-tracepoints.perf.data"]
OUTSIDE += [
    f"corpus/trace-dat/{name}.dat" for name in ("arm32-exynos-sched-hmp", "arm64-sched-bprint", "arm64-sched-load")
]


@pytest.mark.parametrize(
    "path", sorted(KEPT.glob("*.sonde")) + [SHARED / name for name in OUTSIDE], ids=lambda path: path.name
)
def test_perfettos_importer_finds_no_fault_in_the_switches(tmp_path, path):
    if not path.exists():
        pytest.skip(f"{path} is absent")
    path = unpacked(path, tmp_path)
    trace, messages = export(tmp_path, path)
    slices, faults = trace.schedule()
    assert not faults
    assert ("[not seen]" in messages) == any(name == "[not seen]" for each in slices.values() for name, *_ in each)
    ours = {(cpu, *times) for cpu, each in slices.items() for name, *times in each if name != "[not seen]"}
    whole = document("query", path, "SELECT cpu, from_ns, to_ns FROM slices WHERE NOT is_open AND NOT crosses_loss")
    assert whole and {tuple(map(int, row.values())) for row in whole} <= ours


def test_time_between_missing_switches_goes_to_no_real_thread(tmp_path):
    trace, messages = export(tmp_path, one_thread_only().write(tmp_path / "trace.dat"))
    assert slices_ms(trace, 0)[:5] == [
        *[("app", 0, 1), ("x", 1, 1), ("[not seen]", 1, 10), ("swapper", 10, 10), ("app", 10, 11)]
    ]
    assert slices_ms(trace, 1) == [("app", 3050, 3051), ("late", 3051, 3053), ("[not seen]", 3053, None)]
    assert "6 gaps among the switches" in messages


def test_no_slice_crosses_a_loss(tmp_path):
    data = TraceDat({7: b"app", 8: b"other"})
    data.switch(1, 0, 7).mark(2, 0, b"a").lose(0, 40).mark(50, 0, b"b").switch(51, 0, 0)
    data.lose(0, 9).running[0] = 8
    data.mark(70, 0, b"c").switch(72, 0, 0)
    trace, _ = export(tmp_path, data.write(tmp_path / "trace.dat"))
    assert slices_ms(trace, 0) == [
        *[("app", 1, 2), ("[not seen]", 2, 50), ("app", 50, 51)],
        *[("swapper", 51, 51), ("[not seen]", 51, 70), ("other", 70, 72), ("swapper", 72, None)],
    ]


def test_a_thread_that_moves_unseen_is_never_on_two_cpus(tmp_path):
    data = TraceDat({7: b"app"})
    data.switch(1, 0, 7).mark(2, 0, b"a").switch(10, 1, 7).switch(11, 1, 0).mark(20, 0, b"b").switch(21, 0, 0)
    trace, _ = export(tmp_path, data.write(tmp_path / "trace.dat"))
    assert slices_ms(trace, 0) == [("app", 1, 2), ("[not seen]", 2, 20), ("app", 20, 21), ("swapper", 21, None)]


def test_a_whole_recording_gets_no_further_switch(tmp_path):
    data = TraceDat({7: b"app", 8: b"other"})
    data.switch(1, 0, 7).wake(2, 0, 8).switch(3, 1, 8).switch(4, 0, 0).switch(5, 1, 7)
    trace, messages = export(tmp_path, data.write(tmp_path / "trace.dat"))
    assert slices_ms(trace, 1) == [("other", 3, 5), ("app", 5, None)]
    assert len(trace.events) == 5 and "[not seen]" not in messages
