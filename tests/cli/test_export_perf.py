"""The export to perf.data, against perf."""

import re
from collections import Counter

import pytest
from exports import LOSSY, Exporter
from inputs import KEPT, unpack_sysroot
from runner import SONDE

SAMPLE = re.compile(r"^ *(.*?) +(-?\d+) +\[(-?\d+)\] +(\d+)\.(\d{9}): +(\S+): ?(.*)$", re.MULTILINE)
OTHER_FIELDS = "-F", "sw:comm,tid,cpu,time,event", "-F", "hw:comm,tid,cpu,time,event"


@pytest.fixture
def exporter(tmp_path):
    return Exporter(tmp_path)


def script(exporter, path, fields, *options):
    return exporter.run("perf", "script", "-f", "-i", path, "--ns", "--no-itrace", "-F", fields, *options)


def name_of(record):
    return record.get("counter") or f"{record['system']}:{record['event']}"


@pytest.mark.parametrize("name", [*LOSSY, "armhf-light-stacks.sonde", "corpus/trace-dat/arm32-exynos-bprint.dat"])
def test_perf_has_every_event_and_sample(exporter, name):
    path = exporter.find(name)
    exported = exporter.export(path, "perf.data")
    ours = exporter.replay(path, "event", "sample")
    theirs = SAMPLE.findall(script(exporter, exported, "trace:comm,tid,cpu,time,event,trace", "-G", *OTHER_FIELDS))
    assert len(theirs) == len(ours) > 0
    for (comm, tid, cpu, seconds, fraction, event, text), record in zip(theirs, ours):
        assert [int(seconds + fraction), int(cpu), int(tid)] == [record[key] for key in ("time_ns", "cpu", "tid")]
        assert event == name_of(record)
        assert comm == {"<idle>": "swapper", None: comm}.get(record["comm"], record["comm"])
        if event in ("ftrace:print", "ftrace:bprint"):
            assert text.partition(": ")[2] == record["text"].partition(": ")[2]
        elif event.startswith("sched:") and event != "sched:sched_switch":  # A plugin shortens that one.
            assert text == record["text"]

    report = exporter.run(
        "perf", "report", "-i", exported, "--stdio", "--sort", "comm", "-n", "--no-children", "-g", "none"
    )
    tables = re.split(r"(?m)^# Samples: .* of event '(.*)'$", report)[1:]
    counts = [sum(map(int, re.findall(r"(?m)^ +[\d.]+% +(\d+) ", table))) for table in tables[1::2]]
    assert +Counter(dict(zip(tables[::2], counts))) == Counter(map(name_of, ours))
    assert f"# Total Lost Samples: {exporter.info(path)['lost']}\n" in re.sub(r"(Lost Samples: \d+).*", r"\1", report)


@pytest.mark.parametrize("name", LOSSY)
def test_perf_shows_each_gap_on_its_cpu(exporter, name):
    path = exporter.find(name)
    exported = exporter.export(path, "perf.data")
    text = script(exporter, exported, "cpu,time", "-G", "--show-lost-events")
    theirs = re.findall(r"\[(\d+)\] +(\d+)\.(\d{9}): PERF_RECORD_LOST lost (\d+)", text)
    ours = [loss for loss in exporter.replay(path, "loss") if loss["fields"]["cause"] != "throttled"]
    assert [(int(cpu), int(seconds + fraction), int(count)) for cpu, seconds, fraction, count in theirs] == [
        (loss["cpu"], loss["time_ns"], loss["fields"]["count"]) for loss in ours
    ]
    before, after = exporter.info(path), exporter.info(exported)
    assert before["lost"] > 0 and after["irregular"] == {}
    for key in ("lost", "lost_exact", "arch", "word_size", "byte_order", "cpus", "kernel", "clock", "wall_offset_ns"):
        assert after[key] == before[key]


