"""Every kind of event prints as this very kernel prints it."""

import re
import shutil
import subprocess
from collections import Counter

import pytest
from harness import TRACEFS
from kernel_text import record_both, text_of
from runner import PROJECT, document, replay, sonde

# What cannot be known from a recording (docs/reading.md), as the part of the kernel's line that may differ.
PAGE = r"(?<=page=)\w+"
MAY_DIFFER = {
    **dict.fromkeys(["mm_page_alloc", "mm_page_alloc_zone_locked", "mm_page_alloc_extfrag"], PAGE),
    **dict.fromkeys(["mm_page_free", "mm_page_free_batched", "mm_page_pcpu_drain"], PAGE),
    "fscache_active": r"(?<=^c=\w{8} ).*?(?= r=)",
}


def differs_only_as_listed(event, theirs):
    part = re.search(MAY_DIFFER.get(event["event"], "(?!)"), theirs)
    return part and re.fullmatch(
        re.escape(theirs[: part.start()]) + r"(<unknown:[\w()]+>|0x\w+)" + re.escape(theirs[part.end() :]),
        event["text"],
    )


def assert_all_equal(pairs):
    assert pairs
    assert [event["text"] for _, event in pairs] == [text_of(line, event) for line, event in pairs]


def test_all_events(guest, path):
    load = "workload pingpong 20; ping -c 1 127.0.0.1 >/dev/null; cat /proc/self/maps >/tmp/maps; rm /tmp/maps"
    systems = {name.split(":")[0] for name in sonde("list", guest.target, "--insecure").stdout.split()} - {"ftrace"}
    pairs = record_both(guest, path, load, "-e", ",".join(systems), "--buffer", "24M")
    unequal = [(event, text_of(line, event)) for line, event in pairs if event["text"] != text_of(line, event)]
    wrong = {e["event"]: (e["text"], theirs) for e, theirs in unequal if not differs_only_as_listed(e, theirs)}
    assert not wrong
    kinds = {event["event"] for _, event in pairs}
    formats = document("info", path)["formats"]
    print(f"{guest.name}: {len(pairs) - len(unequal)} of {len(pairs)} events of {len(kinds)} kinds are equal;", formats)
    print(Counter(event["event"] for event, _ in unequal))
    assert len(kinds) > 50 and formats["full"] > 900 and formats["by_name"] == 0


def test_markers_of_every_shape(guest, path):
    load = rf"""cd {TRACEFS}
        printf 'no newline' > trace_marker; echo 'with newline' > trace_marker
        echo '100%s "quoted" \n' > trace_marker; printf 'bad \377\376 bytes\033[2J' > trace_marker
        printf '%01000d' 7 > /tmp/long; cat /tmp/long > trace_marker
        echo 'B|12|frame' > trace_marker; echo 'E|12' > trace_marker; cd /"""
    pairs = record_both(guest, path, load, "-e", "ftrace:print", buffer=TRACEFS)
    assert_all_equal(pairs)
    assert len(pairs) == 7
    assert r"bad \xff\xfe bytes\x1b[2J" in sonde("replay", path).stdout
    texts = [b"no newline", b"with newline", rb'100%s "quoted" \n', b"bad \xff\xfe bytes\x1b[2J", b"%01000d" % 7]
    for to, reader in ("trace.dat", ["trace-cmd", "report"]), ("perf.data", ["perf", "script"]):
        sonde("export", path, "--to", to, "-o", f"{path}.{to}")
        printed = subprocess.check_output([*reader, "-i", f"{path}.{to}"])
        assert re.findall(rb"print: +\w+: (.*)", printed) == [*texts, b"B|12|frame", b"E|12"]


@pytest.mark.parametrize("codec", ["light", "dense"])
def test_each_codec_gives_the_markers_that_the_kernel_prints(guest, path, codec):
    pairs = record_both(guest, path, "workload markers 1000", "-e", "ftrace:print", "--codec", codec, buffer=TRACEFS)
    assert_all_equal(pairs)
    assert [event["text"] for event in replay(path)] == [f"tracing_mark_write: mark {i}" for i in range(1000)]


def test_kprobes(guest, path):
    probes = [
        "--kprobe",
        "p:opened do_sys_openat2 fd=$stack0:s32 who=$comm sp=$stack:x64",
        "--kprobe",
        "r vfs_read $retval",
    ]
    pairs = record_both(guest, path, "cat /proc/version >/dev/null", *probes, "--kprobe", "vfs_write")
    assert_all_equal(pairs)
    assert {event["event"] for _, event in pairs} == {"opened", "vfs_read_return", "vfs_write"}


