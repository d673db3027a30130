"""`sonde c2c` against `perf c2c report`, which only reads files here."""

import json
import random
import re
from collections import Counter

import memory_samples as m
import pytest
from inputs import shared_file
from perf_data import SHARED
from runner import SONDE, run

# perf's columns after the share, under Sonde's names.
COLUMNS = """hitm local_hitm remote_hitm records loads stores store_l1_hit store_l1_miss store_unknown load_fill_buffer
load_l1 load_l2 load_llc local_hitm load_remote_cache remote_hitm load_local_ram load_remote_ram""".split()
PEER_COLUMNS = ["peer", "local_peer", "remote_peer", *COLUMNS[3:]]
HITMS = [m.LOCAL_HITM, m.LOCAL_HITM | m.LOCKED, m.REMOTE_HITM, m.LOAD | m.HIT | m.FAR_CACHE | m.HITM]
PEERS = [m.LOAD | m.HIT | level | m.PEER for level in (m.L2, m.L3, m.REMOTE_CACHE)]
LOAD_LEVELS = (m.L1, m.FILL_BUFFER, m.L2, m.L3, m.RAM, m.REMOTE_RAM, m.FAR_RAM, m.REMOTE_CACHE, m.FAR_CACHE)
OTHERS = [
    *(m.LOAD | m.HIT | level | m.SNOOP_HIT for level in LOAD_LEVELS),
    *(m.LOAD | level | m.SNOOP_NONE for level in (m.HIT | m.IO, m.HIT | m.UNCACHED, m.MISS | m.L3, m.NO_LEVEL)),
    *(m.STORE | level for level in (m.HIT | m.L1, m.MISS | m.L1, m.NO_LEVEL, m.HIT | m.L2)),
]
HEAP, POOL, POOL_ELSEWHERE = 0x1000_0000, 0x2000_0000, 0xB000_0000


def seeded(seed, contended=HITMS, **form):
    """80 contended lines and 10 quiet ones: two processes' heaps at one address, and a pool they share at two."""
    rng, file = random.Random(seed), m.MemoryFile(**form)
    for pid, pool in ((100, POOL), (200, POOL_ELSEWHERE)):
        file.name(pid, pid, b"shop")
        file.map(pid, m.CODE, b"/shop", inode=5, code=True)
        file.map(pid, HEAP)
        file.map(pid, pool, b"/dev/shm/pool", inode=6, flags=SHARED)
    samples = []
    for index, count in enumerate(rng.sample(range(1, 120), 80) + [0] * 10):
        for source in rng.choices(contended, k=count) + rng.choices(OTHERS, k=rng.randrange(1, 60)):
            pid = [100, 200, rng.choice([100, 200])][index % 3]
            base = HEAP if index % 3 < 2 else POOL if pid == 100 else POOL_ELSEWHERE
            address = base + index // 3 * 64 + rng.choice([0, 8, 20, 63])
            samples.append((address, source, pid + rng.randrange(3), pid, m.CODE + 16 * rng.randrange(2)))
    rng.shuffle(samples)
    for sample in samples:
        file.sample(*sample)
    return file


def perf_report(path, home, *options):
    return run("perf", "c2c", "report", "--stdio", "--show-all", "--no-source", *options, "-i", path, home=home)


def perf_lines(report, columns=COLUMNS):
    """Without the lines that it lists for their stores alone."""
    rows = re.findall(r"(?m)^ +\d+ +(0x[0-9a-f]+) +\S+ +\d+ +([\d.]+)% +([\d ]+)$", report.split("Pareto")[0])
    lines = [{"address": row[0], **dict(zip(columns, map(int, row[2].split()), strict=True))} for row in rows]
    return [(line, float(row[1])) for line, row in zip(lines, rows) if line[columns[0]]]


def as_perf_sums(counts):
    """Its sums for a line leave out the levels that it has no column for."""
    unlisted = counts["load_other"] + counts["load_unknown"]
    return counts | {
        "loads": counts["loads"] - unlisted,
        "records": counts["records"] - unlisted - counts["store_other"],
    }


def c2c(path, home):
    return json.loads(run(SONDE, "c2c", path, "--json", "--sysroot", home, home=home))


