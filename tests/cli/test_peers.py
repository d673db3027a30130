"""Sonde against perf and trace-cmd, on files that those tools and simpleperf wrote."""

import json
import re
import struct
import subprocess
import sys
from collections import Counter

import pytest
from exports import in_seconds
from inputs import SHARED, unpacked
from runner import SONDE, attempt, run


def manifest(folder):
    """The corpus files in a folder, each with what its peer made of it."""
    path = SHARED / "corpus/MANIFEST.tsv"
    rows = [line.split("\t") for line in path.read_text().splitlines()] if path.exists() else []
    return {SHARED / "corpus" / row[0]: row[-1] for row in rows if row[0].startswith(folder)}


def cases(paths):
    absent = pytest.param(None, marks=pytest.mark.skip(reason=f"no outside files in {SHARED}"))
    return [pytest.param(path, id=path.name) for path in paths] if manifest("") else [absent]


PERF_FILES = [path for path, result in manifest("perf-data/").items() if re.fullmatch(r"\d+ SAMPLE records", result)]
WITHOUT_SAMPLES = [path.name for path, result in manifest("perf-data/").items() if result == "0 SAMPLE records"]
# perf refuses these for their attrs alone, and is given a copy with shorter ones. Left out: COMPRESSED2, which it does
# not know, and a group sampled by its leader, where it makes up a sample for each member.
NEWER_FILES = [path for path in manifest("perf-data/") if re.search(r"(6.5-zstd|zstd-dwarf|tracepoints)\.", path.name)]
PERF_FILES += NEWER_FILES + sorted(SHARED.glob("fixtures/*.perf.data*"))


def readable_by_perf(path, folder):
    if path not in NEWER_FILES:
        return path
    data = bytearray(path.read_bytes())
    entry_size, offset, size = struct.unpack_from("<3Q", data, 16)
    entries = [data[at : at + entry_size] for at in range(offset, offset + size, entry_size)]
    table = b"".join(entry[:4] + struct.pack("<I", 128) + entry[8:128] + entry[-16:] for entry in entries)
    data[offset : offset + len(table)] = table
    struct.pack_into("<3Q", data, 16, 144, offset, len(table))
    (folder / path.name).write_bytes(data)
    return folder / path.name


def replayed(path, kind, home):
    lines = [json.loads(line) for line in run(SONDE, "replay", "--json", path, home=home).splitlines()]
    times = [line["time_ns"] for line in lines]
    assert times == sorted(times)
    return [line for line in lines if line["kind"] == kind]


def byte_order(path, home):
    return json.loads(run(SONDE, "info", "--json", path, home=home))["byte_order"]


def perf_script(path, *options, home):
    return run("perf", "script", "-f", "-i", path, "--no-itrace", "--ns", "-G", *options, home=home).splitlines()


def assert_same(ours, theirs):
    """Order is left out: the tools break ties in time differently."""
    ours, theirs = Counter(ours), Counter(theirs)
    only = {"sonde": list(ours - theirs)[:3], "peer": list(theirs - ours)[:3]}
    assert not any(only.values()), str(only)


PERF_SAMPLE = re.compile(
    r" *(?P<pid>-?\d+)/(?P<tid>-?\d+) +(?:\[(?P<cpu>-?\d+)\] +)?(?P<time>\d+\.\d{9}): +(?P<period>\d+) +"
    r"(?P<event>.+?): +(?P<address>[0-9a-f]+) \((?P<file>.*)\)"
)


def sonde_maps(path, home):
    return json.loads(run(SONDE, "maps", "--json", path, home=home))


def file_as_perf_names_it(sample, kernel_maps):
    # Sonde files all that ran in kernel mode under the kernel; perf has no name for what lies outside its maps.
    address = int(sample["address"], 16)
    if sample["mode"] == "kernel" and not any(start <= address < end for start, end in kernel_maps):
        assert sample["file"] == "[kernel.kallsyms]" and sample["symbol"] is None
        return "[unknown]"
    return sample["file"] or "[unknown]"


@pytest.mark.parametrize("path", cases(PERF_FILES))
def test_samples_equal_perf_script(path, tmp_path):
    path = unpacked(path, tmp_path)
    copy = readable_by_perf(path, tmp_path)
    trial = attempt("perf", "script", "-f", "-i", copy, "--no-itrace", "-F", "cpu", home=tmp_path)
    has_cpu = b"do not have CPU" not in trial.stderr
    fields = "pid,tid,time,period,event,ip,dso" + (",cpu" if has_cpu else "")
    theirs = []
    for line in perf_script(copy, "-F", fields, home=tmp_path):
        match = PERF_SAMPLE.fullmatch(line)
        assert match, line
        time, pid, tid, period = (int(match[key].replace(".", "")) for key in ("time", "pid", "tid", "period"))
        # An old kernel gives 0 for a thread that has been reaped, and perf takes that for the idle thread's ID.
        tid = -1 if tid == 0 and pid > 0 else tid
        # Sonde keeps the kernel's mark apart from the path; the test of the maps compares it.
        file = match["file"].removesuffix(" (deleted)")
        cpu = int(match["cpu"] or -1)
        theirs.append((time, pid, tid, period, cpu, match["event"], int(match["address"], 16), file))

    maps = sonde_maps(path, tmp_path)
    kernel_maps = [(int(each["start"], 16), int(each["end"], 16)) for each in maps if each["pid"] is None]
    ours = []
    for sample in replayed(path, "sample", tmp_path):
        numbers = [-1 if sample[key] is None else sample[key] for key in ("time_ns", "pid", "tid", "period", "cpu")]
        file = file_as_perf_names_it(sample, kernel_maps)
        ours.append((*numbers, sample["counter"].strip(), int(sample["address"], 16), file))
    assert bool(theirs) != (path.name in WITHOUT_SAMPLES)
    assert_same(ours, theirs)


