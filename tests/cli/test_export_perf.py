"""The export to perf.data, against perf."""

import re
from collections import Counter

import pytest
from exports import LOSSY, Bench
from harness import SONDE
from inputs import KEPT, unpack_sysroot

SAMPLE = re.compile(r"^ *(.*?) +(-?\d+) +\[(-?\d+)\] +(\d+)\.(\d{9}): +(\S+): ?(.*)$", re.MULTILINE)
OTHER_FIELDS = "-F", "sw:comm,tid,cpu,time,event", "-F", "hw:comm,tid,cpu,time,event"


@pytest.fixture
def bench(tmp_path):
    return Bench(tmp_path)


def script(bench, path, fields, *options):
    return bench.run("perf", "script", "-f", "-i", path, "--ns", "--no-itrace", "-F", fields, *options)


def name_of(record):
    return record.get("counter") or f"{record['system']}:{record['event']}"


@pytest.mark.parametrize("name", [*LOSSY, "armhf-light-stacks.sonde", "corpus/trace-dat/arm32-exynos-bprint.dat"])
def test_perf_has_every_event_and_sample(bench, name):
    path = bench.find(name)
    exported = bench.export(path, "perf.data")
    ours = bench.replay(path, "event", "sample")
    theirs = SAMPLE.findall(script(bench, exported, "trace:comm,tid,cpu,time,event,trace", "-G", *OTHER_FIELDS))
    assert len(theirs) == len(ours) > 0
    for (comm, tid, cpu, seconds, fraction, event, text), record in zip(theirs, ours):
        assert [int(seconds + fraction), int(cpu), int(tid)] == [record[key] for key in ("time_ns", "cpu", "tid")]
        assert event == name_of(record)
        assert comm == {"<idle>": "swapper", None: comm}.get(record["comm"], record["comm"])
        if event in ("ftrace:print", "ftrace:bprint"):
            assert text.partition(": ")[2] == record["text"].partition(": ")[2]
        elif event.startswith("sched:") and event != "sched:sched_switch":  # A plugin shortens that one.
            assert text == record["text"]

    report = bench.run(
        "perf", "report", "-i", exported, "--stdio", "--sort", "comm", "-n", "--no-children", "-g", "none"
    )
    tables = re.split(r"(?m)^# Samples: .* of event '(.*)'$", report)[1:]
    counts = [sum(map(int, re.findall(r"(?m)^ +[\d.]+% +(\d+) ", table))) for table in tables[1::2]]
    assert +Counter(dict(zip(tables[::2], counts))) == Counter(map(name_of, ours))
    assert f"# Total Lost Samples: {bench.info(path)['lost']}\n" in re.sub(r"(Lost Samples: \d+).*", r"\1", report)


@pytest.mark.parametrize("name", LOSSY)
def test_perf_shows_each_gap_on_its_cpu(bench, name):
    path = bench.find(name)
    exported = bench.export(path, "perf.data")
    text = script(bench, exported, "cpu,time", "-G", "--show-lost-events")
    theirs = re.findall(r"\[(\d+)\] +(\d+)\.(\d{9}): PERF_RECORD_LOST lost (\d+)", text)
    ours = [loss for loss in bench.replay(path, "loss") if loss["fields"]["cause"] != "throttled"]
    assert [(int(cpu), int(seconds + fraction), int(count)) for cpu, seconds, fraction, count in theirs] == [
        (loss["cpu"], loss["time_ns"], loss["fields"]["count"]) for loss in ours
    ]
    before, after = bench.info(path), bench.info(exported)
    assert before["lost"] > 0 and after["irregular"] == {}
    for key in ("lost", "lost_exact", "arch", "word_size", "byte_order", "cpus", "kernel", "clock", "wall_offset_ns"):
        assert after[key] == before[key]


