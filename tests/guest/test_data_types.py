"""`types` and `annotate` on loops whose hottest member is known, sampled on every instruction."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import Guest
from runner import PROJECT, document, sonde

pytestmark = pytest.mark.guests("armhf", "arm64", "ppc32")

BUILDS = {
    "armhf": {"thumb": ("arm-linux-gnueabihf", "-mthumb"), "arm": ("arm-linux-gnueabihf", "-marm")},
    "arm64": {"a64": ("aarch64-linux-gnu",)},
    "ppc32": {"ppc": ("powerpc-linux-gnu",)},
}
HOTTEST = {
    "through_pointer": ("struct device", "state", 4),
    "nested": ("struct device", "stats.hits", 76),
    "in_array": ("struct device", "slots[].key", 84),
    "in_union": ("struct device", "cell.word", 272),
    # The instructions load and store the whole word.
    "bit_field": ("struct device", "flags.{dirty|locked|level}", 276),
    "global": ("struct totals", "bytes", 4),
    "on_stack": ("struct frame", "width", 4),
}


@dataclass
class Run:
    program: Path
    triplet: str
    function: str
    arguments: list[object]

    def loop(self):
        """By objdump: the text of each instruction from the target of the function's backward branch to that branch."""
        command = [f"{self.triplet}-objdump", "--no-show-raw-insn", f"--disassemble={self.function}", self.program]
        found = re.findall(r"(?m)^ *([0-9a-f]+):\t(.*)", subprocess.check_output(command, text=True))
        code = {int(address, 16): " ".join(text.split()) for address, text in found}
        branches = {at: re.match(rf"c?b\S* .*?([0-9a-f]+) <{self.function}\b", text) for at, text in code.items()}
        ((start, end),) = [(int(to[1], 16), at) for at, to in branches.items() if to and int(to[1], 16) < at]
        return {at: text for at, text in code.items() if start <= at <= end}

    def sampled_loop(self):
        """Each of those with its annotation, once it is sure that all of them were sampled."""
        (function,) = document("annotate", self.arguments[0], self.function, *self.arguments[1:])["functions"]
        annotated = {int(each["address"], 16): each for each in function["instructions"]}
        loop = [(text, annotated[at]) for at, text in self.loop().items()]
        counts = [each["samples"] for _, each in loop]
        assert len(counts) >= 5 and min(counts) > sum(counts) / len(counts) / 3, counts
        return loop

    def hottest(self):
        first = document("types", *self.arguments)["types"][0]
        return first["name"], first["members"][0]["name"], first["members"][0]["offset"]


@pytest.fixture(scope="module")
def runs(guest_name, tmp_path_factory):
    """For each function, a Run of each build."""
    work = tmp_path_factory.mktemp("hot_members")
    path = work / "test.sonde"
    (work / "opt").mkdir()
    for build, (triplet, *flags) in BUILDS[guest_name].items():
        source = PROJECT / "tests/guest/programs/hot_members.c"
        subprocess.run([f"{triplet}-gcc", "-O2", "-g", *flags, source, "-o", work / "opt" / build], check=True)
    found = {function: [] for function in [*HOTTEST, *(["moved", "carried"] if guest_name == "ppc32" else [])]}
    # Without -icount, QEMU takes interrupts only at the starts of its blocks, and the guest's time is the host's.
    guest = Guest(guest_name, work, GUEST_CPUS="1", QEMU_ARGS="-icount shift=3")
    cases = [(function, build) for function in found for build in BUILDS[guest_name]]
    start = "/opt/{1} {0} >/tmp/fifo & read -r _ </tmp/fifo; kill -STOP $!; echo $!\n"
    try:
        guest.serve()
        pids = guest.run("mkfifo /tmp/fifo; exec 3<>/tmp/fifo\n" + "".join(start.format(*c) for c in cases)).split()
        with guest.recording(path, "--sample", 3989, "--counter", "cpu-clock"):
            guest.run("".join(f"kill -CONT {pid}; sleep 0.2; kill -STOP {pid}\n" for pid in pids))
    finally:
        guest.close()
    for (function, build), pid in zip(cases, pids, strict=True):
        arguments = [path, "--pid", pid, *guest.sysroots]
        found[function].append(Run(work / "opt" / build, BUILDS[guest_name][build][0], function, arguments))
    return found


@pytest.mark.parametrize("function", HOTTEST)
def test_the_hot_member_comes_first(runs, function):
    for run in runs[function]:
        loop = run.sampled_loop()
        assert [text for text, each in loop if each["access"] and not each["access"]["type"]] == []
        assert run.hottest() == HOTTEST[function], run.program.name
        first_row = sonde("types", *run.arguments).stdout.split("Hottest members\n")[1].splitlines()[1]
        assert first_row.endswith("  {}.{}".format(*HOTTEST[function]))


def test_global_and_stack_variables_are_named(runs):
    for function, variable in {
        "global": ("totals", "global", None),
        "on_stack": ("frame", "stack", "on_stack"),
    }.items():
        for run in runs[function]:
            first = document("types", *run.arguments)["types"][0]["variables"][0]
            assert (first["name"], first["storage"], first["function"]) == variable


def test_every_sample_is_accounted_for(runs):
    path, _, _, *sysroots = runs["nested"][0].arguments
    types = document("types", path, *sysroots)
    parts = ("typed", "housekeeping", "unknown", "not_memory", "undecoded", "unexamined")
    assert sum(types[part] for part in parts) == types["samples"] == document("info", path)["samples"]
    assert "no_vmlinux" in {each["reason"] for each in types["unexamined_files"]}


@pytest.mark.guests("ppc32")
def test_a_member_is_reached_through_mr_and_addi(runs):
    (run,) = runs["moved"]
    loop = [text for text, _ in run.sampled_loop()]
    assert loop[:-1] == ["mr r9,r8", "addi r10,r9,72", "lwz r11,4(r10)", "stw r11,4(r10)"]
    assert run.hottest() == ("struct device", "stats.hits", 76)


@pytest.mark.guests("ppc32")
def test_no_stale_type_follows_addze_or_addme(runs):
    (run,) = runs["carried"]
    loop = run.sampled_loop()
    after = {before.split()[0]: each["access"] for (before, _), (_, each) in zip(loop, loop[1:]) if each["access"]}
    assert {name: access["type"] for name, access in after.items()} == {
        "mr": "struct device",
        "addze": None,
        "addme": None,
    }
    types = document("types", *run.arguments)
    (device,) = [each for each in types["types"] if each["name"] == "struct device"]
    assert [member["name"] for member in device["members"]] == ["cold"]
    assert types["unknown"] > device["samples"]
