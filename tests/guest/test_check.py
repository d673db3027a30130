"""sonded --check, on real kernels."""

import re

import pytest
from harness import TRACEFS
from runner import document


def lacking(report):
    return dict(re.findall(r"(?m)^NO +(.*)\n +cost: .*\n +fix: +(.*)", report))


def test_it_agrees_with_a_recording_and_does_not_disturb_it(guest, path):
    with guest.recording(path, "-e", "ftrace:print", "--stacks", "--sample", 49) as capture:
        before = guest.tracing_state()
        report = guest.run("workload markers 10 >/dev/null; sonded --check; workload markers 10 >/dev/null")
        assert guest.tracing_state() == before
    assert "20 events" in capture.messages() and document("info", path)["complete"]
    assert report.endswith("This device can record.\n") and "yes  user registers and stack copies\n" in report
    assert ("a cycle counter that can sample" in lacking(report)) == ("cpu-clock" in capture.messages())
    if guest.name == "armhf":
        assert set(lacking(report)) == {"a cycle counter that can sample"}


@pytest.mark.guests("armhf", "ppc32")
def test_an_ordinary_user_is_told_each_capability(bare_guest):
    fixes = lacking(bare_guest.run("workload as-nobody /opt/bin/sonded --check", status=1))
    assert "no permission" in fixes["tracefs"]
    # Only Debian's kernel has the level 3.
    assert fixes["perf events"].endswith("CAP_SYS_ADMIN" if bare_guest.name == "armhf" else "CAP_PERFMON")
    assert "CAP_SYSLOG" in fixes["kernel addresses"] and "CAP_SYS_PTRACE" in fixes["other users' processes"]
    assert "CAP_CHECKPOINT_RESTORE" in fixes["/proc/PID/map_files"]


@pytest.mark.guests("armhf")
def test_a_read_only_tracefs_and_a_strict_sysctl_are_named(bare_guest):
    restrict = "/proc/sys/kernel/kptr_restrict"
    undo = f"echo 0 > {restrict}; mount -o remount,bind,rw {TRACEFS}"
    change = f"mount -o remount,bind,ro {TRACEFS}; echo 2 > {restrict}"
    fixes = lacking(bare_guest.run(f"trap '{undo}' EXIT; {change}; sonded --check"))
    assert "remount,rw" in fixes["tracefs"] and "kernel.kptr_restrict is 2" in fixes["kernel addresses"]
