"""How many samples on the loads and stores of real programs get a type, and answers to check against the source."""

import argparse
import random
import shutil
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import Guest
from runner import PROJECT, document
from lab import (
    EVERY_INSTRUCTION,
    FRESH_START,
    HERE,
    copy,
    debian_files,
    guest_root,
    install_loads,
    load_command,
    output,
    say,
)
from table import Target, percent, print_table

VARIANTS = {"armhf": "O2-thumb", "ppc32": "O2-ppc32", "arm64": "O2-arm64"}
CASES = ("lua-armhf", "sqlite-armhf", "lua-ppc32", "sqlite-ppc32", "lua-arm64")
SAMPLE_HZ = 9973
LEAST_SAMPLES = 20_000
USER_CENTISECONDS = 300
LEAST_TYPED = 0.8


@dataclass(frozen=True)
class Case:
    name: str
    work: Path

    @property
    def guest(self) -> str:
        return self.name.split("-")[1]

    @property
    def program(self) -> str:
        return f"{self.name.split('-')[0]}-{VARIANTS[self.guest]}"

    @property
    def recording(self) -> Path:
        return self.work / f"{self.name}.sonde"

    @property
    def arguments(self) -> Path:
        """The file that holds the recording's --sysroot arguments, one word a line."""
        return self.work / f"{self.name}.args"

    def read(self, command: str, *more: object) -> Any:
        sysroots = self.arguments.read_text().splitlines()
        return document(command, self.recording, *more, "--comm", self.program, *sysroots)

    def owns(self, function: Any) -> bool:
        return bool(function["file"] == f"/opt/programs/{self.program}")


def record_cases(name: str, cases: list[Case]) -> None:
    share = cases[0].work / name
    shutil.rmtree(share, ignore_errors=True)
    install_loads(share / "opt")
    for case in cases:
        built = output(HERE / "build-program", *case.program.split("-", 1)).strip()
        copy(Path(built), share / "opt/programs" / case.program)
    sysroots = [share, guest_root(name)]
    if name != "ppc32":  # Debian has no debug files for its cross libraries.
        sysroots.append(debian_files(name, "libc6-dbg", "--alone", "libc6-dbg"))

    guest = Guest(name, share, GUEST_CPUS="1", QEMU_ARGS=EVERY_INSTRUCTION)
    try:
        guest.serve()
        for case in cases:
            say(f"recording {case.name}")
            with guest.recording(case.recording, "--sample", SAMPLE_HZ, "--counter", "cpu-clock", "--no-fetch"):
                guest.run(
                    f"""read -r _ start _ </proc/stat; now=$start
                    while [ $((now - start)) -lt {USER_CENTISECONDS} ]; do
                        {FRESH_START}; {load_command(case.program)}; read -r _ now _ </proc/stat
                    done"""
                )
            case.arguments.write_text("".join(f"--sysroot\n{root}\n" for root in sysroots))
    finally:
        guest.close()


def print_answers(case: Case, functions: list[Any], count: int, seed: int) -> None:
    """Distinct instructions that got a type, drawn in proportion to their samples."""
    answers = []
    for symbol in sorted({function["symbol"] for function in functions if function["typed"]}):
        for function in filter(case.owns, case.read("annotate", symbol)["functions"]):
            typed = (each for each in function["instructions"] if each["access"] and each["access"]["type"])
            answers += [(symbol, each) for each in typed if each["samples"]]
    draw = random.Random(seed)
    answers.sort(key=lambda answer: draw.expovariate(answer[1]["samples"]))
    print(f"\n{min(count, len(answers))} answers for {case.name}, with seed {seed}\n")
    for number, (symbol, each) in enumerate(answers[:count], 1):
        access, source = each["access"], (each["source"] or [{}])[0]
        print(f"{number}. {each['address']} in {symbol}: {each['mnemonic']} {each['operands']}")
        print(f"   {Path(source.get('file') or '?').name}:{source.get('line')}: {(source.get('text') or '').strip()}")
        print(f"   {access['type']} | {access['member'] or '-'} | {access['storage']} {access['variable'] or ''}")


def data_types(arguments: argparse.Namespace) -> list[Target]:
    cases = [Case(name, arguments.work.resolve()) for name in arguments.case or CASES]
    guests = list(dict.fromkeys(case.guest for case in cases))
    if not arguments.no_build:
        output(PROJECT / "scripts/build", "native", *([] if arguments.kept else guests))
    for guest in [] if arguments.kept else guests:
        record_cases(guest, [case for case in cases if case.guest == guest])

    rows, targets, rest = [], [], {}
    for case in cases:
        if not case.arguments.exists():
            sys.exit(f"bench: there is no {case.recording}; leave out --kept to record it")
        everywhere = case.read("types")["functions"]
        assert sum(each["samples"] for each in everywhere) >= LEAST_SAMPLES, f"{case.recording} has too few samples"
        own = [each for each in everywhere if case.owns(each)]
        for label, functions in ((case.name, own), ("  with its libraries", everywhere)):
            samples, typed, housekeeping, unknown = (
                sum(each[key] for each in functions) for key in ("samples", "typed", "housekeeping", "unknown")
            )
            memory = typed + housekeeping + unknown
            rows.append((label, samples, memory, percent(typed, memory), percent(typed, typed + unknown)))
            if functions is own:
                reasons = (Counter(each["housekeeping_by_kind"] | each["unknown_by_reason"]) for each in own)
                rest[case.name] = (sum(reasons, Counter[str]()), memory)
                met = typed >= LEAST_TYPED * (typed + unknown) > 0
                targets.append(Target(f"{case.name}: typed, housekeeping aside", "80%", rows[-1][-1], met))
        if arguments.answers:
            print_answers(case, own, arguments.answers, arguments.seed)

    heads = ("Program", "Samples", "On memory", "Typed", "Typed, housekeeping aside")
    print_table("Samples on memory instructions that get a type", heads, rows)
    names = sorted({reason for counts, _ in rest.values() for reason in counts})
    shares = [(reason, *(percent(counts[reason], memory) for counts, memory in rest.values())) for reason in names]
    print_table("The rest of each program's own, by reason", ("Reason", *rest), shares)
    return targets


def add_types_options(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("--kept", action="store_true", help="record nothing: measure the recordings that are in the work folder")
    option("--case", action="append", choices=CASES, help="only this program and guest (repeatable)")
    option("--answers", type=int, default=0, metavar="N", help="list N answers for each, to check against the source")
    option("--seed", type=int, default=1, help="chooses those answers")
