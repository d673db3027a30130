"""Counters by name: counted with `stat`, and sampled with --counter and --mem."""

import json
import signal
import subprocess
from contextlib import contextmanager

import pytest
from harness import Guest
from runner import PATIENCE_S, SONDE, document, replay, sonde

PAGES = 3000
LOOPS = 150_000_000
PMUS = "/sys/bus/event_source/devices"
without_a_pmu = pytest.mark.guests("armhf", "s390x", "ppc32")
with_a_pmu = pytest.mark.guests("arm64", "armhf-on-arm64")


class Load:
    """A run of `counted`, stopped before its work."""

    def __init__(self, guest, arguments):
        self.guest = guest
        log = f"/tmp/log{guest.jobs}"
        self.pid = guest.start(f"counted {arguments}")
        _, address, page_size = guest.run(f"cat {log}").split()
        self.address, self.page_size = int(address, 16), int(page_size)
        self.guest.run(self.await_stop())

    def await_stop(self):
        return f"until grep -q '^State:.T' /proc/{self.pid}/status; do sleep 0.05; done"

    def work(self):
        self.guest.run(f"kill -CONT {self.pid}; {self.await_stop()}")

    def faults(self):
        fields = self.guest.run(f"cat /proc/{self.pid}/stat").split()
        return int(fields[9]) + int(fields[11])


@pytest.fixture(autouse=True)
def no_load_is_left(request):
    yield
    if "booted" in request.fixturenames:
        request.getfixturevalue("booted").run("killall -q -KILL counted || :")


@contextmanager
def counting(guest, *arguments):
    """Counts while the block runs. The list then holds stat's JSON lines."""
    command = [str(word) for word in (SONDE, "stat", guest.target, *guest.trust, "--json", *arguments)]
    lines = []
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        try:
            seen = []
            while not seen or not seen[-1].startswith("sonde: counting"):
                seen.append(process.stderr.readline())
                assert seen[-1], seen
            yield lines
            process.send_signal(signal.SIGINT)
            output, errors = process.communicate(timeout=PATIENCE_S)
            assert process.returncode == 0, errors
            lines += map(json.loads, output.splitlines())
        finally:
            process.kill()


def totals(lines):
    assert lines[-1]["kind"] == "total"
    return {(row["name"], row["cpu"]) if row["cpu"] is not None else row["name"]: row for row in lines[-1]["counters"]}


def stat(guest, *arguments, status=0):
    return sonde("stat", guest.target, *guest.trust, "--duration", 0.3, *arguments, status=status)


def test_a_process_has_as_many_faults_as_the_kernel_says(guest):
    load = Load(guest, f"pages {PAGES}")
    before = load.faults()
    with counting(guest, "--pid", load.pid, "--counter", "{Page-Faults,task-clock}", "--interval", 0.2) as lines:
        load.work()
        guest.run("sleep 1")  # Intervals end meanwhile.
    total = totals(lines)["Page-Faults"]
    assert total["value"] == load.faults() - before >= PAGES and not total["scaled"]
    intervals = lines[:-1]
    assert len(intervals) > 1 and sum(line["counters"][0]["value"] for line in intervals) == total["value"]
    assert [line["from_ns"] for line in intervals[1:]] == [line["to_ns"] for line in intervals[:-1]]
    assert totals(lines)["task-clock"]["unit"] == "ns"


@pytest.mark.guests("armhf")
def test_a_process_of_2000_threads_is_counted_and_its_waits_recorded(guest, path):
    pid = guest.start("strain threads 2000")
    with counting(guest, "--pid", pid) as lines:
        guest.run("sleep 1")
    assert totals(lines)["context-switches"]["count"] > 10
    guest.record(path, "--pid", pid, "--off-cpu", "--duration", 1)
    last = max(map(int, guest.run(f"ls /proc/{pid}/task").split()))
    assert {record["tid"] for record in replay(path) if record["kind"] == "sample"} == {last}


