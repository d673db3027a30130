"""Links that break, hosts that die and devices that reboot."""

import random
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from inputs import KEPT
from proxy import FAULTS, Proxy
from runner import SONDE, wait_until
from simulation import DEVICE, content, info
from sonde_file import placed_frames

SOURCE = KEPT / "armhf.sonde"


def assert_whole(path, source):
    assert content(path) == content(source)
    assert info(path)["complete"]


def wait_for_all_but_the_end(path, source=SOURCE):
    wait_until(lambda: path.exists() and len(content(path)) == len(content(source)) - 1, "the frames")


def killed_capture(bench, target, path):
    host = bench.record(target, "-o", path)
    wait_for_all_but_the_end(path)
    host.kill()


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("keyed", [True, False])
def test_each_frame_arrives_once_whatever_befalls_the_link(bench, path, long_recording, fault, keyed):
    bench.trust = bench.trust if keyed else ["--insecure"]
    device = bench.device("--link-timeout", 1, recording=long_recording)
    with Proxy(device.address(), [(100_000, fault), (500_000, fault)]) as proxy:
        bench.record(proxy.address, "-o", path, "--link-timeout", 1).wait()
    assert proxy.done[fault] == 2
    assert_whole(path, long_recording)
    device.wait_for("has ended")


def test_a_link_that_breaks_before_the_description_is_replaced(bench, path):
    bench.trust = ["--insecure"]
    with Proxy(bench.device().address(), [(700, "cut"), (1000, "cut"), (10, "cut")]) as proxy:
        bench.record(proxy.address, "-o", path).wait()
    assert proxy.done["cut"] == 3
    assert_whole(path, SOURCE)


def test_a_host_that_is_killed_a_hundred_times_ends_with_the_whole_file(bench, path, long_recording):
    chance = random.Random(3)
    device = bench.device(recording=long_recording)
    # Resuming repeats a part of the stream, so the distances cannot add up to more than the recording.
    kills = [(chance.randrange(2_000, 30_000), lambda: bench.programs[-1].kill()) for _ in range(100)]
    with Proxy(device.address(), kills) as proxy:
        for kill in range(100):
            bench.record(proxy.address, "--resume" if kill else "-o", path, "-e", "sched").wait(-signal.SIGKILL)
            (left,) = path.parent.iterdir()
            assert left.stat().st_size == 0 or info(left)["complete"] is False
        bench.record(proxy.address, "--resume", path, "-e", "sched").wait()
    assert [*path.parent.iterdir()] == [path]
    assert_whole(path, long_recording)


