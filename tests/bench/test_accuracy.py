"""The benchmark's figures are only as good as its verdicts."""

import pytest
from accuracy import verdict
from samples import Frame, Sample

NAMES = {1: "leaf", 2: "main", 3: "_start", 9: "other"}


def stack(*addresses, cut=None):
    frames = [Frame(address, "program", address, NAMES[address], 0, None, "cfi") for address in addresses]
    return Sample(0, False, frames, cut, reaches_entry=cut is None)


@pytest.mark.parametrize(
    "reference, stripped, expected",
    [
        (stack(1, 2, 3), stack(1, 2, 3), "identical"),
        (stack(1, 2, 3), stack(1, 2, cut="no_rule"), "cut"),
        (stack(1, 2, 3), stack(1, 2, 3, cut="no_rule"), "cut"),
        (stack(1, 2, 3), stack(1, 9, 3), "wrong"),
        (stack(1, 2, 3), stack(1, 3), "wrong"),
        (stack(1, 2, 3), stack(1, 9, cut="no_rule"), "wrong"),
        (stack(1, 2, 3), stack(1, 2), "wrong"),
        (stack(1, 2, 3), stack(1, 2, 3, 9, cut="no_rule"), "wrong"),
        (stack(1, 2, cut="no_rule"), stack(1, 9, 3), "wrong"),
        (stack(1, 2, cut="no_rule"), stack(1, 2, 3), "unjudged"),
        (stack(1, cut="no_unwinder"), stack(1, cut="no_unwinder"), "unjudged"),
        (stack(1, 2), stack(1, 2), "unjudged"),
    ],
)
def test_verdict(reference, stripped, expected):
    assert verdict(reference, stripped) == expected
