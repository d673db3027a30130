"""Unwinds the same samples with debug info and without, and compares their user frames by address."""

import re
from collections import Counter
from dataclasses import dataclass, field

from lab import Lab, output, say
from samples import Frame, Sample, read_samples
from spread import block_starts
from table import Target, percent, print_table

# Where a process or a thread starts, with glibc, musl and Go.
ENTRIES = {"_start", "_dl_start_user", "_dlstart", "__clone", "_rt0_arm_linux"} | {
    f"runtime.{name}" for name in ("goexit", "mstart", "rt0_go", "clone", "mcall", "morestack", "gogo")
}
# Go changes to another stack in these, for a while. Its callers are then on one that was not copied.
GO_EXCURSIONS = {f"runtime.{name}" for name in ("systemstack", "sigtramp", "nanotime1", "walltime", "vdsoCall")}
TESTED = {"code", "exidx", "go"}  # The methods for stripped files.


def is_whole(sample: Sample) -> bool:
    """The unwinder's word counts only if the debug info also puts the last frame where a process or thread starts."""
    if not sample.reaches_entry:
        return False
    last = sample.frames[-1]
    return last.symbol in ENTRIES | GO_EXCURSIONS or (last.source_file or "").endswith("/clone.S")


def verdict(reference: Sample, stripped: Sample) -> str:
    """Only a whole reference can be matched: two stacks that fail alike prove nothing."""
    wanted, found = reference.addresses(), stripped.addresses()
    if any(a != b for a, b in zip(wanted, found)):
        return "wrong"
    if len(found) < len(wanted):
        return "cut" if stripped.cut else "wrong"  # To stop early with no mark invents an entry.
    if not is_whole(reference):
        return "unjudged"
    if len(found) > len(wanted):
        return "wrong"
    return "identical" if stripped.reaches_entry else "cut"


def place(frame: Frame) -> str:
    position = "" if frame.position is None else f"+{frame.position:#x}"
    return frame.file + position + (f" {frame.symbol[:50]}+{frame.offset:#x}" if frame.symbol else "")


@dataclass
class Tally:
    counts: Counter[str] = field(default_factory=Counter)
    unfinished: Counter[str] = field(default_factory=Counter)  # References, by reason.
    differences: Counter[str] = field(default_factory=Counter)

    def add(self, reference: Sample, stripped: Sample) -> None:
        assert reference.time_ns == stripped.time_ns
        whole = is_whole(reference)
        result = verdict(reference, stripped)
        groups = ["all"]
        methods = [frame.method for frame in reference.frames[:-1]]
        if whole and TESTED.isdisjoint(methods):
            groups.append("independent")
        for group in groups:
            self.counts.update((group, f"{group} {result}"))
        self.counts.update(whole=whole, steps=len(methods), cfi=methods.count("cfi"))
        methods = [frame.method for frame in stripped.frames[:-1]]
        self.counts.update(stripped_steps=len(methods), code=methods.count("code"))
        self.counts.update(excursions=whole and reference.frames[-1].symbol in GO_EXCURSIONS)

        if not whole:
            reason = reference.cut or ("ends in no known entry" if reference.frames else "has no user state")
            self.unfinished[reason] += 1
            if reference.frames:
                self.differences[f"debug, {reason}: {place(reference.frames[-1])}"] += 1
        if result in ("cut", "wrong"):
            agree = [a == b for a, b in zip(reference.addresses(), stripped.addresses())]
            depth = [*agree, False].index(False)
            how = stripped.cut if result == "cut" else stripped.frames[depth - 1].method
            self.differences[f"stripped, {result} ({how}): {place(reference.frames[depth - 1])}"] += 1

    def include(self, other: "Tally") -> None:
        self.counts.update(other.counts)
        self.unfinished.update(other.unfinished)
        self.differences.update(other.differences)

    def share(self, part: str, whole: str = "all") -> str:
        return percent(self.counts[part], self.counts[whole])


def check_stripped(lab: Lab) -> None:
    for file in lab.stripped.rglob("*"):
        if file.is_file():
            telling = re.findall(
                r"\.(?:z?debug_(?!gdb_scripts)\w+|symtab|gnu_debugdata)", output("readelf", "-SW", file)
            )
            assert not telling, f"{file} is not stripped: it has {telling}"


def compare(lab: Lab, name: str) -> Tally:
    recording = lab.recording(name)
    references = read_samples(lab, recording, lab.debug, name)
    tally = Tally()
    for pair in zip(references, read_samples(lab, recording, lab.stripped, name), strict=True):
        tally.add(*pair)

    # A position in the file is the address that objdump prints, less that of the first segment.
    base = int(re.findall(r"LOAD +\w+ (\w+)", output("readelf", "-lW", lab.program(name)))[0], 16)
    starts = {start - base for start in block_starts(lab.tool("objdump"), lab.program(name))}
    own = [s.frames[0].position for s in references if not s.in_kernel and s.frames and s.frames[0].file == name]
    inside = sum(position not in starts for position in own)
    assert inside > len(own) / 2, f"only {inside} of {len(own)} samples in {name} are inside a block"
    tally.counts.update(own=len(own), inside=inside)
    return tally


def accuracy(lab: Lab, names: list[str], differences: int) -> list[Target]:
    check_stripped(lab)
    tallies, total = {}, Tally()
    for done, name in enumerate(names):
        say(f"unwinding {name} ({done + 1} of {len(names)})")
        tallies[name] = compare(lab, name)
        total.include(tallies[name])
    tallies["all"] = total

    print_table(
        "Stacks from default copies with debug info, and the same samples against stripped files",
        ("Program", "Samples", "Inside a block", "Entry", "On Go's side stacks", "Identical", "Cut", "Wrong"),
        [
            (name, t.counts["all"], t.share("inside", "own"))
            + tuple(t.share(part) for part in ("whole", "excursions", "all identical", "all cut", "all wrong"))
            for name, t in tallies.items()
        ],
    )
    print_table(
        "How frames were found, and the stacks whose reference is whole and owes nothing to the methods under test",
        ("Program", "Reference by CFI", "Stripped by code", "Such stacks", "Identical", "Cut", "Wrong"),
        [
            (name, t.share("cfi", "steps"), t.share("code", "stripped_steps"), t.counts["independent"])
            + tuple(t.share(f"independent {part}", "independent") for part in ("identical", "cut", "wrong"))
            for name, t in tallies.items()
        ],
    )
    print_table("References that miss the entry", ("Reason", "Samples"), total.unfinished.most_common())
    if differences:
        heads = ("Sysroot, outcome: the last good frame", "Samples")
        print_table("Where stacks went astray", heads, total.differences.most_common(differences))

    samples, same, wrong = (total.counts[part] for part in ("all", "all identical", "all wrong"))
    return [
        Target(
            "Whole and identical when stripped", "at least 99%", total.share("all identical"), same >= 0.99 * samples
        ),
        Target("Hold a wrong frame", "none", str(wrong), wrong == 0),
    ]
