"""The command line of scripts/bench."""

import argparse
import sys
from pathlib import Path

from accuracy import accuracy
from data_types import add_types_options, data_types
from device import add_device_options, device
from host_speed import add_host_options, host
from lab import OTHER_TOOLCHAINS, PROGRAMS, VARIANTS, Lab, output, script_library
from record_loads import record_loads
from report_speed import record_for_speed, report_speed, speed_file
from runner import PROJECT
from table import Target, print_targets
from wire_cost import wire_cost

DEFAULT_PARTS = ("device", "host")  # The others compile for too long.
STACK_PARTS = ("accuracy", "wire", "speed")
STACK_PROGRAMS = (*PROGRAMS, *OTHER_TOOLCHAINS)


def stacks(arguments: argparse.Namespace) -> list[Target]:
    parts = arguments.part or STACK_PARTS
    names = [
        f"{program}-{variant}"
        for program in arguments.program or STACK_PROGRAMS
        for variant in ([OTHER_TOOLCHAINS[program]] if program in OTHER_TOOLCHAINS else arguments.variant or VARIANTS)
    ]
    work = arguments.work.resolve()
    arm, x86 = Lab("armhf", work), Lab("amd64", work / "amd64")
    on_arm, on_x86 = "accuracy" in parts or "wire" in parts, "speed" in parts

    if arguments.kept:
        needed = [arm.recording(name) for name in names if on_arm] + ([speed_file(x86)] if on_x86 else [])
        if missing := [file for file in needed if not file.exists()]:
            sys.exit(f"bench: there is no {missing[0]}; leave out --kept to record it")
    script_library("install_packages binutils binutils-arm-linux-gnueabihf linux-perf")
    if not arguments.no_build:
        output(PROJECT / "scripts/build", "native", *([] if arguments.kept else ["armhf"]))
    if on_arm and not arguments.kept:
        record_loads(arm, names)
    if on_x86 and not arguments.kept:
        record_for_speed(x86)

    targets = accuracy(arm, names, arguments.differences) if "accuracy" in parts else []
    targets += wire_cost(arm, names) if "wire" in parts else []
    return targets + (report_speed(x86) if on_x86 else [])


def main() -> int:
    about = (
        "With no BENCHMARK, runs device and host, and takes --work and --no-build. Exits with 1 if a target is missed."
    )
    parser = argparse.ArgumentParser(prog="scripts/bench", description=about)
    benchmarks = parser.add_subparsers(required=True, metavar="BENCHMARK")

    command = benchmarks.add_parser("device", help="what recording costs an ARM32 device, beside trace-cmd and perf")
    command.set_defaults(run=device)
    command.add_argument("--work", type=Path, default=PROJECT / "build/bench", metavar="DIR", help="for recordings")
    command.add_argument("--no-build", action="store_true", help="use the sonde and sonded that are in build/")
    add_device_options(command)

    command = benchmarks.add_parser("host", help="replay's speed beside trace-cmd report, and on long recordings")
    command.set_defaults(run=host)
    command.add_argument("--work", type=Path, default=PROJECT / "build/bench", metavar="DIR", help="for recordings")
    command.add_argument("--no-build", action="store_true", help="use the sonde that is in build/")
    add_host_options(command)

    command = benchmarks.add_parser("stacks", help="how well ARM32 stacks unwind, what they cost, and report's speed")
    command.set_defaults(run=stacks)
    option = command.add_argument
    option("--work", type=Path, default=PROJECT / "build/bench", metavar="DIR", help="for recordings and sysroots")
    option("--kept", action="store_true", help="record nothing: measure the recordings that are in the work folder")
    option("--no-build", action="store_true", help="use the sonde and sonded that are in build/")
    option("--part", action="append", choices=STACK_PARTS, help="only this measurement (repeatable)")
    option("--program", action="append", choices=STACK_PROGRAMS, help="only this ARM32 program (repeatable)")
    option("--variant", action="append", choices=VARIANTS, help="only this build of each with glibc (repeatable)")
    option("--differences", type=int, default=0, metavar="N", help="list the N places where most stacks went astray")

    command = benchmarks.add_parser("types", help="how many samples on real programs' loads and stores get a type")
    command.set_defaults(run=data_types)
    command.add_argument(
        "--work", type=Path, default=PROJECT / "build/bench/types", metavar="DIR", help="for recordings"
    )
    command.add_argument("--no-build", action="store_true", help="use the sonde and sonded that are in build/")
    add_types_options(command)

    given = sys.argv[1:]
    one_part = bool(given) and (not given[0].startswith("-") or given[0] in ("-h", "--help"))
    commands = [given] if one_part else [[part, *given] for part in DEFAULT_PARTS]
    parts = [parser.parse_args(words) for words in commands]
    targets = [target for arguments in parts for target in arguments.run(arguments)]
    print_targets(targets)
    return 0 if all(target.met for target in targets) else 1


if __name__ == "__main__":
    sys.exit(main())
