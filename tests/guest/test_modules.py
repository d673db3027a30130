"""Modules that come and go at one address keep their own names."""

import gzip
import re
import subprocess
from collections import Counter

import pytest
from runner import PROJECT, document, replay, sonde
from test_flight import Flight
from wake_ups import WAIT_FOR_SYMBOLS

pytestmark = pytest.mark.guests("armhf")
NAMES = ["alpha", "beta", "gamma"]
MARKS = {3001: "alpha", 3002: "beta", 3003: "gamma"}
WHAT = ["--sample", "499", "-e", "kmem:kmalloc", "--filter", "bytes_req >= 3001 && bytes_req <= 3003"]


@pytest.fixture
def device(bare_guest):
    subprocess.run([PROJECT / "tests/guest/prepare-modules", bare_guest.work / "spin"], check=True)
    bare_guest.run("cp /w/spin/*.ko /tmp/")
    yield bare_guest
    bare_guest.end("sonded")
    bare_guest.run("rmmod alpha beta gamma || :; rm -rf /tmp/*.ko /tmp/snapshots")


def spin(name, ms):
    """In a process that has the module's name, which tells whose samples are whose."""
    return f"sh -c 'printf {name} >/proc/self/comm; echo {ms} >/sys/module/{name}/parameters/spin'"


def in_turn(device):
    """alpha is there already. Each runs from just after it comes until it goes, and the next comes soon after."""
    steps = [f"{spin(n, 200)}; grep ^{n} /proc/modules; {WAIT_FOR_SYMBOLS}; {spin(n, 200)}; rmmod {n}" for n in NAMES]
    loads = [f"sleep 0.1; insmod /tmp/{name}.ko" for name in NAMES]
    listed = device.run("\n".join([WAIT_FOR_SYMBOLS, steps[0], loads[1], steps[1], loads[2], steps[2]]))
    (address,) = {int(line.split()[5], 16) for line in listed.splitlines()}
    return range(address, address + 4096)


def assert_named_in_turn(path, code, *options):
    records = replay(path, *options)
    samples = [r for r in records if r["kind"] == "sample" and int(r["address"], 16) in code and r["comm"] in NAMES]
    assert {(r["comm"], r["symbol"], r["file"]) for r in samples} == {(n, f"{n}_spin", f"[{n}]") for n in NAMES}
    counts = Counter(r["symbol"] for r in samples)
    rows = document("report", path, *options)["counters"][0]["rows"]
    assert {name: sum(row["samples"] for row in rows if row["symbol"] == name) for name in counts} == counts
    return records, counts


def assert_events_named(records):
    events = [r for r in records if r.get("event") == "kmalloc" and r["comm"] in NAMES]
    named = [
        (MARKS[r["fields"]["bytes_req"]], *re.findall(r"call_site=(\w+)\+\S+ \[(\w+)\]", r["text"])) for r in events
    ]
    assert named == [(name, (f"{name}_spin", name)) for name in NAMES for _ in range(2)]


def test_each_module_has_its_own_samples_and_events(device, path, tmp_path):
    device.run("insmod /tmp/alpha.ko")
    device.serve()
    with device.recording(path, *WHAT):
        code = in_turn(device)
    records, counts = assert_named_in_turn(path, code)
    assert_events_named(records)
    assert not document("info", path)["irregular"]

    query = "select function, count(*) from samples join stacks on stacks.id = stack_id group by 1 order by 1"
    rows = re.findall(r"\w+a_spin,\d+", sonde("query", path, query, "--csv").stdout)
    assert rows == [f"{symbol},{counts[symbol]}" for symbol in sorted(counts)]
    for name in NAMES:
        assert f"{name}_spin" in sonde("annotate", path, f"{name}_spin", status=1).stderr

    for to, unpack in ("pprof", gzip.decompress), ("perfetto", bytes):
        sonde("export", path, "--to", to, "-o", tmp_path / to)
        assert all(f"{name}_spin".encode() in unpack((tmp_path / to).read_bytes()) for name in NAMES)
    sonde("export", path, "--to", "perf.data", "-o", tmp_path / "perf.data")
    text = subprocess.check_output(
        ["perf", "script", "-G", "-F", "comm,ip,dso", "-i", tmp_path / "perf.data"], text=True
    )
    placed = [(comm, file) for comm, at, file in re.findall(r"(\w+) +(bf\w+) \((.*)\)", text) if int(at, 16) in code]
    assert {each for each in placed if each[0] in NAMES} == {(name, f"[{name}]") for name in NAMES}
    # A list of symbols knows no time, so it must not give one module's name to all three.
    exported = sonde("export", path, "--to", "kallsyms", "-o", tmp_path / "kallsyms")
    lines = [line.split() for line in (tmp_path / "kallsyms").read_text().splitlines()]
    assert {line[2] for line in lines if int(line[0], 16) in code} == {"address_of_several_modules"}
    assert "same address in turn" in exported.stderr


def test_a_snapshot_names_the_modules_that_are_gone_by_its_cause(device, path):
    device.run("insmod /tmp/alpha.ko")
    flight = Flight(device, " ".join(f"'{word}'" for word in WHAT) + " --before 600 --after 0").on()
    code = in_turn(device)
    flight.ask("snapshot", "-o", path)
    records, _ = assert_named_in_turn(path, code)
    assert_events_named(records)


def test_a_module_that_lives_between_two_rounds_keeps_its_names(device, path, tmp_path):
    device.serve()
    # A busy host can hold the daemon's CPU up, so the module stays while a thread of the daemon wants to run.
    caught_up = "while grep -q '^State:.[RD]' /proc/$(pidof sonded)/task/*/status; do :; done"
    for _ in range(3):  # A round could fall into one short life by chance.
        path.unlink(missing_ok=True)
        with device.recording(path, *WHAT):
            device.run(f"{WAIT_FOR_SYMBOLS}; insmod /tmp/beta.ko; {spin('beta', 100)}; {caught_up}; rmmod beta")
        assert "beta_spin" in {r.get("symbol") for r in replay(path)}
    sonde("export", path, "--to", "kallsyms", "-o", tmp_path / "kallsyms")
    assert " beta_spin\t[beta]\n" in (tmp_path / "kallsyms").read_text()


def test_an_address_that_changes_hands_unseen_has_neither_name(device, path):
    device.run("insmod /tmp/alpha.ko")
    device.serve()
    with device.recording(path, *WHAT, "--link-timeout", 60):
        device.run(
            f"""{WAIT_FOR_SYMBOLS}; killall -STOP sonded
            {spin('alpha', 100)}; rmmod alpha; insmod /tmp/beta.ko; {spin('beta', 100)}
            killall -CONT sonded; sleep 1; {WAIT_FOR_SYMBOLS}; {spin('beta', 100)}"""
        )
    sites = [r["text"].split()[0] for r in replay(path) if r.get("event") == "kmalloc" and r["comm"] in NAMES]
    assert [re.match(r"call_site=(0x|\w+)", site)[1] for site in sites] == ["0x", "0x", "beta_spin"]
