"""Modules that change, and enumerators, in made-up recordings."""

import re
import struct

import pytest
from made_samples import tool
from runner import build_id, replay, sonde
from sonde_file import ENUMS, KALLSYMS, Made

BASE = 0xBF000000
IMAGE = "c0008000 T _stext\nc0009000 T _etext\n"


class Kernel(Made):
    """Each `run` is an event that prints an address."""

    def __init__(self, printed='"%pS", (void *)REC->value'):
        super().__init__()
        self.format("made:value", printed)

    def text(self, kind, lines):
        self.kernel_text(kind, lines.encode())

    def run(self, time_ns, value):
        self.event(time_ns, "value", struct.pack("<I", value))


def functions(module, start, *offsets):
    return "".join(f"{start + at:x} t {module}_{at:x}\t[{module}]\n" for at in offsets)


def texts(folder, made, *options):
    path = made.save(folder / "made.sonde")
    printed = [event["text"] for event in replay(path, *options)]
    queried = sonde("query", path, "select text from events", "--csv", *options).stdout
    assert queried.splitlines()[1:] == printed
    return printed


def test_a_size_that_reaches_over_a_neighbour_does_not_erase_it(tmp_path):
    made = Kernel('"%ps", (void *)REC->value')
    made.kernel_map(0, "old", BASE + 0x2000, 0x1000)
    made.text(KALLSYMS, IMAGE + functions("old", BASE + 0x2000, 0, 0x100))
    made.kernel_map(10, "wide", BASE, 0x9000)
    made.text(KALLSYMS, functions("wide", BASE, 0, 0x100) + f"{BASE + 0x8000:x} d wide_data\t[wide]\n")
    # This one's code does lie where both did.
    made.kernel_map(30, "long", BASE, 0x4000)
    made.text(KALLSYMS, functions("long", BASE, 0, 0x3000))
    made.kernel_map(50, "long", BASE, 0)
    for time_ns in 5, 20, 40, 60:
        made.run(time_ns, BASE + 0x10)
        made.run(time_ns + 1, BASE + 0x2010)
    assert texts(tmp_path, made) == [
        *("0xbf000010", "old_0 [old]"),
        *("wide_0 [wide]", "old_0 [old]"),
        *("long_0 [long]", "long_0 [long]"),
        *("0xbf000010", "0xbf002010"),
    ]


def test_a_module_may_come_back_as_another_build(tmp_path):
    made = Kernel('"%ps", (void *)REC->value')
    made.text(KALLSYMS, IMAGE)
    for time_ns, identity, offset in (10, "01", 0), (20, "02", 8), (30, "01", 0):
        made.kernel_map(time_ns, "m", BASE, 0x1000, identity)
        made.text(KALLSYMS, functions("m", BASE, offset))
        made.run(time_ns + 1, BASE + 0x10)
        made.kernel_map(time_ns + 2, "m", BASE, 0)
    assert texts(tmp_path, made) == ["m_0 [m]", "m_8 [m]", "m_0 [m]"]
    sonde("export", tmp_path / "made.sonde", "--to", "trace.dat", "-o", tmp_path / "dat")
    assert sonde("replay", tmp_path / "dat").stdout.count("address_of_several_modules") == 3


LABELS = '"%s", __print_symbolic(REC->value, { FIRST, "first" }, { SECOND, "second" }, { (u32)BELOW, "below" })'
SOURCE = "enum mode { FIRST = 200, SECOND } mode; enum sign { BELOW = -2 } sign; void _stext(void) {}"


@pytest.mark.parametrize("arch", ["arm", "s390x"])
@pytest.mark.parametrize("kind", ["-g", "-gbtf"])
def test_enumerators_come_from_a_vmlinux_of_the_same_build(tmp_path, arch, kind):
    (tmp_path / "a.c").write_text(SOURCE)
    vmlinux = tmp_path / "vmlinux"
    tool("gcc", kind, "-nostdlib", "-static", "-Wl,--build-id,-e,_stext", "a.c", "-o", vmlinux, arch=arch, cwd=tmp_path)
    for identity, expected in (build_id(vmlinux), ["second", "below"]), ("ab", ["0xc9", "0xfffffffe"]):
        made = Kernel(LABELS)
        made.kernel_map(0, "kernel.kallsyms", 0xC0008000, 0x1000, identity)
        made.run(1, 201)
        made.run(2, 0xFFFFFFFE)
        compared = 2 if kind == "-g" else 1  # Not every compiler's BTF tells signs.
        assert texts(tmp_path, made, "--vmlinux", vmlinux)[:compared] == expected[:compared]


def test_the_devices_enumerators_reach_the_exports(tmp_path):
    made = Kernel(LABELS)
    made.text(ENUMS, "FIRST 200\nSECOND 201\nBELOW -2\n")
    made.run(1, 201)
    assert texts(tmp_path, made) == ["second"]
    sonde("export", tmp_path / "made.sonde", "--to", "trace.dat", "-o", tmp_path / "dat")
    assert re.search(r"value: +second", tool("trace-cmd", "report", "-i", tmp_path / "dat"))
