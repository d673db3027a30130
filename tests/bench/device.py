"""What recording costs the device, beside trace-cmd and perf."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from device_runs import Cost, peer_packages, result_file
from device_tables import Costs, device_targets, print_costs
from harness import PROJECT
from lab import HERE, guest_root, output, script_library
from recorders import LOADS, RECORDERS
from table import Target

# What a whole run covers. --load and --recorder together choose any other pair.
PLAN = {
    "pingpong": tuple(RECORDERS),
    "mixed-icount": ("trace-cmd", "sonde-light", "sonde-dense"),
    "samples": ("perf", "sonde-default"),
    "mixed": tuple(RECORDERS)[2:],
}


def add_device_options(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("--load", action="append", choices=LOADS, help="only this load (repeatable)")
    option("--recorder", action="append", choices=RECORDERS, help="only this recorder (repeatable)")
    option("--kept", action="store_true", help="run nothing: print the figures that are in the work folder")


def chosen_runs(loads: list[str] | None, recorders: list[str] | None) -> list[tuple[str, str]]:
    if loads and recorders:
        return [(load, recorder) for load in loads for recorder in recorders]
    return [(load, name) for load in loads or PLAN for name in PLAN[load] if not recorders or name in recorders]


def run_on_loopback(*command: object) -> None:
    inside = ["unshare", "-rn", "sh", "-ec", 'PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; exec "$@"', "sh"]
    if subprocess.run([*inside, sys.executable, "-B", *map(str, command)]).returncode != 0:
        sys.exit("bench: the runs in the guest failed")


def stripped_daemon_size(work: Path) -> int:
    output("arm-linux-gnueabihf-strip", "-o", work / "sonded", PROJECT / "build/armhf/bin/sonded")
    return (work / "sonded").stat().st_size


def device(arguments: argparse.Namespace) -> list[Target]:
    work = arguments.work.resolve() / "device"
    work.mkdir(parents=True, exist_ok=True)
    runs = chosen_runs(arguments.load, arguments.recorder)
    if not arguments.kept:
        script_library("install_packages binutils binutils-arm-linux-gnueabihf iproute2 trace-cmd")
        if not arguments.no_build:
            output(PROJECT / "scripts/build", "native", "armhf")
        if not (PROJECT / "build/armhf/guest/meter").exists():
            sys.exit("bench: there is no build/armhf/guest/meter; leave out --no-build to build it")
        guest_root("armhf")  # These fetch what is missing, while there is a network.
        peer_packages()
        run_on_loopback(HERE / "device_runs.py", work, *(":".join(run) for run in runs))

    costs: Costs = {}
    for load, recorder in runs:
        if not (file := result_file(work, load, recorder)).exists():
            sys.exit(f"bench: there is no {file}; leave out --kept to measure it")
        costs.setdefault(load, {})[recorder] = Cost(**json.loads(file.read_text()))
    print_costs(costs)
    return device_targets(costs, stripped_daemon_size(work))