PERF_SHARE = re.compile(r"^ *([\d.]+)% +(\d+) +(\d+) +(.*?) *$", re.MULTILINE)


def perf_shares(path, home):
    """For each event, rows of a percentage, samples, their periods and a thread name."""
    options = "-f --stdio --no-itrace --no-group --no-branch-stack --no-children -g none -w 8,12,20,20 -s comm".split()
    text = run("perf", "report", "-i", path, *options, "-F", "overhead,sample,period,comm", home=home)
    tables = re.findall(r"(?ms)^# Samples: \S+ +of events? '(.*?)'$(.*?)(?=^# Samples|\Z)", text)
    return {event.strip(): rows for event, table in tables if (rows := PERF_SHARE.findall(table))}


@pytest.mark.parametrize("path", cases(PERF_FILES))
def test_shares_equal_perf_report(path, tmp_path):
    path = unpacked(path, tmp_path)
    theirs = perf_shares(readable_by_perf(path, tmp_path), tmp_path)
    counters = json.loads(run(SONDE, "report", path, "--json", "--sysroot", tmp_path, home=tmp_path))["counters"]
    assert bool(theirs) != (path.name in WITHOUT_SAMPLES)
    assert {counter["name"].strip() for counter in counters} == theirs.keys()
    for counter in counters:
        rows, weights = theirs[counter["name"].strip()], Counter()
        assert [counter["samples"], counter["weight"]] == [sum(int(row[column]) for row in rows) for column in (1, 2)]
        for row in counter["rows"]:
            weights["swapper" if row["comm"] == "<idle>" else row["comm"]] += row["weight"]
        # Where a thread's name is not known, perf gives it a later one, its ID, or the idle thread's.
        unnamed = weights.pop(None, 0)
        assert weights.keys() <= {comm for *_, comm in rows}
        for percent, _, period, comm in rows:
            guessed = int(period) - weights[comm]
            assert 0 <= guessed <= unnamed, comm
            assert 100 * (weights[comm] + guessed) / counter["weight"] == pytest.approx(float(percent), abs=0.006)


PERF_MAP = re.compile(
    r".*PERF_RECORD_MMAP2? (?P<pid>-?\d+)/-?\d+: \[(?P<start>\w+)\((?P<size>\w+)\) @ (?P<offset>\w+)"
    r"(?: (?P<major>\w+):(?P<minor>\w+) (?P<inode>\d+) (?P<generation>\d+))?\]: (?P<access>\S+) (?P<path>.*)"
)


@pytest.mark.parametrize("path", cases(PERF_FILES))
def test_maps_equal_perf_script(path, tmp_path):
    path = unpacked(path, tmp_path)
    # perf 6.1 does not swap a map's protection (util/session.c perf_event__mmap2_swap), and prints none at all.
    is_foreign = byte_order(path, tmp_path) != sys.byteorder
    theirs = set()
    for line in perf_script(readable_by_perf(path, tmp_path), "-F", "pid,time", "--show-mmap-events", home=tmp_path):
        if "PERF_RECORD_MMAP" not in line:
            continue
        match = PERF_MAP.fullmatch(line)
        assert match, line
        start, size, offset = (int(match[key], 16) for key in ("start", "size", "offset"))
        file = (int(match["major"] or "0", 16), int(match["minor"] or "0", 16), int(match["inode"] or 0))
        # perf prints a generation for the maps that it made up at time 0, though /proc has none to give.
        generation = 0 if " 0.000000000:" in line else int(match["generation"] or 0)
        # The kernel's name is followed by that of a symbol, which perf drops as well when it names a sample's file.
        name = re.sub(r"^(\[kernel\.kallsyms\]).*", r"\1", match["path"])
        end = min(start + size, 2**64 - 1)
        # Linux 4.0 gave no protection for a map without a file, but the record's own flag still says that it is code.
        executable = "x" in match["access"] or (name, match["access"]) == ("[vdso]", "---p")
        theirs.add((int(match["pid"]), start, end, offset, *file, generation, None if is_foreign else executable, name))

    maps = sonde_maps(path, tmp_path)
    assert maps and all(each["generation"] is None for each in maps if each["synthesized"])
    ours = {
        (
            -1 if each["pid"] is None else each["pid"],
            *(int(str(each[key]), 0) for key in ("start", "end", "offset")),
            *(int(each[key] or 0) for key in ("major", "minor", "inode", "generation")),
            None if is_foreign else each["executable"],
            each["path"] + (" (deleted)" if each["deleted"] else ""),
        )
        for each in maps
    }
    assert_same(ours, theirs)


