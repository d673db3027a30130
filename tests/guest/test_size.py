"""The static daemon stays small. One stray #include <iostream> would add a third."""

import subprocess

import pytest
from harness import MACHINES
from runner import PROJECT


def test_the_daemon_links_no_streams_and_no_demangler(guest_name):
    daemon = PROJECT / "build" / MACHINES[guest_name].daemon / "bin/sonded"
    symbols = subprocess.run(["nm", "-C", daemon], stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "typeinfo for sonde::" in symbols  # Names are there to find; any function may be inlined away.
    assert [name for name in ("std::locale::_Impl", "__cxa_demangle") if name in symbols] == []


@pytest.mark.guests("armhf")
def test_the_stripped_daemon_fits_its_budget(guest_name, tmp_path):
    daemon = PROJECT / "build" / guest_name / "bin/sonded"
    subprocess.run(["arm-linux-gnueabihf-strip", "-o", tmp_path / "sonded", daemon], check=True)
    assert (tmp_path / "sonded").stat().st_size < 1_600_000
