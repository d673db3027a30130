"""A real flight recorder on a device that only dials out."""

from pathlib import Path

import pytest
from runner import SONDE, document, sonde
from simulation import Bench


@pytest.mark.guests("armhf", "s390x")
def test_a_snapshot_and_its_files_come_through_the_listener_that_records_the_device(bare_guest, path, tmp_path, cache):
    folder = tmp_path / "in"
    with Bench(tmp_path) as bench:
        host = bench.start(SONDE, "listen", "127.0.0.1:0", "--key", bare_guest.key(), "--dir", folder, "--sample", 19)
        flight = "--flight --snapshot-dir /tmp/dialled --before 60 --after 0 --sample 99"
        port = host.address().split(":")[1]
        bare_guest.start(f"sonded --connect 10.0.2.2:{port} --key /w/guest.key --memory 32M {flight}", ready="calling")
        name = host.wait_for(r"sonde: recording (\S+) at")
        # It starts after the scan and has gone before the fetch, so only the snapshot's own records name it.
        pid = bare_guest.start("workload spin 120")
        bare_guest.run(f"sleep 2; kill {pid}")
        sonde("snapshot", f"via:{folder}/{name}", "-o", path, "--fetch")
        assert "is away" not in host.interrupt()
    assert document("info", path)["complete"] and document("info", Path(host.results().strip()))["complete"]
    program = (bare_guest.work / "opt/bin/workload").read_bytes()
    assert any(file.is_file() and file.read_bytes() == program for file in cache.rglob("*"))
