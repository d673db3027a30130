"""Samples, and the names and maps that give them meaning."""

import time
from collections import Counter, defaultdict

import pytest
from harness import TRACEFS
from runner import build_id, document, replay, sonde


def user_rows(guest, path, pid):
    rows = document("report", path, "--pid", pid, *guest.sysroots)["counters"][0]["rows"]
    return [row for row in rows if not (row["file"] or "").startswith("[") and row["reason"] != "outside_kernel"]


def test_each_thread_of_an_older_process_resolves_to_its_map_and_file(guest, path):
    pid = guest.start("workload threads 120")
    guest.record(path, "--sample", 199, "--duration", 2)
    places = defaultdict(set)
    maps = document("maps", path, "--pid", pid)
    for sample in replay(path, "--pid", pid, *guest.sysroots):
        if sample["kind"] == "sample" and sample["mode"] == "user":
            (found,) = [m for m in maps if int(m["start"], 16) <= int(sample["address"], 16) < int(m["end"], 16)]
            assert found["path"] == sample["file"]
            places[sample["comm"], sample["tid"] == pid].add((sample["file"], sample["symbol"]))
    assert places == {
        ("workload", True): {("/opt/bin/workload", "spin_in_program")},
        ("in-library", False): {("/opt/bin/libspin.so", "spin_in_library")},
        ("in-generated", False): {("//anon", None)},
    }

    theirs = set()
    for line in guest.run(f"grep ' ..x. ' /proc/{pid}/maps").splitlines():
        span, _, offset, device, inode, *name = line.split()
        numbers = [int(number, 16) for number in (*span.split("-"), offset, *device.split(":"))]
        theirs.add((*numbers, int(inode), " ".join(name) or "//anon"))
    numbers = ("start", "end", "offset")
    assert {(*(int(m[k], 16) for k in numbers), m["major"], m["minor"], m["inode"], m["path"]) for m in maps} == theirs
    assert all(m["synthesized"] and m["generation"] is None for m in maps)
    ids = {m["path"]: m["build_id"] for m in maps}
    for name in ("workload", "libspin.so"):
        assert ids[f"/opt/bin/{name}"] == build_id(guest.work / "opt/bin" / name)


def test_synthesized_and_live_records_give_one_file_and_a_replaced_file_two(guest, path):
    guest.run("cp /opt/bin/workload /opt/program")
    before = guest.start("/opt/program spin 120")
    with guest.recording(path, "--sample", 99):
        same = guest.start("/opt/program spin 120")
        guest.run("rm /opt/program; cp /opt/bin/replacement /opt/program")
        replaced = guest.start("/opt/program spin 120")
        time.sleep(1)  # The build ID of a live map is read in the next round.
        guest.end("program")
        guest.run("cat /opt/bin/workload > /opt/program")  # The same inode, with other content.
        overwritten = guest.start("/opt/program spin 120")
        time.sleep(1)
    guest.end("program")
    maps = {m["pid"]: m for m in document("maps", path) if m["path"] == "/opt/program"}
    assert maps[before]["synthesized"] and not maps[same]["synthesized"] and maps[same]["generation"] is not None
    assert maps[before]["file"] == maps[same]["file"] != maps[replaced]["file"] != maps[overwritten]["file"]
    assert maps[replaced]["inode"] == maps[overwritten]["inode"]
    assert maps[replaced]["build_id"] == build_id(guest.work / "opt/bin/replacement")


def test_kernel_samples_have_call_chains_named_by_the_devices_kallsyms(guest, path):
    with guest.recording(path, "--sample", 499) as capture:
        guest.run("timeout 2 dd if=/dev/zero of=/dev/null bs=1M || :")
    counter = "cycles" if guest.machine.kernel == "arm64" else "cpu-clock"
    assert f"sampling {counter} at 499 Hz" in capture.messages()
    stacks = [line for line in sonde("report", path, "--folded").stdout.splitlines() if line.startswith("dd;")]
    assert any("ksys_read;vfs_read;read_zero" in stack for stack in stacks), stacks
    (kernel,) = [m for m in document("maps", path) if m["path"] == "[kernel.kallsyms]"]
    assert int(kernel["end"], 16) == int(guest.run("grep ' _etext$' /proc/kallsyms").split()[0], 16)
    assert kernel["build_id"] in "".join(guest.run("hexdump -ve '1/1 \"%02x\"' /sys/kernel/notes").split())


@pytest.mark.guests("armhf", "s390x")
def test_modules_are_mapped_whether_loaded_before_or_during(guest, path):
    with guest.recording(path, "-e", "kmem:kmalloc"):
        modules = guest.run("insmod /lib/dummy.ko; cat /proc/modules")
    guest.run("rmmod dummy")
    theirs = {(f"[{line.split()[0]}]", int(line.split()[5], 16)) for line in modules.splitlines()}
    ours = [m for m in document("maps", path) if m["pid"] is None and m["path"] != "[kernel.kallsyms]"]
    assert {(m["path"], int(m["start"], 16)) for m in ours} == theirs
    assert [m["build_id"] for m in ours if m["path"] == "[dummy]"] == [build_id(f"{guest.sysroots[3]}/lib/dummy.ko")]