def test_a_gap_of_unknown_size_stays_one(bench):
    data = bytearray((KEPT / "s390x.sonde").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (path := bench.folder / "damaged").write_bytes(data)
    exported = bench.export(path, "perf.data")
    assert "of unknown size" in bench.warnings and not bench.info(exported)["lost_exact"]
    assert "PERF_RECORD_LOST lost 0\n" in script(bench, exported, "time", "-G", "--show-lost-events")


def test_perf_names_kernel_code_by_the_exported_symbols(bench):
    path = KEPT / "ppc32.sonde"
    kallsyms, exported = bench.export(path, "kallsyms"), bench.export(path, "perf.data")
    assert "--to kallsyms" in bench.warnings
    text = script(bench, exported, "time,event,ip,sym,dso", "-G", "--kallsyms", kallsyms)
    theirs = re.findall(r"cpu-clock: +(\w+) (\S+) \(\[kernel.kallsyms\]\)", text)
    ours = [each for each in bench.replay(path, "sample") if each["mode"] == "kernel"]
    assert theirs == [(each["address"][2:], each["symbol"]) for each in ours] != []
    listed = bench.run("perf", "buildid-list", "-i", exported)
    assert "b7116722305463d3b137884ff01d7c272ed60e0b [kernel.kallsyms]" in listed
    assert "51c9e1fc0f382438bb148ccb80c44c52937ba6e5 /busybox/busybox" in listed


@pytest.mark.parametrize("arch", ["armhf", "s390x"])
def test_perf_shows_the_stacks_that_it_cannot_unwind(bench, arch):
    path = bench.find(f"fixtures/{arch}-stacks.perf.data.zst")
    unpack_sysroot(arch, bench.folder)
    exported = bench.export(path, "perf.data", "--sysroot", bench.folder)
    text = script(bench, exported, "ip,sym", "--symfs", bench.folder, "--no-inline")
    stacks = [";".join(re.findall(r"\w+ (.*)", each)[::-1]) for each in text.strip().split("\n\n")]
    assert len([stack for stack in stacks if stack]) == bench.info(path)["samples"]
    whole = r"main;outer;middle;qsort;qsort_r;.*;compare;leaf"
    folded = bench.run(SONDE, "report", path, "--sysroot", bench.folder, "--folded")
    ours = sum(map(int, re.findall(rf"(?m);{whole} (\d+)$", folded)))
    assert sum(bool(re.search(rf";{whole}$", stack)) for stack in stacks) == ours > 1000
    report = bench.run("perf", "report", "-i", exported, "--symfs", bench.folder, "--stdio", "-g", "none", "-s", "sym")
    assert float(re.search(r"([\d.]+)% +[\d.]+% +\[\.\] main\b", report)[1]) > 90

    copies = bench.export(path, "perf.data", "--stack-copies")
    assert bench.run(SONDE, "report", copies, "--sysroot", bench.folder, "--folded") == folded
    assert script(bench, copies, "time,uregs", "-G") == script(bench, path, "time,uregs", "-G")


@pytest.mark.parametrize(
    "name, fields",
    [
        ("armv7-3.4-six-events", "dso"),
        ("x86_64-3.8-callchain", "cpu,dso"),
        ("x86_64-4.15-mem-load-latency", "addr,data_src,weight,dso"),
        ("x86_64-4.14-lost-samples", "dso"),
    ],
)
def test_perf_prints_the_same_from_a_perf_data_and_its_export(bench, name, fields):
    path = bench.find(f"corpus/perf-data/{name}.perf.data")
    exported = bench.export(path, "perf.data")
    before, after = (script(bench, each, "comm,pid,tid,time,period,event,ip," + fields) for each in (path, exported))
    assert Counter(after.split()) == Counter(before.split()) and len(before) > 1000
    assert bench.info(exported)["lost"] == bench.info(path)["lost"]


def test_samples_without_a_cpu_are_on_the_first(bench):
    path = bench.find("corpus/perf-data/x86_64-4.14-lost-samples.perf.data")
    count = bench.info(path)["samples"]
    exported = bench.export(path, "perf.data")
    assert f"{count:,} samples put on CPU 0" in bench.warnings
    report = bench.run("perf", "report", "-i", exported, "--stdio", "-C", "0", "-F", "sample,cpu")
    assert sum(map(int, re.findall(r"(?m)^ +(\d+) +0+ *$", report))) == count