def test_the_function_tracer(guest, path):
    pairs = record_both(guest, path, "workload pingpong 20", "--tracer", "function", "--function", "*pipe_*")
    assert_all_equal(pairs)
    assert "pipe_write <-vfs_write" in {event["text"] for _, event in pairs}


def test_the_function_graph_tracer(guest, path):
    with guest.recording(path, "--tracer", "function_graph", "--function", "vfs_write", "--function", "pipe_write"):
        text = guest.run(
            f"""killall -STOP sonded; taskset 1 workload pingpong 20; cd {TRACEFS}; echo 0 > tracing_on
            echo 1 > options/funcgraph-tail; cat per_cpu/cpu0/trace; echo 0 > options/funcgraph-tail
            killall -CONT sonded"""
        )
    # The kernel folds a call that calls nothing into one line, so each call's end is compared: its time and its name.
    end = r"([\d.]+) us +\| +(?:(\w+)\(\);|} /\* (\w+) \*/)"
    theirs = [(time, leaf or name) for time, leaf, name in re.findall(end, text)]
    ours = [(time, name) for time, _, name in re.findall(end, sonde("replay", path, "--cpu", 0).stdout)]
    assert len(theirs) >= 80 and ours[-len(theirs) :] == theirs


def test_kernel_stacks(guest, path):
    pairs = record_both(guest, path, "workload pingpong 20", "-e", "sched:sched_switch", "--event-stacks")
    assert_all_equal(pairs)
    assert any(" => pipe_read\n" in event["text"] for _, event in pairs)


@pytest.mark.guests("ppc32")
def test_trace_printk_from_a_module_that_is_loaded_meanwhile(guest, path):
    pairs = record_both(guest, path, "insmod /lib/trace-printk.ko", "-e", "ftrace:bprint", buffer=TRACEFS)
    guest.run("rmmod trace-printk")
    assert_all_equal(pairs)
    assert {event["event"] for _, event in pairs} == {"bputs", "bprint", "print"}


@pytest.mark.guests("armhf-on-arm64", "arm64")
def test_32_and_64_bit_programs_on_a_64_bit_kernel(guest, path):
    old = guest.work / "opt/old"
    shutil.copytree(PROJECT / "build/armhf/guest", old, dirs_exist_ok=True)
    for library in "ld-linux-armhf.so.3", "libc.so.6":
        shutil.copy(f"/usr/arm-linux-gnueabihf/lib/{library}", old)
    guest.run("cp -r /w/opt/old /opt/")
    narrow = guest.start("/opt/old/ld-linux-armhf.so.3 --library-path /opt/old /opt/old/workload spin 120")
    with guest.recording(path, "-e", "sched:sched_switch", "--event-stacks", "--sample", 199):
        wide = guest.start("workload spin 120")
        guest.run(f"sleep 2; kill {narrow}")
    records = replay(path, *guest.sysroots)
    for pid, file, is_wide in (narrow, "/opt/old/workload", False), (wide, "/opt/bin/workload", True):
        spinning = [r for r in records if r["pid"] == pid and r.get("symbol") == "spin_in_program"]
        assert len(spinning) > 20 and {(r["file"], int(r["address"], 16) >= 2**32) for r in spinning} == {
            (file, is_wide)
        }
    stacks = [record for record in records if record["event"] == "kernel_stack"]
    assert stacks and all(" => __schedule\n" in record["text"] for record in stacks)
    assert all(record["fields"]["caller"][0].startswith("0xffff") for record in stacks)
    assert document("info", path)["word_size"] == 8


@pytest.mark.guests("armhf-on-arm64", "arm64")
def test_enumerators_come_from_the_kernels_btf(guest, path, tmp_path):
    """No table has DEV_PM_QOS_FLAGS, since its value has changed."""
    guest.record(path, "-e", "power:dev_pm_qos_add_request", "--duration", 0.1)
    with_btf = document("info", path)["formats"]
    guest.run("mount -t tmpfs none /sys/kernel/btf")
    try:
        guest.record(tmp_path / "bare.sonde", "-e", "power:dev_pm_qos_add_request", "--duration", 0.1)
    finally:
        guest.run("umount /sys/kernel/btf")
    assert document("info", tmp_path / "bare.sonde")["formats"]["full"] == with_btf["full"] - 1
