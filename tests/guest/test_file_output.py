"""sonded --output: recording on the device itself."""

import re

import pytest
from runner import document, replay, sonde


def test_a_command_is_recorded_from_its_start_and_alone(bare_guest):
    bare_guest.start("workload spin 120")
    output = bare_guest.run(
        "sonded --output /w/command.sonde -e sched_process_exec -e kmem:kmalloc --sample 199 -- "
        "sh -c 'workload markers 1; exec replacement spin 1'"
    )
    assert output.count("\n1\n") == 1 and "sh was killed by signal 14" in output
    path = bare_guest.work / "command.sonde"
    records = [record for record in replay(path, *bare_guest.sysroots) if record["kind"] != "loss"]
    programs = [record["fields"]["filename"] for record in records if record["event"] == "sched_process_exec"]
    assert programs == ["/busybox/sh", "/opt/bin/workload", "/opt/bin/replacement"]
    assert len({record["pid"] for record in records}) == 2
    assert sum(record.get("symbol") == "spin_in_replacement" for record in records) > 10


@pytest.mark.guests("armhf")
def test_a_command_that_cannot_run_leaves_no_file(bare_guest):
    assert "cannot run absent: No such file" in bare_guest.run("sonded -o /tmp/none.sonde -- absent", status=1)
    assert "none" not in bare_guest.run("ls /tmp")


@pytest.mark.guests("armhf", "s390x")
@pytest.mark.parametrize("limit, has_symbols", [(100 << 10, False), (2 << 20, True)])
def test_max_size_is_never_passed(bare_guest, limit, has_symbols):
    output = bare_guest.run(
        f"cd /tmp; sonded -o full.sonde -e ftrace:print --max-size {limit} -- workload noise 99999999; mv full.sonde /w"
    )
    assert "the file reached --max-size" in output and ("symbols are left out" not in output) == has_symbols
    path = bare_guest.work / "full.sonde"
    assert limit - (70 << 10) < path.stat().st_size <= limit
    info = document("info", path)
    assert info["complete"] and info["events"] > 0 and "size_limit" in {loss["cause"] for loss in info["losses"]}
    assert bool(re.search("tracing_mark_write: mark 0 ", sonde("replay", path).stdout)) == has_symbols


@pytest.mark.guests("armhf")
def test_a_full_disk_ends_the_recording_and_frees_the_device(bare_guest):
    output = bare_guest.run(
        """mkdir -p /tmp/small; mount -t tmpfs -o size=1m tmpfs /tmp/small
        sonded -o /tmp/small/x.sonde -e ftrace:print -e sched_switch -- workload noise 100000000 || echo status $?
        cp /tmp/small/x.sonde /w/disk.sonde; umount /tmp/small
        echo "instances: $(ls /sys/kernel/tracing/instances)." """
    )
    assert "No space left on device" in output and "status 1" in output and "instances: ." in output
    assert document("info", bare_guest.work / "disk.sonde")["complete"] is False
