"""The static daemon's own Mbed TLS and resolver, against the host's."""

import re
import socket
import subprocess

import pytest
from runner import PATIENCE_S, SONDE, document, replay, sonde, wait_until


@pytest.fixture
def key(bare_guest, tmp_path):
    sonde("keygen", tmp_path / "board.key")
    bare_guest.run(f"umask 077; echo {(tmp_path / 'board.key').read_text().strip()} > /tmp/board.key")
    return tmp_path / "board.key"


def test_a_key_holder_records_and_a_stranger_does_not(bare_guest, key, path):
    bare_guest.start("sonded --listen [::]:7447 --key /tmp/board.key", ready="listening")
    sonde("keygen", key.with_name("other.key"))
    stranger = sonde("record", bare_guest.target, "--key", key.with_name("other.key"), "-o", path, status=1)
    assert "does not accept this key" in stranger.stderr

    bare_guest.start("workload spin 120")
    sonde("record", bare_guest.target, "--key", key, "-o", path, "--sample", 199, "--duration", 1)
    assert document("info", path)["complete"]
    assert "spin_in_program" in {record.get("symbol") for record in replay(path, *bare_guest.sysroots)}


@pytest.mark.guests("armhf")
def test_a_device_calls_a_name_over_ipv6(bare_guest, key, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine's loopback has no IPv6")
    log = tmp_path / "log"
    folder = tmp_path / "recordings"
    folder.mkdir()
    with log.open("wb") as errors:
        what = ["--sample", "99", "--duration", "1"]
        host = subprocess.Popen([SONDE, "listen", "[::1]:0", "--key", tmp_path, "--dir", folder, *what], stderr=errors)
    try:
        wait_until(lambda: "listening" in log.read_text() or host.poll() is not None, "the listener")
        port = re.search(r"\[::1\]:(\d+)", log.read_text())[1]
        # QEMU leads fec0::2 to this machine's ::1. The static daemon must not try to load the first name service.
        bare_guest.run(
            f"""ip addr add fec0::15/64 dev eth0; mount -t tmpfs tmpfs /etc
            echo 'fec0::2 workstation' > /etc/hosts; echo 'hosts: absent [UNAVAIL=return] files' > /etc/nsswitch.conf
            sonded --connect workstation:{port} --key /tmp/board.key > /tmp/caller.log 2>&1 &"""
        )
        wait_until(lambda: list(folder.rglob("*.sonde")), "the device's file")
        host.terminate()
        assert host.wait(PATIENCE_S) == 0, log.read_text()
    finally:
        host.kill()
        bare_guest.run("umount /etc; ip addr del fec0::15/64 dev eth0")
    first = min(folder.rglob("*.sonde"))
    assert "board" in str(first.relative_to(folder))
    assert document("info", first)["complete"]