@pytest.mark.guests("armhf-on-arm64")
def test_a_rate_above_the_kernels_limit_is_lowered(guest, path):
    # The limit cannot be written while the kernel's own control of it is off.
    limit = "cd /proc/sys/kernel; echo 99 >{1}; echo {0} >perf_event_max_sample_rate; echo 0 >{1}"
    guest.run(limit.format(250, "perf_cpu_time_max_percent"))
    messages = guest.record(path, "--sample", 999, "--duration", 0.2)
    guest.run(limit.format(100000, "perf_cpu_time_max_percent"))
    assert "kernel.perf_event_max_sample_rate" in messages and "sampling cycles at 250 Hz" in messages


def test_pid_follows_threads_and_children(guest, path):
    guest.start("workload spin 120")
    pid = guest.start("workload family 2")
    with guest.recording(path, "--pid", pid, "--sample", 199, "-e", "sched:sched_process_exit"):
        guest.run(f"kill -USR1 {pid}; sleep 3")
    records = replay(path)
    names = Counter(record["comm"] for record in records if record["kind"] == "sample")
    assert names["late-thread"] > 10 and names["late-child"] > 10
    child = {record["pid"] for record in records if record["comm"] == "late-child"}
    assert {record["pid"] for record in records if record["kind"] != "loss"} == {pid} | child
    exits = sorted(record["fields"]["comm"] for record in records if record["kind"] == "event")
    assert exits == ["late-child", "late-thread", "workload"]


@pytest.mark.guests("armhf")
def test_a_process_with_60000_maps_resolves_beside_short_lived_ones(guest, path):
    pid = guest.start("workload maps 60000")
    loop = guest.start("sh -c 'echo ready; while :; do /busybox/true; done'")
    guest.record(path, "--sample", 199, "--duration", 2)
    guest.run(f"kill {loop}")
    assert {(row["file"], row["symbol"]) for row in user_rows(guest, path, pid)} == {
        ("/opt/bin/libspin.so", "spin_in_library")
    }
    maps = document("maps", path, "--pid", pid)
    assert len(maps) == int(guest.run(f"grep -c ' ..x. ' /proc/{pid}/maps")) > 30_000
    assert [m["deleted"] for m in maps if m["path"] == "/memfd:jit cache"] == [True]
    assert document("info", path)["lost"] == 0


@pytest.mark.guests("armhf", "s390x")
def test_a_deleted_path_with_spaces_stays_whole_and_takes_no_names_from_its_replacement(guest, path, tmp_path):
    name = "/opt/my app/a  b"
    guest.run(f"mkdir -p '/opt/my app'; cp /opt/bin/workload '{name}'")
    pid = guest.start(f"'{name}' spin 120")
    guest.run(f"rm '{name}'; cp /opt/bin/replacement '{name}'")
    guest.record(path, "--sample", 199, "--duration", 1)
    guest.run(f"kill {pid}")
    (found,) = [m for m in document("maps", path, "--pid", pid) if "app" in m["path"]]
    assert (found["path"], found["deleted"]) == (name, True)
    assert found["build_id"] == build_id(guest.work / "opt/bin/workload")

    copy = tmp_path / name.lstrip("/")
    copy.parent.mkdir(parents=True)
    for program, expected in ("replacement", (None, "build_id_differs")), ("workload", ("spin_in_program", None)):
        copy.write_bytes((guest.work / "opt/bin" / program).read_bytes())
        rows = document("report", path, "--pid", pid, "--sysroot", tmp_path)["counters"][0]["rows"]
        assert {(row["symbol"], row["reason"]) for row in rows if row["file"] == name} == {expected}


@pytest.mark.guests("armhf", "s390x")
def test_hidden_kernel_addresses_are_counted_but_not_named(guest, path):
    sysctl = "/proc/sys/kernel/kptr_restrict"
    guest.run(f"echo 2 > {sysctl}")
    with guest.recording(path, "--sample", 199):
        guest.run("timeout 1 dd if=/dev/zero of=/dev/null bs=1M || :")
    assert guest.run(f"cat {sysctl}; echo 0 > {sysctl}") == "2\n"
    in_kernel = [record for record in replay(path) if record.get("mode") == "kernel"]
    assert len(in_kernel) > 20 and {(r["symbol"], r["reason"]) for r in in_kernel} == {(None, "kernel_hidden")}
    report = sonde("report", path)
    assert (report.stdout + report.stderr).count("kernel.kptr_restrict") == 1


@pytest.mark.guests("s390x")
def test_a_cpu_that_comes_back_is_sampled_again(guest, path):
    online = "/sys/devices/system/cpu/cpu1/online"
    with guest.recording(path, "--sample", 199, "-e", "ftrace:print"):
        guest.run(f"echo 0 > {online}; sleep 1; echo 1 > {online}; sleep 1; echo back > {TRACEFS}/trace_marker")
        guest.run("taskset 2 workload spin 1 || :")
    records = replay(path, "--cpu", 1, *guest.sysroots)
    assert sum(record.get("symbol") == "spin_in_program" for record in records) > 10
    assert "cpu_hotplug" in {record["fields"]["cause"] for record in records if record["kind"] == "loss"}
