"""A recording of each format version and ABI still opens whole, and gives every key and value that it gave."""

import json
import subprocess

import pytest
from runner import PROJECT, SONDE


def keeps(now, then):
    """Later releases may add keys."""
    if isinstance(then, dict):
        return isinstance(now, dict) and all(key in now and keeps(now[key], then[key]) for key in then)
    if isinstance(then, list):
        return isinstance(now, list) and len(now) == len(then) and all(map(keeps, now, then))
    return now == then


@pytest.mark.parametrize(
    "name", [f"{path.parent.name}/{path.stem}" for path in sorted(PROJECT.glob("tests/recordings/*/*.sonde"))]
)
@pytest.mark.parametrize("command", ["info", "replay", "maps"])
def test_output_is_unchanged(name, command):
    stem = PROJECT / "tests/recordings" / name
    # A sysroot with no programs keeps this machine's files out of it.
    options = ["--sysroot", stem.parent] if command == "replay" else []
    with open(f"{stem}.sonde", "rb") as recording:
        text = subprocess.check_output([SONDE, command, "-", "--json", *options], stdin=recording)
    documents = text.splitlines() if command == "replay" else [text]
    expected = subprocess.check_output(["zstd", "-dc", f"{stem}.{command}.json.zst"])
    expected_documents = expected.splitlines() if command == "replay" else [expected]
    assert len(documents) == len(expected_documents) > 0
    for now, then in zip(documents, expected_documents):
        assert keeps(json.loads(now), json.loads(then)), (now, then)
