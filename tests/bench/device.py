"""What recording costs the device, beside trace-cmd and perf."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

from device_runs import IDLE, MEMORY, SAME_EVENTS, START, Cost, peer_packages, result_file
from device_tables import Costs, device_targets, idle_targets, print_costs, same_events_targets
from idle import IdleFigures
from lab import HERE, guest_root, output, script_library
from memory_fall import RUNS, Fall, memory_targets
from overview_cost import overview_targets
from recorders import CODECS, OVERVIEW, RECORDERS
from runner import PROJECT
from same_events import Comparison
from sample_cost import sample_targets
from start_up import StartFigures, start_targets
from table import Target

COSTED = tuple(name for name in RECORDERS if name != "trace-cmd-instance")  # That differs only in its memory.
# The recorders of each load. An icount guest is slow, so it repeats the mixed load with only a few.
PLAN = {
    "pingpong": COSTED,
    "short-mixed": ("trace-cmd", "sonde-light", "sonde-dense"),
    "samples": ("untraced", "perf", "sonde-default"),
    OVERVIEW: ("untraced", "perf", "sonde-default", "sonde-default-key"),
    "mixed": COSTED[2:],
    SAME_EVENTS: tuple(f"sonde-{codec}" for codec in CODECS),
    IDLE: ("sonde-default",),
    MEMORY: tuple(RUNS),
    START: ("sonde-default",),
}


def add_device_options(command: argparse.ArgumentParser) -> None:
    option = command.add_argument
    option("--load", action="append", choices=PLAN, help="only this load (repeatable)")
    option("--recorder", action="append", choices=RECORDERS, help="only this recorder (repeatable)")
    option("--kept", action="store_true", help="run nothing: print the figures that are in the work folder")


def chosen_runs(loads: list[str] | None, recorders: list[str] | None) -> list[tuple[str, str]]:
    runs = [(load, name) for load in PLAN for name in PLAN[load]]
    runs = [(load, name) for load, name in runs if load in (loads or PLAN) and name in (recorders or RECORDERS)]
    if not runs:
        sys.exit("bench: none of these recorders runs over these loads; leave out --load or --recorder")
    return runs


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
    comparisons, falls, idle = {}, {}, None
    start: list[Target] = []
    for load, recorder in runs:
        if not (file := result_file(work, load, recorder)).exists():
            sys.exit(f"bench: there is no {file}; leave out --kept to measure it")
        if load == SAME_EVENTS:
            comparisons[recorder] = Comparison(**json.loads(file.read_text()))
        elif load == MEMORY:
            falls[recorder] = [Fall(**run) for run in json.loads(file.read_text())["runs"]]
        elif load == START:
            start = start_targets(StartFigures(**json.loads(file.read_text())))
        elif load == IDLE:
            idle = IdleFigures(**json.loads(file.read_text()))
        else:
            costs.setdefault(load, {})[recorder] = Cost(**json.loads(file.read_text()))
    targets = device_targets(costs, stripped_daemon_size(work))
    overview = costs.pop(OVERVIEW, {})
    print_costs(costs)
    targets += overview_targets(overview)
    targets += sample_targets(costs.get("samples", {})) + memory_targets(falls)
    return targets + start + same_events_targets(comparisons) + (idle_targets(idle) if idle else [])
