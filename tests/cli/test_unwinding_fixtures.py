"""Stacks from perf.data files that perf itself cannot unwind on this machine."""

import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
FIXTURES = Path(os.environ.get("SONDE_SHARED", ROOT.parent / "shared")) / "fixtures"


@pytest.mark.parametrize("arch", ["armhf", "s390x"])
def test_the_samples_in_leaf_lead_through_qsort_to_main(arch, tmp_path):
    packed = FIXTURES / f"{arch}-stacks.perf.data.zst"
    if not packed.exists():
        pytest.skip(f"{packed} is absent")
    subprocess.run(["zstd", "-qd", packed, "-o", tmp_path / "perf.data"], check=True)
    subprocess.run(["tar", "-C", tmp_path, "-xf", FIXTURES / f"{arch}-stacks-sysroot.tar.zst"], check=True)
    command = [ROOT / "build/native/bin/sonde", "report", tmp_path / "perf.data", "--sysroot", tmp_path, "--folded"]
    folded = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    in_leaf = {stack: int(count) for stack, count in re.findall(r"^(.*;leaf) (\d+)$", folded, re.MULTILINE)}
    # glibc's merge sort has no name in a stripped library.
    chain = r"workload;[^;]+;__libc_start_main;[^;]+;main;outer;middle;qsort;qsort_r(;\[libc.so.6\])+;compare;leaf"
    whole = sum(count for stack, count in in_leaf.items() if re.fullmatch(chain, stack))
    assert sum(in_leaf.values()) > 1000
    assert whole >= 0.99 * sum(in_leaf.values())