def test_a_file_that_cannot_grow_opens_and_resumes(bench, path, long_recording):
    target = bench.device(recording=long_recording).address()
    limits = sorted(random.Random(4).sample(range(60_000, long_recording.stat().st_size - 10_000), 20))
    for limit in limits:
        host = bench.record(
            target,
            "--resume" if path.exists() else "-o",
            path,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        assert "free some space" in host.wait(1) and "'--resume FILE'" in host.messages()
        assert path.stat().st_size == limit and info(path)["complete"] is False
    bench.record(target, "--resume", path).wait()
    assert_whole(path, long_recording)


def test_a_full_disk_leaves_a_file_that_opens_and_resumes(bench, path, long_recording):
    if subprocess.run(["unshare", "-rm", "true"]).returncode != 0:
        pytest.skip("a small disk needs a mount namespace")
    script = """mount -t tmpfs -o size=500k tmpfs disk
        if "$@" -o disk/a; then exit 1; fi
        "$1" info disk/a
        mount -t tmpfs -o remount,size=9m tmpfs disk
        "$@" --resume disk/a
        cp disk/a files/test.sonde"""
    (bench.folder / "disk").mkdir()
    record = SONDE, "record", bench.device(recording=long_recording).address(), *bench.trust
    host = bench.start("unshare", "-rm", "sh", "-ec", script, "sh", *record, cwd=bench.folder)
    assert "No space left on device" in host.wait()
    assert_whole(path, long_recording)


def test_resuming_replaces_the_old_file_only_at_the_end(bench, path):
    path.write_text("precious")
    part = path.with_suffix(".sonde.part")
    target = bench.device("--hold").address()
    host = bench.record(target, "-o", path)
    wait_for_all_but_the_end(part)
    assert f"another sonde is writing {part}" in bench.record(target, "--resume", path).wait(1)
    host.kill()
    host = bench.record(target, "--resume", path, "--live")
    wait_until(host.results, "the live view")
    bench.programs[0].wait_for("resumed")
    assert path.read_text() == "precious"
    host.interrupt()
    assert_whole(path, SOURCE)
    assert not part.exists()
    assert host.results() == subprocess.run([SONDE, "replay", path], capture_output=True, text=True).stdout


def test_a_damaged_frame_stays_a_reported_gap_after_resuming(bench, path):
    device = bench.device("--hold")
    killed_capture(bench, device.address(), path)
    data = bytearray(path.read_bytes())
    data[[place for place, _ in placed_frames(bytes(data))][-4][-1]] ^= 1
    path.write_bytes(data)
    host = bench.record(device.address(), "--resume", path)
    device.wait_for("resumed")
    host.interrupt()
    assert sum(ours != theirs for ours, theirs in zip(content(path), content(SOURCE), strict=True)) == 1
    assert info(path)["complete"] is False


@pytest.mark.parametrize(
    "data, expected",
    [
        (None, "No such file"),
        (b"precious notes", "is not a recording of sonde"),
        (b"", "ends before its recording began"),
        (2 * SOURCE.read_bytes(), "holds more than one recording"),
        (SOURCE.read_bytes()[:30_000], "the device has rebooted; start a new recording"),
    ],
    ids=range(5),
)
def test_a_file_that_cannot_be_resumed_is_left_alone(bench, path, data, expected):
    if data is not None:
        path.write_bytes(data)
    assert expected in bench.record(bench.device().address(), "--resume", path).wait(1)
    assert [file.read_bytes() for file in path.parent.iterdir()] == ([] if data is None else [data])


def test_resuming_a_whole_file_changes_nothing(bench, path):
    shutil.copy(SOURCE, path)
    assert "has its end already" in bench.record(bench.device().address(), "--resume", path).wait()
    assert path.read_bytes() == SOURCE.read_bytes()


def test_a_recording_waits_for_its_host_unless_it_is_taken_over(bench, path, long_recording):
    device = bench.device("--hold", recording=long_recording)
    host = bench.record(device.address(), "-o", path)
    wait_for_all_but_the_end(path, long_recording)
    second = path.with_name("second.sonde")

    def record_beside(*arguments):
        other = bench.record(device.address(), "-o", second, *arguments)
        other.wait_for("recording simulated")
        other.interrupt()
        assert_whole(second, long_recording)

    record_beside("--take-over")
    host.kill()
    device.wait_for("waits 10 min")
    record_beside()
    assert "gave way" not in device.messages()
    record_beside("--take-over")
    assert "gave way" in device.messages()
    assert "no longer holds this recording" in bench.record(device.address(), "--resume", path).wait(1)


def test_an_abandoned_recording_ends(bench, path):
    device = bench.device("--hold", "--abandon-after", 0.5)
    killed_capture(bench, device.address(), path)
    device.wait_for("is abandoned")
    assert "no longer holds this recording" in bench.record(device.address(), "--resume", path).wait(1)


def test_a_device_notices_a_silent_host(bench, path):
    device = bench.device("--hold", "--link-timeout", 1)
    host = bench.record(device.address(), "-o", path, "--link-timeout", 1)
    wait_for_all_but_the_end(path)
    host.process.send_signal(signal.SIGSTOP)
    device.wait_for("has been silent for 1 s")
    host.process.send_signal(signal.SIGCONT)
    host.wait_for("the link is back")
    host.interrupt()
    assert_whole(path, SOURCE)


@pytest.mark.parametrize("boot_id, cause", [("second", "the device has rebooted"), ("first", "sonded was restarted")])
def test_a_device_that_starts_anew_gets_a_new_file(bench, path, boot_id, cause):
    device = bench.device("--hold", "--boot-id", "first")
    path.with_name("test-2.sonde").write_text("precious")
    host = bench.record(device.address(), "-o", path)
    wait_for_all_but_the_end(path)
    device.kill()
    bench.device("--boot-id", boot_id, recording=KEPT / "s390x.sonde", at=device.address())
    assert f"{cause}, so {path} is cut short; going on in {path.parent}/test-3.sonde" in host.wait()
    assert content(path) == content(SOURCE)[:-1]
    assert_whole(path.with_name("test-3.sonde"), KEPT / "s390x.sonde")


def test_a_host_gives_up_after_its_time_and_says_how_to_go_on(bench, path):
    device = bench.device("--hold")
    with Proxy(device.address()) as proxy:
        host = bench.record(proxy.address, "-o", path, "--retry", 0.5)
        wait_for_all_but_the_end(path)
    assert "the link did not come back" in host.wait(1) and "'--resume FILE'" in host.messages()


def test_a_stop_during_an_outage_reaches_the_device_later(bench, path):
    with Proxy(bench.device("--hold").address()) as proxy:
        host = bench.record(proxy.address, "-o", path)
        wait_for_all_but_the_end(path)
        proxy.refusing = True
        proxy.cut()
        host.wait_for("trying again")
        host.process.send_signal(signal.SIGINT)
        host.wait_for("stopping")
        proxy.refusing = False
        host.wait()
    assert_whole(path, SOURCE)


def test_a_pipe_carries_a_recording(bench, path, long_recording):
    bench.start(SONDE, "record", f"exec:{DEVICE} {long_recording} --stdio", "-o", path).wait()
    assert_whole(path, long_recording)


def test_a_second_reboot_before_the_start_spares_the_first_file(bench, path):
    opening = bench.folder / "opening.sonde"
    opening.write_bytes(SOURCE.read_bytes()[: [place for place, _ in placed_frames(SOURCE.read_bytes())][1].stop])
    device = bench.device("--hold")
    host = bench.record(device.address(), "-o", path)
    wait_for_all_but_the_end(path)
    device.kill()
    second = bench.device("--hold", recording=opening, at=device.address())
    part = path.with_name("test-2.sonde.part")
    wait_until(lambda: part.exists() and part.stat().st_size > 0, "the description")
    second.kill()
    bench.device(at=device.address())
    host.wait()
    assert content(path) == content(SOURCE)[:-1]
    assert_whole(path.with_name("test-2.sonde"), SOURCE)


@pytest.mark.parametrize("side", ["device", "host"])
@pytest.mark.parametrize("nohup", [False, True])
def test_a_hang_up_ends_a_recording_except_under_nohup(bench, path, side, nohup):
    before = ["nohup"] if nohup else ["env", "--default-signal=HUP"]  # The tests themselves may run under nohup.
    device = bench.start(*before, DEVICE, SOURCE, "--listen", "127.0.0.1:0", *bench.trust, "--hold")
    host = bench.start(*before, SONDE, "record", device.address(), *bench.trust, "-o", path)
    wait_for_all_but_the_end(path)
    process = {"device": device, "host": host}[side].process
    process.send_signal(signal.SIGHUP)
    if nohup:
        # The kernel has dropped such a signal already, so there is nothing to wait for.
        status = dict(line.split(":", 1) for line in Path(f"/proc/{process.pid}/status").read_text().splitlines())
        assert int(status["SigIgn"], 16) >> signal.SIGHUP - 1 & 1
        process.terminate()
    host.wait()
    assert_whole(path, SOURCE)
