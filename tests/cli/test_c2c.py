"""`sonde c2c` on built files."""

import json
import re

import memory_samples as m
import pytest
from inputs import KEPT, shared_file
from made_samples import instructions, tool
from perf_data import KERNEL, SHARED
from profiles import HOSTILE_COMM
from runner import sonde

HEAP = 0x1000_0000


@pytest.fixture
def c2c(tmp_path):
    def run(file, *options, status=0):
        path = file.write(tmp_path / "perf.data") if isinstance(file, m.MemoryFile) else file
        return sonde("c2c", path, "--sysroot", tmp_path, *options, status=status)

    return run


@pytest.fixture
def lines(c2c):
    def run(file, *options):
        return json.loads(c2c(file, "--json", *options).stdout)["lines"]

    return run


def heap_file(*samples, **form):
    """Each sample is an offset in the heap, a source and a thread."""
    file = m.MemoryFile(**form)
    file.map(100, HEAP)
    for offset, source, tid in samples:
        file.sample(HEAP + offset, source, tid)
    return file


def column(rows, key):
    return [row[key] for row in rows]


def test_both_tables_put_the_most_hitm_first(c2c, lines):
    counts = [13, 1475, 16, 23]
    apart = heap_file(*((64 * i, m.LOCAL_HITM, 100) for i, count in enumerate(counts) for _ in range(count)))
    assert column(lines(apart), "hitm") == [1475, 23, 16, 13]
    assert re.findall(r"(?m)^0x\w+ +[\d.]+% +(\d+)", c2c(apart).stdout) == ["1475", "23", "16", "13"]
    together = heap_file(*((8 * i, m.REMOTE_HITM, 100 + i) for i, count in enumerate(counts) for _ in range(count)))
    assert column(lines(together)[0]["details"], "hitm") == [1475, 23, 16, 13]
    assert re.findall(r"(?m)^ +0x\w+ +[\d.]+% +(\d+)", c2c(together).stdout) == ["1475", "23", "16", "13"]


def test_sort_takes_every_heading(c2c, lines):
    file = heap_file(*[(0, m.LOCAL_HITM, 100)] * 3, (8, m.L1_STORE, 101), (64, m.REMOTE_HITM, 100))
    assert column(lines(file, "--sort", "Remote-HITM"), "address") == ["0x10000040", "0x10000000"]
    assert column(lines(file, "--sort", "stores")[0]["details"], "offset") == [8, 0]
    headings = set(" ".join(re.findall(r"(?m)^(?:address|offset) .*", c2c(file).stdout)).split())
    assert {"share", "store_l1_hit", "symbol"} < headings
    for heading in headings - {"sharing", "memory"}:
        c2c(file, "--sort", heading)


@pytest.mark.parametrize(
    "verdict, words, samples",
    [
        ("false", "0x0, 0x8 are used by one thread each", [(0, m.LOCAL_HITM, 1), (8, m.LOCAL_HITM, 2)]),
        ("false", "wider than 2 bytes", [(0, m.LOCAL_HITM, 1), (2, m.L1_STORE, 2)]),
        ("false", "only read offset 0x0", [(0, m.LOCAL_HITM, 1), (0, m.LOCAL_HITM, 2), (32, m.L1_STORE, 3)]),
        ("false", "0x20 is used by one", [(0, m.L1_STORE, 1), (0, m.L1_STORE, 2), (32, m.LOCAL_HITM, 3)]),
        ("true", "use offset 0x8, with writes", [(8, m.LOCAL_HITM, 1), (8, m.L1_STORE, 2), (16, m.L1_LOAD, 2)]),
        ("true", "with writes", [(8, m.LOCAL_HITM | m.LOCKED, 1), (8, m.LOCAL_HITM, 2)]),
        ("true", "no store was sampled", [(8, m.LOCAL_HITM, 1), (8, m.LOCAL_HITM, 2)]),
        ("true", "0x0", [(0, m.LOCAL_HITM, 1)] * 9 + [(0, m.L1_STORE, 2), (8, m.LOCAL_HITM, 3)]),
        ("mixed", "0x8 is used by one", [(0, m.LOCAL_HITM, 1), (0, m.L1_STORE, 2), (8, m.LOCAL_HITM, 3)]),
        ("unknown", "only one thread", [(0, m.LOCAL_HITM, 1), (8, m.L1_STORE, 1)]),
    ],
)
def test_sharing_is_judged_with_a_reason(c2c, lines, verdict, words, samples):
    (line,) = lines(heap_file(*samples))
    assert line["sharing"] == verdict
    assert words in line["sharing_reason"]
    assert line["sharing_reason"] in c2c(heap_file(*samples)).stdout