def test_the_usual_counters_count_each_cpu(guest):
    def switches():
        return int(guest.run("grep ctxt /proc/stat").split()[1])

    before = switches()
    with counting(guest, "--per-cpu", "--interval", 0) as lines:
        guest.run("workload pingpong 1000")
    rows = totals(lines)
    assert len(lines) == 1
    assert 2000 <= sum(rows["context-switches", cpu]["value"] for cpu in (0, 1)) <= switches() - before
    assert (("cycles", 1) in rows) == (guest.machine.kernel == "arm64")
    text = stat(guest, "--interval", 0.1).stdout
    assert text.startswith("From 0.000000 to ") and "In all, over " in text and " ms  cpu-clock" in text


@contextmanager
def pretended_pmus(guest, pmus):
    """Shows the daemon another sysfs. Its PMUs have the types of real ones, so the kernel does count."""
    script = "rm -rf /tmp/pmus"
    for name, files in pmus.items():
        for path, text in files.items():
            script += f"\nmkdir -p $(dirname /tmp/pmus/{name}/{path}); echo '{text}' > /tmp/pmus/{name}/{path}"
    guest.run(f"{script}\nmount --bind /tmp/pmus {PMUS}")
    try:
        yield
    finally:
        guest.run(f"umount {PMUS}")


def test_the_boxes_of_an_uncore_pmu_are_summed_in_its_unit_and_not_sampled(guest, path):
    box = {"type": 1, "format/event": "config:0-7", "events/ticks": "event=0", "events/ticks.unit": "seconds"}
    box["events/ticks.scale"] = "1e-9"
    with pretended_pmus(guest, {"uncore_box_0": {**box, "cpumask": 0}, "uncore_box_1": {**box, "cpumask": 1}}):
        (summed,) = json.loads(stat(guest, "--counter", "uncore_box/ticks/", "--json").stdout)["counters"]
        apart = json.loads(stat(guest, "--counter", "TICKS", "--json", "--per-cpu").stdout)["counters"]
        assert "sonde stat" in guest.record(path, "--counter", "uncore_box/ticks/", status=1)
    # The event is cpu-clock, which counts the time for which it is on.
    assert summed["name"] == "uncore_box/ticks/" and summed["unit"] == "seconds"
    assert summed["value"] == pytest.approx(summed["running_ns"] / 1e9, rel=0.1) and summed["value"] > 0.5
    assert [(row["name"], row["cpu"]) for row in apart] == [("uncore_box_0/TICKS/", 0), ("uncore_box_1/TICKS/", 1)]


