"""Modules that change, and enumerators, in made-up recordings."""

import json
import re
import struct

import pytest
from made_recording import SCAN, Made, listed, text
from made_samples import build_id, run_sonde, tool
from simulation import TEXTS

KALLSYMS, ENUMS = 3, 4
BASE = 0xBF000000
IMAGE = "c0008000 T _stext\nc0009000 T _etext\n"


class Kernel(Made):
    """Each `run` is an event that prints an address."""

    def __init__(self, printed='"%pS", (void *)REC->value'):
        super().__init__()
        lines = [
            "name: odd\nID: 5\nformat:",
            "\tfield:unsigned short common_type;\toffset:0;\tsize:2;\tsigned:0;",
            "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n",
            "\tfield:u32 value;\toffset:8;\tsize:4;\tsigned:0;\n",
            f"print fmt: {printed}\n",
        ]
        self.text(1, "\n".join(lines), "made")

    def text(self, kind, lines, system=""):
        self.add(TEXTS, listed([bytes([kind]) + text(system.encode()) + text(lines.encode())]))

    def maps(self, time_ns, *maps):
        packed = [
            struct.pack("<QQQIIQQBBB", start, start + size, 0, 0, 0, 0, 0, 0, 5, 0)
            + text(bytes.fromhex("".join(identity)))
            + text(f"[{name}]".encode())
            for name, start, size, *identity in maps
        ]
        self.add(SCAN, listed([struct.pack("<iQB", -1, time_ns, 0) + listed([]) + listed(packed)]))

    def run(self, time_ns, value):
        self.event(time_ns, "odd", struct.pack("<I", value))


def functions(module, start, *offsets):
    return "".join(f"{start + at:x} t {module}_{at:x}\t[{module}]\n" for at in offsets)


def texts(folder, made, *options):
    path = made.save(folder / "made.sonde")
    result = run_sonde(folder, "replay", path, "--json", *options)
    assert result.returncode == 0, result.stderr
    printed = [json.loads(line)["text"] for line in result.stdout.splitlines()]
    queried = run_sonde(folder, "query", path, "select text from events", "--csv", *options).stdout
    assert queried.splitlines()[1:] == printed
    return printed


def test_a_size_that_reaches_over_a_neighbour_does_not_erase_it(tmp_path):
    made = Kernel('"%ps", (void *)REC->value')
    made.maps(0, ("old", BASE + 0x2000, 0x1000))
    made.text(KALLSYMS, IMAGE + functions("old", BASE + 0x2000, 0, 0x100))
    made.maps(10, ("wide", BASE, 0x9000))
    made.text(KALLSYMS, functions("wide", BASE, 0, 0x100) + f"{BASE + 0x8000:x} d wide_data\t[wide]\n")
    # This one's code does lie where both did.
    made.maps(30, ("long", BASE, 0x4000))
    made.text(KALLSYMS, functions("long", BASE, 0, 0x3000))
    made.maps(50, ("long", BASE, 0))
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
    made.maps(0)
    made.text(KALLSYMS, IMAGE)
    for time_ns, identity, offset in (10, "01", 0), (20, "02", 8), (30, "01", 0):
        made.maps(time_ns, ("m", BASE, 0x1000, identity))
        made.text(KALLSYMS, functions("m", BASE, offset))
        made.run(time_ns + 1, BASE + 0x10)
        made.maps(time_ns + 2, ("m", BASE, 0))
    assert texts(tmp_path, made) == ["m_0 [m]", "m_8 [m]", "m_0 [m]"]
    run_sonde(tmp_path, "export", tmp_path / "made.sonde", "--to", "trace.dat", "-o", tmp_path / "dat")
    assert run_sonde(tmp_path, "replay", tmp_path / "dat").stdout.count("address_of_several_modules") == 3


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
        made.maps(0, ("kernel.kallsyms", 0xC0008000, 0x1000, identity))
        made.run(1, 201)
        made.run(2, 0xFFFFFFFE)
        compared = 2 if kind == "-g" else 1  # Not every compiler's BTF tells signs.
        assert texts(tmp_path, made, "--vmlinux", vmlinux)[:compared] == expected[:compared]


def test_the_devices_enumerators_reach_the_exports(tmp_path):
    made = Kernel(LABELS)
    made.text(ENUMS, "FIRST 200\nSECOND 201\nBELOW -2\n")
    made.run(1, 201)
    assert texts(tmp_path, made) == ["second"]
    run_sonde(tmp_path, "export", tmp_path / "made.sonde", "--to", "trace.dat", "-o", tmp_path / "dat")
    assert re.search(r"odd: +second", tool("trace-cmd", "report", "-i", tmp_path / "dat"))