@pytest.mark.parametrize("path, inode", [(b"//anon", 0), (b"/usr/bin/shop", 5), (None, 0)])
def test_one_address_in_two_processes_is_two_lines(c2c, lines, path, inode):
    file = m.MemoryFile()
    if path:
        file.map(100, HEAP, path, inode)
    file.fork(100, 200)
    for pid in (100, 200, 200):
        file.sample(HEAP, m.LOCAL_HITM, pid, pid)
    found = lines(file, "--line", hex(HEAP + 9))
    assert [(line["addresses"][0]["pid"], line["hitm"]) for line in found] == [(200, 2), (100, 1)]
    assert set(column(found, "memory")) == {"private" if path else "unknown"}
    assert ("counted apart" in c2c(file).stdout) == (not path)


def test_a_new_program_has_new_memory(lines):
    file = heap_file((0, m.LOCAL_HITM, 100))
    file.name(100, 100, b"next", by_exec=True)
    file.map(100, HEAP)
    file.sample(HEAP, m.LOCAL_HITM, 100)
    file.map(100, HEAP)  # As the heap grows.
    file.sample(HEAP, m.LOCAL_HITM, 100)
    assert column(lines(file), "hitm") == [2, 1]


def test_shared_memory_is_one_line_at_any_address(c2c, lines):
    file = m.MemoryFile()
    file.map(100, HEAP, b"/dev/zero (deleted)", 7, SHARED)
    file.map(200, 0x5000_0000, b"/dev/zero (deleted)", 7, SHARED, offset=0x1000)
    file.map(300, HEAP, b"/dev/zero (deleted)", 8, SHARED)
    for pid, address in ((100, HEAP + 0x1040), (200, 0x5000_0048), (300, HEAP + 0x1040)):
        file.sample(address, m.LOCAL_HITM, pid, pid)
    assert column(lines(file), "hitm") == [2, 1]
    (line,) = lines(file, "--line", "50000040")
    assert (line["hitm"], line["memory"], line["file_offset"], line["sharing"]) == (2, "shared", "0x1040", "false")
    assert line["addresses"] == [{"pid": 100, "address": "0x10001040"}, {"pid": 200, "address": "0x50000040"}]
    assert "At 0x50000040 in pid 200" in c2c(file).stdout


@pytest.mark.parametrize("arch, kernel", [("x86_64", 0xFFFF_8880_0000_0000), ("armv7l", 0xC000_0000)])
def test_kernel_memory_is_everyones_and_a_copy_to_user_memory_is_the_processs(lines, arch, kernel):
    file = heap_file((0, m.LOCAL_HITM, 100), arch=arch)
    for pid in (0, 100, 200):
        file.sample(kernel + 0x100_0000, m.LOCAL_HITM, pid, pid, kernel + 0x8000, KERNEL)
    for pid in (100, 200):
        file.sample(HEAP, m.LOCAL_HITM, pid, pid, kernel + 0x8000, KERNEL)
    assert [(line["memory"], line["hitm"]) for line in lines(file)] == [("kernel", 3), ("private", 2), ("unknown", 1)]


def test_arm64s_pointer_tags_are_no_part_of_an_address(lines):
    file = heap_file((0, m.LOCAL_HITM, 100), (0xB4 << 56, m.LOCAL_HITM, 101), arch="aarch64")
    assert [(line["address"], line["hitm"]) for line in lines(file)] == [("0x10000000", 2)]