def test_a_gap_of_unknown_size_stays_one(exporter):
    data = bytearray((KEPT / "s390x.sonde").read_bytes())
    data[len(data) // 2] ^= 0xFF
    (path := exporter.folder / "damaged").write_bytes(data)
    exported = exporter.export(path, "perf.data")
    assert "of unknown size" in exporter.warnings and not exporter.info(exported)["lost_exact"]
    assert "PERF_RECORD_LOST lost 0\n" in script(exporter, exported, "time", "-G", "--show-lost-events")


def test_perf_names_kernel_code_by_the_exported_symbols(exporter):
    path = KEPT / "ppc32.sonde"
    kallsyms, exported = exporter.export(path, "kallsyms"), exporter.export(path, "perf.data")
    assert "--to kallsyms" in exporter.warnings
    text = script(exporter, exported, "time,event,ip,sym,dso", "-G", "--kallsyms", kallsyms)
    theirs = re.findall(r"cpu-clock: +(\w+) (\S+) \(\[kernel.kallsyms\]\)", text)
    ours = [each for each in exporter.replay(path, "sample") if each["mode"] == "kernel"]
    assert theirs == [(each["address"][2:], each["symbol"]) for each in ours] != []
    listed = exporter.run("perf", "buildid-list", "-i", exported)
    assert "b7116722305463d3b137884ff01d7c272ed60e0b [kernel.kallsyms]" in listed
    assert "51c9e1fc0f382438bb148ccb80c44c52937ba6e5 /busybox/busybox" in listed


@pytest.mark.parametrize("arch", ["armhf", "s390x"])
def test_perf_shows_the_stacks_that_it_cannot_unwind(exporter, arch):
    path = exporter.find(f"fixtures/{arch}-stacks.perf.data.zst")
    unpack_sysroot(arch, exporter.folder)
    exported = exporter.export(path, "perf.data", "--sysroot", exporter.folder)
    text = script(exporter, exported, "ip,sym", "--symfs", exporter.folder, "--no-inline")
    stacks = [";".join(re.findall(r"\w+ (.*)", each)[::-1]) for each in text.strip().split("\n\n")]
    assert len([stack for stack in stacks if stack]) == exporter.info(path)["samples"]
    whole = r"main;outer;middle;qsort;qsort_r;.*;compare;leaf"
    folded = exporter.run(SONDE, "report", path, "--sysroot", exporter.folder, "--folded")
    ours = sum(map(int, re.findall(rf"(?m);{whole} (\d+)$", folded)))
    assert sum(bool(re.search(rf";{whole}$", stack)) for stack in stacks) == ours > 1000
    report = exporter.run(
        "perf", "report", "-i", exported, "--symfs", exporter.folder, "--stdio", "-g", "none", "-s", "sym"
    )
    assert float(re.search(r"([\d.]+)% +[\d.]+% +\[\.\] main\b", report)[1]) > 90

    copies = exporter.export(path, "perf.data", "--stack-copies")
    assert exporter.run(SONDE, "report", copies, "--sysroot", exporter.folder, "--folded") == folded
    assert script(exporter, copies, "time,uregs", "-G") == script(exporter, path, "time,uregs", "-G")


@pytest.mark.parametrize(
    "name, fields",
    [
        ("armv7-3.4-six-events", "dso"),
        ("x86_64-3.8-callchain", "cpu,dso"),
        ("x86_64-4.15-mem-load-latency", "addr,data_src,weight,dso"),
        ("x86_64-4.14-lost-samples", "dso"),
    ],
)
def test_perf_prints_the_same_from_a_perf_data_and_its_export(exporter, name, fields):
    path = exporter.find(f"corpus/perf-data/{name}.perf.data")
    exported = exporter.export(path, "perf.data")
    before, after = (script(exporter, each, "comm,pid,tid,time,period,event,ip," + fields) for each in (path, exported))
    assert Counter(after.split()) == Counter(before.split()) and len(before) > 1000
    assert exporter.info(exported)["lost"] == exporter.info(path)["lost"]


def test_samples_without_a_cpu_are_on_the_first(exporter):
    path = exporter.find("corpus/perf-data/x86_64-4.14-lost-samples.perf.data")
    count = exporter.info(path)["samples"]
    exported = exporter.export(path, "perf.data")
    assert f"{count:,} samples put on CPU 0" in exporter.warnings
    report = exporter.run("perf", "report", "-i", exported, "--stdio", "-C", "0", "-F", "sample,cpu")
    assert sum(map(int, re.findall(r"(?m)^ +(\d+) +0+ *$", report))) == count