@pytest.mark.parametrize("stacks", [[], ["--stacks", "--stack-size", "512"]], ids=["plain", "stacks"])
def test_each_fault_is_sampled_with_its_data_address(guest, path, stacks):
    load = Load(guest, "pages 500")
    with guest.recording(path, "--pid", load.pid, "--counter", "page-faults/period=1/", "--mem", *stacks):
        load.work()
    samples = [each for each in replay(path, *guest.sysroots) if each.get("symbol") == "touch_pages"]
    # s390 reports only the page.
    pages = [(int(each["data_address"], 16) - load.address) // load.page_size for each in samples]
    assert pages == list(range(500))
    maps = document("maps", path, "--pid", load.pid)
    assert any(int(each["start"], 16) <= load.address < int(each["end"], 16) for each in maps)
    if stacks:
        assert ";main;touch_pages 500\n" in sonde("report", path, "--folded", *guest.sysroots).stdout
    refusal = sonde("c2c", path, status=1)
    assert refusal.stdout == "" and "source" in refusal.stderr


@pytest.mark.parametrize("stacks", [[], ["--stacks", "--stack-size", "512"]], ids=["plain", "stacks"])
def test_a_software_event_keeps_to_its_period(guest, path, stacks):
    load = Load(guest, f"pages {PAGES}")
    with guest.recording(path, "--pid", load.pid, "--counter", "page-faults/period=100/", *stacks):
        load.work()
    samples = [each for each in replay(path, *guest.sysroots) if each["kind"] == "sample"]
    # Each CPU counts towards its own next sample.
    assert len(samples) in (29, 30) and {(each["symbol"], each["period"]) for each in samples} == {("touch_pages", 100)}


def test_a_daemon_that_is_told_to_exit_sends_its_last_counts(guest):
    command = [SONDE, "stat", guest.target, *guest.trust, "--interval", "0", "--counter", "cpu-clock"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        assert any(line.startswith("sonde: counting") for line in process.stderr)
        guest.end("sonded")
        assert process.wait(PATIENCE_S) == 0 and " ms  cpu-clock" in process.stdout.read()


def test_the_daemon_alone_knows_the_kernels_own_names(bare_guest):
    bare_guest.run("sonded --output /w/own.sonde --counter minor-faults/period=1/,task-clock -- workload pingpong 200")
    counters = document("report", bare_guest.work / "own.sonde")["counters"]
    assert counters[0]["name"] == "minor-faults/period=1/" and counters[0]["samples"] > 20
    assert "no-such-event" in bare_guest.run("sonded --output /tmp/x --counter no-such-event", status=1)


@pytest.mark.guests("armhf", "arm64")
def test_memory_sampling_names_what_the_cpu_lacks(guest, path):
    message = guest.record(path, "--mem", status=1)
    assert ("SPE" if guest.name == "arm64" else "ARM32") in message
    assert not path.exists()
    guest.record(path, "--sample", 499, "--duration", 0.5)
    refusal = sonde("c2c", path, status=1)
    assert refusal.stdout == "" and ("SPE" if guest.name == "arm64" else "ARM32") in refusal.stderr


def check_lack_of_a_pmu(guest, path):
    assert "cpu-clock at 99 Hz (it has no cycle counter that can sample)" in guest.record(path, "--duration", 0.2)
    for message in (
        guest.record(path, "--counter", "cycles", status=1),
        stat(guest, "--counter", "cycles", status=1).stderr,
    ):
        assert "cycles" in message and "PMU" in message and "cpu-clock" in message
    assert "no hardware counters" in stat(guest).stderr
    assert "no cycle counter" not in guest.record(path, "--counter", "cpu-clock", "--duration", 0.2)


@without_a_pmu
def test_without_a_pmu_defaults_fall_back_and_a_named_counter_fails(guest, path):
    check_lack_of_a_pmu(guest, path)


@pytest.mark.guests("arm64")
def test_the_same_holds_when_the_pmu_is_switched_off(guest_name, path):
    guest = Guest(guest_name, path.parent, QEMU_ARGS="-cpu cortex-a53,pmu=off")
    try:
        guest.serve()
        check_lack_of_a_pmu(guest, path)
    finally:
        guest.close()


@with_a_pmu
def test_each_kind_of_core_is_counted_and_sampled_on_its_own_cpus(guest, path):
    core = {"type": guest.run(f"cat {PMUS}/armv8_*/type").strip(), "format/event": "config:0-15"}
    pid = guest.start("taskset 2 workload spin 120")
    with pretended_pmus(guest, {"armv8_little": {**core, "cpus": 0}, "armv8_big": {**core, "cpus": 1}}):
        rows = totals([json.loads(stat(guest, "--counter", "cpu_cycles", "--pid", pid, "--json").stdout)])
        guest.record(path, "--counter", "{cpu_cycles,r11:u}", "--sample", 99, "--duration", 1)
    # Time on the other kind of core is no time lost to sharing.
    assert rows["armv8_little/cpu_cycles/"]["value"] == 0
    assert rows["armv8_big/cpu_cycles/"]["value"] > 0 and not rows["armv8_big/cpu_cycles/"]["scaled"]
    places = {(each["counter"], each["cpu"]) for each in replay(path) if each["kind"] == "sample"}
    big = {("armv8_big/cpu_cycles/", 1), ("armv8_big/r11/u", 1)}
    assert big <= places <= big | {("armv8_little/cpu_cycles/", 0), ("armv8_little/r11/u", 0)}


@pytest.fixture(scope="module")
def exact(guest_name, tmp_path_factory):
    """Only with -icount does QEMU count instructions."""
    guest = Guest(guest_name, tmp_path_factory.mktemp("exact"), GUEST_CPUS="1", QEMU_ARGS="-icount shift=1")
    guest.serve()
    yield guest
    guest.close()


@pytest.fixture
def tables(tmp_path):
    """In Arm's form. The guest's CPU is the Cortex-A53."""
    for name, cpuid, code in (("cortex-a53", "0x41d03", 8), ("cortex-a7", "0x41c07", 0x11)):
        table = {"cpu": name, "cpuid": cpuid, "events": [{"code": code, "name": "OUR_EVENT", "description": "Ours"}]}
        (tmp_path / f"{name}.json").write_text(json.dumps(table))
    return tmp_path


@with_a_pmu
def test_every_way_of_naming_counts_the_instructions_of_a_known_loop(exact, tables):
    names = ["instructions:u", "INST_RETIRED:u", "r8:u", "armv8_pmuv3/event=0x08/u", "our_event:u"]
    load = Load(exact, f"loops {LOOPS}")
    with counting(exact, "--pid", load.pid, "--table", tables, "--counter", ",".join(names)) as lines:
        load.work()
    for name in names:
        assert totals(lines)[name]["value"] == pytest.approx(2 * LOOPS, rel=0.001), name


@with_a_pmu
def test_counters_that_take_turns_are_scaled_and_a_group_that_cannot_fit_is_refused(exact, path):
    load = Load(exact, f"loops {LOOPS * 4}")
    many = ",".join(["inst_retired:u"] * 12)
    with counting(exact, "--pid", load.pid, "--counter", many) as lines:
        load.work()
    assert len(lines[-1]["counters"]) == 12
    for row in lines[-1]["counters"]:
        assert row["scaled"] and row["count"] < 6 * LOOPS
        assert row["value"] == pytest.approx(8 * LOOPS, rel=0.02)
    # The Cortex-A53 has six counters for events.
    six, seven = ("{" + ",".join(["inst_retired"] * count) + "}" for count in (6, 7))
    assert "scaled" not in stat(exact, "--counter", six).stdout
    assert "a group must fit" in stat(exact, "--counter", seven, status=1).stderr
    assert "a group must fit" in exact.record(path, "--counter", seven, status=1)


@with_a_pmu
def test_a_named_counter_samples_at_its_period_or_with_weights(exact, tables, path):
    load = Load(exact, f"loops {LOOPS}")
    counters = "{our_event/period=1000000/u,INST_RETIRED:uP}"
    with exact.recording(path, "--pid", load.pid, "--table", tables, "--counter", counters, "--sample", 499):
        load.work()
    fixed, weighed = document("report", path, *exact.sysroots)["counters"]
    assert fixed["rows"][0]["symbol"] == weighed["rows"][0]["symbol"] == "count_down"
    assert fixed["samples"] == pytest.approx(2 * LOOPS / 1_000_000, rel=0.05) and "events" not in fixed
    periods = [each["period"] for each in replay(path) if each.get("counter") == weighed["name"]]
    # QEMU is late with some overflows when the period keeps changing, and a sample then tells too short a one.
    assert LOOPS < weighed["events"] == sum(periods) <= 2.01 * LOOPS


@with_a_pmu
def test_pmu_list_and_encode_take_the_devices_cpu_and_formats(exact, tables):
    device = ("--target", exact.target, *exact.trust, "--table", tables)
    codes = {event["name"]: event["event"] for event in document("pmu", "list", *device)}
    assert (codes["OUR_EVENT"], codes["cpu_cycles"], codes["L1D_CACHE_REFILL"]) == (0x08, 0x11, 0x03)
    (counter,) = document("pmu", "encode", "our_event/long/", *device)["counters"]
    assert (counter["pmu"], counter["config"], counter["config1"]) == ("armv8_pmuv3", "0x8", "0x1")
    assert counter["type"] == int(exact.run(f"cat {PMUS}/armv8_pmuv3/type"))
