"""Stacks from perf.data files that perf itself cannot unwind on this machine."""

import json
import re

import pytest
from inputs import shared_file, unpack_sysroot, unpacked
from runner import sonde

LIBC = "/lib/arm-linux-gnueabihf/libc.so.6"


def unpack(arch, tmp_path):
    unpacked(shared_file(f"fixtures/{arch}-stacks.perf.data.zst"), tmp_path).rename(tmp_path / "perf.data")
    unpack_sysroot(arch, tmp_path)


def report(tmp_path, *arguments):
    return sonde("report", tmp_path / "perf.data", "--sysroot", tmp_path, *arguments).stdout


@pytest.mark.parametrize("arch", ["armhf", "s390x"])
def test_the_samples_in_leaf_lead_through_qsort_to_main(arch, tmp_path):
    unpack(arch, tmp_path)
    folded = report(tmp_path, "--folded")
    in_leaf = {stack: int(count) for stack, count in re.findall(r"^(.*;leaf) (\d+)$", folded, re.MULTILINE)}
    # glibc's merge sort has no name in a stripped library.
    sort = r"(;libc\.so\.6\+0x[0-9a-f]+)+"
    chain = rf"workload;[^;]+;__libc_start_main;[^;]+;main;outer;middle;qsort;qsort_r{sort};compare;leaf"
    whole = sum(count for stack, count in in_leaf.items() if re.fullmatch(chain, stack))
    assert sum(in_leaf.values()) > 1000
    assert whole >= 0.99 * sum(in_leaf.values())


def test_a_cut_is_laid_to_the_file_that_is_missing_or_cut_short(tmp_path):
    unpack("armhf", tmp_path)
    libc = tmp_path / LIBC[1:]
    whole = libc.read_bytes()
    libc.write_bytes(whole[:500_000])
    document = json.loads(report(tmp_path, "--symbol", "leaf", "--json"))
    assert [(cut["reason"], cut["file"]) for cut in document["cuts"]] == [("no_file", LIBC)]
    assert [each["reason"] for each in document["unknown"] if each["file"] == LIBC] == ["not_elf"]

    good = tmp_path / "good" / LIBC[1:]
    good.parent.mkdir(parents=True)
    good.write_bytes(whole)
    assert json.loads(report(tmp_path, "--symbol", "leaf", "--json", "--sysroot", tmp_path / "good"))["cuts"] == []


@pytest.mark.parametrize("arch", ["armhf", "s390x"])
def test_a_file_that_lost_its_architecture_with_its_end_is_unwound(arch, tmp_path):
    unpack(arch, tmp_path)
    path = tmp_path / "perf.data"
    start = path.read_bytes()[:4_000_000]
    path.unlink()
    path.write_bytes(start)
    counts = re.findall(r";main;outer;middle;.*;leaf (\d+)$", report(tmp_path, "--folded"), re.MULTILINE)
    assert sum(map(int, counts)) > 400
