"""`info` says when a file holds whole stack copies."""

import pytest
from inputs import KEPT
from made_samples import Map, write_samples
from runner import document, sonde


def tells(path):
    told = document("info", path)["whole_stacks"]
    assert ("may hold secrets" in sonde("info", path).stdout) == told
    return told


@pytest.mark.parametrize("name", ["armhf-light-stacks", "armhf", "s390x-dense-snapshot"])
def test_a_recording_from_before_masks_has_them_if_it_has_copies(name):
    assert tells(KEPT / f"{name}.sonde") == name.endswith("stacks")


@pytest.mark.parametrize("with_copies", [True, False])
def test_so_has_a_perf_data(tmp_path, with_copies):
    write_samples(tmp_path / "perf.data", Map("/app", ""), [0], arm_link=4 if with_copies else None)
    assert tells(tmp_path / "perf.data") == with_copies