@pytest.mark.parametrize(
    "form, options, size, origin",
    [
        ({"caches": ((1, "Instruction", 128), (1, "Data", 32), (2, "Unified", 64))}, [], 32, "recording"),
        ({"caches": ((1, "Data", 64), (1, "Data", 128)), "order": ">"}, [], 128, "recording"),
        ({"caches": ((1, "Data", 0),)}, [], 64, "assumed"),
        ({"caches": ((1, "Data", 1 << 31),)}, [], 64, "assumed"),
        ({"caches": (), "arch": "ppc64le"}, [], 128, "assumed"),
        ({}, ["--line-size", "256"], 256, "option"),
    ],
)
def test_the_line_size_is_the_targets(c2c, form, options, size, origin):
    file = heap_file(*((offset, m.LOCAL_HITM, 100) for offset in range(0, 256, 8)), **form)
    result = c2c(file, "--json", *options)
    report = json.loads(result.stdout)
    assert (report["line_size"], report["line_size_from"], len(report["lines"])) == (size, origin, 256 // size)
    assert (f"{size} bytes are assumed" in result.stderr) == (origin == "assumed")


def test_details_name_the_code(c2c, lines, tmp_path):
    (tmp_path / "shop.c").write_text("long sold;\nvoid sell(void) {\n  ++sold;\n}\n")
    tool("gcc", "-g", "-O2", "-shared", "-fPIC", "shop.c", "-o", "shop", arch="x86_64", cwd=tmp_path)
    address = min(at for at, label in instructions(tmp_path / "shop", "x86_64").items() if label == "sell")
    file = heap_file()
    file.map(100, m.CODE, b"/shop", inode=5, code=True)
    file.name(100, 101, b"till")
    for weight in (100, 0, 301):
        file.sample(HEAP + 8, m.LOCAL_HITM, 101, ip=m.CODE + address, weight=weight)
    (detail,) = lines(file)[0]["details"]
    expected = {"offset": 8, "tid": 101, "comm": "till", "symbol": "sell", "line": 3, "weight": 200, "cpus": [1]}
    assert {key: detail[key] for key in expected} == expected
    assert re.search(rf"100/101 till +{m.CODE + address:#x} +sell\+0x0 .*shop.c:3", c2c(file).stdout)


def test_names_from_the_device_stay_text(c2c, lines):
    file = m.MemoryFile()
    file.map(100, HEAP, b"/a\x1b[2J\n\xff", 5, SHARED)
    file.map(100, m.CODE, b"/b\x1b[2J\r", 6, code=True)
    file.name(100, 100, HOSTILE_COMM)
    file.sample(HEAP, m.LOCAL_HITM, 100)
    text = c2c(file).stdout
    assert re.fullmatch(r"[ -~\n]+", text) and r"<b>\x1b\xfe;" in text and r"/a\x1b[2J\x0a\xff" in text
    assert lines(file)[0]["details"][0]["comm"] == HOSTILE_COMM.decode(errors="replace")
    assert re.fullmatch(r"[ -~\n]+", c2c(m.MemoryFile(arch="\x1b[2J"), status=1).stderr)


def test_every_sample_and_loss_is_accounted_for(c2c):
    file = heap_file((0, m.L1_LOAD, 1), (0, m.L1_STORE, 2), (0, m.PREFETCH, 1), *[(0, m.NO_SOURCE, 1)] * 2)
    for _ in range(3):
        file.sample(0, m.L1_LOAD, 1)
    file.lost(7)
    report = json.loads(c2c(file, "--json").stdout)
    assert [report[key] for key in ("samples", "memory_samples", "lost", "contended")] == [8, 2, 7, False]
    assert report["skipped"] == {"no_address": 3, "no_source": 2, "not_load_or_store": 1}
    text = c2c(file).stdout
    assert text.startswith("2 memory samples (1 load, 1 store), and no contention")
    assert "3 samples without a data address" in text and "lost 7" in text


@pytest.mark.parametrize("source, words", [(m.L1_STORE, "takes loads"), (m.LOAD | m.HIT | m.L1, "does not tell")])
def test_samples_that_could_not_show_contention_do_not_deny_it(c2c, source, words):
    file = heap_file((0, source, 1))
    text, result = c2c(file).stdout, c2c(file, "--json")
    assert words in text and "no contention" not in text
    assert words in result.stderr and json.loads(result.stdout)["contended"] is None


def test_line_shows_a_quiet_line_and_refuses_an_unsampled_one(c2c, lines):
    file = heap_file(*((64 * i, m.LOCAL_HITM, 1) for i in range(12)), (0x1008, m.L1_LOAD, 1))
    assert "2 further lines" in c2c(file).stdout
    assert column(lines(file, "--line", "0X10001010"), "sharing") == ["none"]
    result = c2c(file, "--line", "0x2000", status=1)
    assert result.stdout == "" and "0x2000" in result.stderr


@pytest.mark.parametrize("option, value", [("--line", "0xg"), ("--line", ""), ("--sort", "x"), ("--line-size", "48")])
def test_wrong_usage(c2c, option, value):
    assert option in c2c(heap_file(), option, value, status=2).stderr


def check_refusal(c2c, file, *words):
    for form in ([], ["--json"]):
        result = c2c(file, *form, status=1)
        assert result.stdout == ""
        assert all(word in result.stderr for word in words), result.stderr


@pytest.mark.parametrize("arch, unit", [("aarch64", "SPE"), ("armv7l", "most ARM32 cores"), ("i686", "PEBS")])
def test_without_memory_samples_it_names_what_is_missing(c2c, arch, unit):
    sample = (0, m.NO_SOURCE, 1)
    check_refusal(c2c, heap_file(arch=arch), "no samples", unit)
    check_refusal(c2c, heap_file(sample, arch=arch, fields="source"), "no data addresses", unit)
    check_refusal(c2c, heap_file(sample, arch=arch, fields="address"), "no data source", unit)
    check_refusal(c2c, heap_file(sample, arch=arch), "no data source", unit)


@pytest.mark.parametrize("name, unit", [("arm64", "SPE"), ("armhf", "most ARM32 cores"), ("s390x", "s390x has no")])
def test_real_recordings_without_memory_samples(c2c, name, unit):
    check_refusal(c2c, KEPT / f"{name}.sonde", "no data addresses", unit)


def test_a_trace_dat_has_no_memory_samples(c2c):
    path = shared_file("corpus/trace-dat/arm64-sched-load.dat")
    check_refusal(c2c, path, "a trace.dat holds trace events")


def test_replay_shows_the_access(tmp_path):
    path = heap_file((8, m.REMOTE_HITM | m.LOCKED, 1)).write(tmp_path / "perf.data")
    text = sonde("replay", path).stdout
    assert text.endswith(" data=0x10000008 (load, remote cache, HITM, locked) weight=90\n")