def check_lines(ours, report, columns=COLUMNS):
    theirs = perf_lines(report, columns)
    assert theirs
    keys = ["address", *columns]
    assert [{key: as_perf_sums(line)[key] for key in keys} for line in ours["lines"]] == [line for line, _ in theirs]
    assert [100 * line["share"] for line in ours["lines"]] == pytest.approx([share for _, share in theirs], abs=0.006)
    totals = {"records": "Total records", "loads": "Load Operations", "stores": "Store Operations"}
    totals |= {"locked": "Locked Load/Store Operations", "local_hitm": "Load Local HITM"}
    for key, label in totals.items():
        assert ours["totals"][key] == int(re.search(rf"(?m)^  {label} +: +(\d+)", report)[1]), key


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_seeded_files_of_every_abi_give_perfs_counts_and_order(seed, tmp_path):
    report = perf_report(seeded(seed).write(tmp_path / "perf.data"), tmp_path)
    assert len(perf_lines(report)) == 80
    for arch, order, long_size in [("x86_64", "<", 8), ("ppc64", ">", 8), ("armv7l", "<", 4), ("ppc", ">", 4)]:
        ours = c2c(seeded(seed, arch=arch, order=order, long_size=long_size).write(tmp_path / arch), tmp_path)
        check_lines(ours, report)
        assert all(count for key, count in ours["totals"].items() if "peer" not in key)


def test_peer_loads_give_perfs_counts_and_order(tmp_path):
    path = seeded(4, PEERS, arch="aarch64").write(tmp_path / "perf.data")
    ours = c2c(path, tmp_path)
    assert len(ours["lines"]) == 80
    check_lines(ours, perf_report(path, tmp_path), PEER_COLUMNS)


def test_ties_come_in_perfs_order(tmp_path):
    file = m.MemoryFile()
    file.map(100, HEAP)
    for index in random.Random(5).sample(range(60), 60):
        for _ in range(1 + index % 3):
            file.sample(HEAP + 64 * index, m.LOCAL_HITM, 100)
    path = file.write(tmp_path / "perf.data")
    check_lines(c2c(path, tmp_path), perf_report(path, tmp_path))


def test_details_are_perfs(tmp_path):
    path = seeded(6).write(tmp_path / "perf.data")
    pages = re.split(r"(?m)^ +\d+(?: +\d+){5} +0x[0-9a-f]+$", perf_report(path, tmp_path, "-c", "tid,iaddr"))[1:]
    lines = c2c(path, tmp_path)["lines"]
    assert len(pages) >= len(lines) == 80
    row = r"(?m)^ +([\d.]+)% +([\d.]+)%(?: +[\d.]+%){3} +(0x\w+) +\S+ +\d+ +(\d+):\S* +(0x\w+)(?: +\d+){3} +(\d+)"
    for line, page in zip(lines, pages):
        theirs = Counter()
        for remote, local, offset, tid, code, records in re.findall(row, page):
            hitms = [round(float(remote) * line["remote_hitm"] / 100), round(float(local) * line["local_hitm"] / 100)]
            theirs[int(offset, 16), int(tid), code, *hitms, int(records)] += any(hitms)
        keys = ["offset", "tid", "code_address", "remote_hitm", "local_hitm", "records"]
        assert Counter(tuple(as_perf_sums(d)[key] for key in keys) for d in line["details"] if d["hitm"]) == +theirs


def test_the_fixture(tmp_path):
    path = shared_file("fixtures/c2c.perf.data")
    ours = c2c(path, tmp_path)
    assert [line["hitm"] for line in ours["lines"]] == [1475, 23, 16, 13]
    check_lines(ours, perf_report(path, tmp_path))


def test_a_real_load_latency_recording_has_samples_and_no_contention(tmp_path):
    path = shared_file("corpus/perf-data/x86_64-4.15-mem-load-latency.perf.data")
    ours = c2c(path, tmp_path)
    assert (ours["memory_samples"], ours["contended"], ours["lines"]) == (14, False, [])
    levels = {"load_l1": 4, "load_fill_buffer": 5, "load_l2": 1, "load_llc": 4, "locked": 2}
    assert {key: ours["totals"][key] for key in levels} == levels
    assert re.match("14 memory samples .* no contention", run(SONDE, "c2c", path, home=tmp_path))

    script = run("perf", "script", "-F", "addr,data_src,weight", "-i", path, home=tmp_path)
    theirs = [(f"0x{words[0]}", f"0x{words[1]}", int(words[-1])) for words in map(str.split, script.splitlines())]
    replay = map(json.loads, run(SONDE, "replay", path, "--json", "--sysroot", tmp_path, home=tmp_path).splitlines())
    assert [
        (s["data_address"], s["data_source"]["raw"], s["weight"]) for s in replay if s["kind"] == "sample"
    ] == theirs