@pytest.mark.parametrize("path", cases(path for path in PERF_FILES if re.search("piped|six-events", path.name)))
def test_a_perf_data_reads_the_same_from_a_pipe(path, tmp_path):
    piped = subprocess.run([SONDE, "replay", "--json", "-"], input=path.read_bytes(), capture_output=True, check=True)
    assert piped.stdout.decode() == run(SONDE, "replay", "--json", path, home=tmp_path) != ""


TRACE_EVENT = re.compile(r"^.*?-(\d+) +\[(\d+)\] +(\d+)\.(\d{9}): (\w+): *", re.MULTILINE)


def is_same_value(ours, theirs, order):
    """trace-cmd takes a number's base, padding and sign from the print format, and shows an array as its bytes."""
    if isinstance(ours, list):
        array = re.fullmatch(r"ARRAY\[(.*)\]", theirs)
        data = bytes.fromhex(array[1].replace(",", "")) if array else None
        return any(
            data == b"".join((int(str(item), 0) % 256**size).to_bytes(size, order) for item in ours)
            for size in (1, 2, 4, 8)
        )
    if str(ours).rstrip("\n") == theirs:
        return True
    if not re.fullmatch(r"-?\d+|0x[0-9a-f]+", str(ours)):
        return False
    number = int(str(ours), 0)
    forms = {number} | {number % 2**bits for bits in (32, 64) if number < 0}
    decimal = re.fullmatch(r"-?\d+", theirs) and int(theirs) in forms
    return bool(decimal or re.fullmatch(r"(0x)?[0-9a-f]+", theirs) and int(theirs, 16) in forms)


def is_same_field(event, field, printed, order, formats):
    value = event["fields"][field]
    match event["event"], field:
        case "bprint", "fmt":  # Sonde gives the string, trace-cmd the address that the file lists it under.
            return value == formats[printed].encode().decode("unicode_escape")
        case "bprint", "buf":  # The format declares no size, so trace-cmd prints 0 whatever the arguments were.
            return printed == "0" and isinstance(value, list)
        case "print", "ip" if not printed.startswith("0x"):  # trace-cmd names the address, as Sonde's text does.
            return event["text"].startswith(printed + ": ")
        case "kernel_stack", "caller":  # trace-cmd prints the 8 slots that the format declares, not the `size` in use.
            slots = [item.strip() for item in printed.removeprefix("ARRAY[").removesuffix("]").split(",")]
            shown = ", ".join(slots[: len(slots) // 8 * min(len(value), 8)])
            return len(value) == event["fields"]["size"] and is_same_value(value[:8], f"ARRAY[{shown}]", order)
    return is_same_value(value, printed, order)


@pytest.mark.parametrize("path", cases(path for path in manifest("trace-dat/") if re.search("bprint|i686", path.name)))
def test_either_form_of_trace_cmds_times_is_read_alike(path, tmp_path):
    """These are the files with an empty clock option."""
    usual, bare = (run("trace-cmd", "report", "-R", form, "-i", path, home=tmp_path) for form in ("-t", "--raw-ts"))
    assert TRACE_EVENT.search(usual) and not TRACE_EVENT.search(bare)
    assert in_seconds(bare).splitlines() == in_seconds(usual).splitlines()


@pytest.mark.parametrize("path", cases(manifest("trace-dat/")))
def test_events_equal_trace_cmd_report(path, tmp_path):
    order = byte_order(path, tmp_path)
    listed = run("trace-cmd", "dump", "--printk", "-i", path, home=tmp_path)
    formats = dict(re.findall(r'^(0x\w+) : "(.*)"$', listed, re.MULTILINE))
    parts = TRACE_EVENT.split(in_seconds(run("trace-cmd", "report", "-R", "-t", "-i", path, home=tmp_path)))[1:]
    theirs = [parts[at : at + 6] for at in range(0, len(parts), 6)]
    ours = replayed(path, "event", tmp_path)
    assert len(ours) == len(theirs) > 0
    wrong = {}
    for event, (tid, cpu, seconds, fraction, name, text) in zip(ours, theirs):
        head = [event[key] for key in ("time_ns", "cpu", "tid", "event")]
        assert head == [int(seconds + fraction), int(cpu), int(tid), name]
        values = re.fullmatch(" ".join(f"{field}=(.*?)" for field in event["fields"]), text.rstrip("\n"), re.DOTALL)
        assert values, (event, text)
        for (field, value), printed in zip(event["fields"].items(), values.groups()):
            if not is_same_field(event, field, printed, order, formats):
                wrong.setdefault((name, field), (value, printed))
    assert not wrong, str(wrong)
