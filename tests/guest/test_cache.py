"""What the host has of a boot is not sent again, and is never out of date."""

import subprocess

import pytest
from harness import TRACEFS
from runner import PROJECT, document, replay, sonde
from sonde_file import STARTED, TEXTS, placed_frames

pytestmark = pytest.mark.guests("armhf")
SENT = "cat /sys/class/net/eth0/statistics/tx_bytes"
BRIEF = ("-e", "kmem:kfree", "--duration", 0.1)


def sent_by(guest, path, *what):
    before = int(guest.run(SENT))
    guest.record(path, *what)
    sent = int(guest.run(SENT)) - before
    info = document("info", path)
    assert info["complete"] and not info["irregular"]
    return sent


def texts(path):
    return [frame.payload for _, frame in placed_frames(path.read_bytes()) if frame.kind == TEXTS]


def symbols(path):
    sonde("export", path, "--to", "kallsyms", "-o", path.with_suffix(".symbols"))
    return path.with_suffix(".symbols").read_text()


def test_a_later_file_has_the_same_texts_without_their_being_sent(guest, path, cache):
    assert sent_by(guest, path, *BRIEF) > 300_000
    first, names = texts(path), symbols(path)
    assert sent_by(guest, path, *BRIEF) < 40_000
    assert texts(path) == first
    kinds = [frame.kind for _, frame in placed_frames(path.read_bytes())]
    assert TEXTS not in kinds[kinds.index(STARTED) :]  # noqa: E203

    guest.record(path, *BRIEF, "--max-size", "200K")
    assert path.stat().st_size <= 200 * 1024 and "symbols are left out" in sonde("info", path).stderr

    largest = max(cache.parent.glob("boots/*"), key=lambda file: file.stat().st_size)
    largest.write_bytes(largest.read_bytes()[:-1])
    assert sent_by(guest, path, *BRIEF) > 300_000
    assert symbols(path) == names

    guest.run("echo 2 >/proc/sys/kernel/kptr_restrict")
    try:
        guest.record(path, *BRIEF)
    finally:
        guest.run("echo 0 >/proc/sys/kernel/kptr_restrict")
    assert texts(path)[len(first) // 2] not in first


def test_a_module_in_the_place_of_another_has_its_own_symbols(guest, path):
    subprocess.run([PROJECT / "tests/guest/prepare-modules", guest.work / "spin"], check=True)
    for name, other, most in ("alpha", "beta", 1_000_000), ("beta", "alpha", 60_000):
        guest.run(f"insmod /w/spin/{name}.ko")
        try:
            assert sent_by(guest, path, *BRIEF) < most
            address = guest.run(f"grep ' {name}_spin' /proc/kallsyms").split()[0]
        finally:
            guest.run(f"rmmod {name}")
        listed = symbols(path)
        assert f"{address} T {name}_spin\t[{name}]" in listed and f"{other}_spin" not in listed


def test_an_event_that_is_defined_anew_has_its_new_format(guest, path):
    for field in "first", "second", "second":
        guest.run(f"echo 'p:probes/opens do_sys_openat2 {field}=$stack' >>{TRACEFS}/kprobe_events")
        try:
            with guest.recording(path, "-e", "probes:opens"):
                guest.run("cat /proc/version")
        finally:
            guest.run(f"echo '-:probes/opens' >>{TRACEFS}/kprobe_events")
        events = [record for record in replay(path) if record.get("event") == "opens"]
        assert events and all(field in event["fields"] for event in events)
