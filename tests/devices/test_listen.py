"""One `sonde listen`, and the devices that call it."""

import re
import resource
from pathlib import Path

from inputs import KEPT
from proxy import FAULTS, Proxy
from runner import SONDE, wait_until
from simulation import DEVICE, content, info
from sonde_file import placed_frames

SOURCES = sorted(KEPT.glob("*.sonde"))


def listen(bench, *arguments, at="127.0.0.1:0", trust=None, **options):
    folder = bench.folder / "in"
    return bench.start(SONDE, "listen", at, *(trust or bench.trust), "--dir", folder, *arguments, **options), folder


def call(bench, address, *arguments, recording=SOURCES[0], trust=None):
    return bench.start(DEVICE, recording, "--connect", address, *(trust or bench.trust), *arguments)


def device_name(path):
    return re.fullmatch(r"(.*)-\d{8}-\d{6}-[0-9a-f]{8}\.sonde", path.name)[1]


def test_two_hundred_devices_of_mixed_abis_are_recorded_at_once(bench):
    host, folder = listen(bench)
    sources = {f"board{number}": SOURCES[number % len(SOURCES)] for number in range(200)}
    for name, source in sources.items():
        call(bench, host.address(), "--hold", "--name", name, recording=source)
    host.wait_for("sonde: recording ", times=200)
    assert "200 recordings ended" in host.interrupt()
    files = {device_name(path): path for path in folder.iterdir()}
    assert len([*folder.iterdir()]) == 200 and sorted(host.results().split()) == sorted(map(str, files.values()))
    abis = set()
    for name, source in sources.items():
        summary = info(files[name])
        assert (
            content(files[name]) == content(source) and summary["complete"] and summary["lost"] == info(source)["lost"]
        )
        abis.add((summary["word_size"], summary["byte_order"]))
    assert len(abis) == 4


def test_counters_are_chosen_for_each_device_that_calls(bench):
    host, folder = listen(bench, "--counter", "page-faults", "--count", 1)
    call(bench, host.address())
    wait_until(lambda: host.results() != "", "the recording")
    assert content(Path(host.results().strip())) == content(SOURCES[0])
    host, _ = listen(bench, "--counter", "cycles")
    call(bench, host.address(), "--name", "plain")
    host.wait_for("warning: plain: ")
    assert "cycles" in host.interrupt() and len([*folder.iterdir()]) == 1


def test_a_name_cannot_choose_a_path_or_steer_a_terminal(bench):
    names = {
        "../../escape": "_._.._escape",
        "/etc/x": "_etc_x",
        "..": "_.",
        "": "device",
        " -rf $(x);\n\x1b[2J": "_-rf___x_____2J",
        "é" * 200: "_" * 64,
        "twin": "twin",
    }
    host, folder = listen(bench, "--count", len(names) + 1, "--duration", 1)
    for name in *names, "twin":
        call(bench, host.address(), "--name", name)
    assert "\x1b" not in host.wait()
    files = [*bench.folder.rglob("*.sonde")]
    assert {file.parent for file in files} == {folder}
    assert sorted(map(device_name, files)) == sorted([*names.values(), "twin"])


def test_a_folder_of_keys_names_the_files_and_keeps_strangers_out(bench):
    keys = bench.folder / "keys"
    keys.mkdir()
    own = {name: ["--key", bench.keygen(keys / f"{name}.key")] for name in ("pump", "valve")}
    host, folder = listen(bench, "--count", 2, "--duration", 1, trust=["--key", keys])
    call(bench, host.address()).wait_for("key")
    for trust in own.values():
        call(bench, host.address(), "--name", "pump", trust=trust)
    host.wait()
    assert sorted(map(device_name, folder.iterdir())) == ["pump", "valve"]


def test_a_device_calls_until_the_host_is_there_and_again_after_each_fault(bench, long_recording):
    faults = [(150_000, fault) for fault in FAULTS]
    with Proxy("127.0.0.1:0", faults, from_caller=True) as proxy:
        proxy.refusing = True
        device = call(bench, proxy.address, "--link-timeout", 1, recording=long_recording)
        device.wait_for("keeps calling")
        host, folder = listen(bench, "--count", 1, "--link-timeout", 1)
        proxy.target = "127.0.0.1", int(host.address().split(":")[1])
        proxy.refusing = False
        host.wait()
    assert proxy.done.total() == len(faults)
    assert content(Path(host.results().strip())) == content(long_recording)


def test_a_new_listener_goes_on_after_a_full_disk_and_a_kill(bench, long_recording):
    host, folder = listen(bench, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000)))
    call(bench, host.address(), recording=long_recording)
    host.wait_for("free some space.* is unfinished", times=2)
    host.kill()
    listen(bench, "--count", 1, at=host.address())[0].wait()
    (path,) = folder.iterdir()
    assert content(path) == content(long_recording) and info(path)["complete"]


def test_a_device_that_reboots_gets_a_new_file_and_a_timed_one_only_one(bench):
    host, folder = listen(bench, "--duration", 1)
    first = call(bench, host.address(), "--hold")
    wait_until(lambda: [len(content(path)) for path in folder.glob("*.sonde")] == [len(content(SOURCES[0])) - 1], "it")
    first.kill()
    with Proxy(host.address()) as proxy:
        call(bench, proxy.address)
        wait_until(lambda: len(proxy.sockets) >= 8, "three more calls")
    host.interrupt()
    assert sorted(info(path)["complete"] for path in folder.iterdir()) == [False, True]


def test_a_lost_release_does_not_count_a_recording_twice(bench):
    bench.trust = ["--insecure"]
    host, folder = listen(bench, "--duration", 1)
    with Proxy(host.address()) as proxy:
        device = call(bench, proxy.address, "--hold")
        host.wait_for("sonde: recording ")
        host.kill()
        # The file as a listener leaves it when it dies between closing it and releasing the device.
        (path,) = folder.iterdir()
        description = next(placed_frames(path.read_bytes()))[0]
        kept = SOURCES[0].read_bytes()
        whole = path.read_bytes()[: description.stop] + kept[next(placed_frames(kept))[0].stop :]
        path.write_bytes(whole)
        host = listen(bench, "--duration", 1, at=host.address())[0]
        device.wait_for("has ended")
    assert "0 recordings ended" in host.interrupt() and host.results() == ""
    assert [file.read_bytes() for file in folder.iterdir()] == [whole]
