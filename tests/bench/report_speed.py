"""Times `sonde report` beside `perf report`, on an x86-64 perf.data that both can unwind."""

import re
import statistics
import subprocess
from collections import Counter
from pathlib import Path

from lab import Lab, load_command, output, record_with_perf, say
from runner import SONDE
from samples import read_samples
from table import Target, percent, print_table
from timing import timed_run

NAMES = ["lua-O2-amd64", "ninja-O2-amd64"]
ROUNDS = 6  # Of each load, in the one file.
RUNS = 5
LEAST_RATIO, AIMED_RATIO = 6, 10

# What is asked for, in sonde's words and in perf's.
VIEWS: dict[str, tuple[list[str], list[str]]] = {
    "Self and total table": ([], ["--children", "-g", "none"]),
    "Caller trees": (["--callers"], ["--no-children", "-g", "graph,0.5,callee"]),
    "Folded stacks": (["--folded"], ["--no-children", "--sort", "comm", "-g", "folded,0,caller,count"]),
}


def speed_file(lab: Lab) -> Path:
    return lab.recording("loads", "perf.data")


def record_for_speed(lab: Lab) -> None:
    lab.install(NAMES)
    loads = "; ".join(map(load_command, NAMES * ROUNDS))
    with lab.guest() as guest:
        say(f"recording {' and '.join(NAMES)} with perf")
        # User code only, since perf would look for the kernel's symbols on this machine.
        record_with_perf(guest, "-e cpu-clock:u", f"sh -ec '{loads}'", speed_file(lab))


def perf_stacks(lab: Lab) -> list[list[tuple[str, int]]]:
    """Each sample's frames, as a file's name and a position in it."""
    command = ("perf", "script", "-i", speed_file(lab), "--symfs", lab.debug, "--no-inline", "-F", "time,ip,dso")
    samples = output(*command, env=lab.sealed_environment()).split("\n\n")[:-1]
    frames = (re.findall(r"^\s+([0-9a-f]+) \((.*)\)$", sample, re.MULTILINE) for sample in samples)
    return [[(Path(file).name, int(position, 16)) for position, file in stack] for stack in frames]


def check_agreement(lab: Lab) -> None:
    """A tool that gave up early would look fast."""
    counts: Counter[str] = Counter()
    for ours, theirs in zip(read_samples(lab, speed_file(lab), lab.debug), perf_stacks(lab), strict=True):
        # perf shows a caller one byte before its return address.
        stack = [(frame.file, (frame.position or 0) - (depth > 0)) for depth, frame in enumerate(ours.frames)]
        mains = [entry for entry, frame in zip(stack, ours.frames) if frame.symbol == "main"]
        counts.update(all=1, sonde=bool(mains), perf=any(main in theirs for main in mains), same=stack == theirs)
    shares = [percent(counts[part], counts["all"]) for part in ("sonde", "perf", "same")]
    heads = ("File", "Samples", "sonde reaches main", "perf reaches the same main", "Identical stacks")
    print_table("x86-64", heads, [(f"{speed_file(lab).stat().st_size / 1e6:.0f} MB", counts["all"], *shares)])
    assert min(counts["perf"], counts["same"]) > 0.9 * counts["all"], "the two do not unwind this file alike"


def time_once(lab: Lab, command: list[object]) -> tuple[float, float]:
    """Seconds of CPU, with the children that it waited for, and on the clock."""
    environment = lab.sealed_environment()
    # SIGPIPE stays ignored. perf 6.1 sends addr2line to a stripped library's path without --symfs, and would die of it.
    result, wall, cpu = timed_run(command, stdout=subprocess.PIPE, env=environment, restore_signals=False)
    assert b"luaV_execute" in result.stdout, result.stderr
    return cpu, wall


def report_speed(lab: Lab) -> list[Target]:
    check_agreement(lab)
    rows, ratios = [], []
    for view, (sonde_options, perf_options) in VIEWS.items():
        for inline in (True, False):
            label = view + ("" if inline else ", no inlined frames")
            say(f"timing: {label}")
            sonde = [SONDE, "report", speed_file(lab), "--sysroot", lab.debug, *sonde_options]
            sonde += [] if inline else ["--no-inline"]
            perf = ["perf", "report", "--stdio", "-i", speed_file(lab), "--symfs", lab.debug, *perf_options]
            perf += ["--inline" if inline else "--no-inline"]
            runs = [time_once(lab, sonde) + time_once(lab, perf) for _ in range(RUNS)]
            cpu, wall, perf_cpu, perf_wall = (statistics.median(run[i] for run in runs) for i in range(4))
            ratios.append(perf_cpu / cpu)
            pairs = ((cpu, perf_cpu), (wall, perf_wall))
            rows.append((label, *(cell for a, b in pairs for cell in (f"{a:.3f}", f"{b:.3f}", f"{b / a:.1f}"))))
    heads = ("View", "sonde CPU", "perf CPU", "Ratio", "sonde wall", "perf wall", "Ratio")
    print_table(f"Seconds to report, median of {RUNS}, with {output('perf', '--version').strip()}", heads, rows)
    least, wanted = min(ratios), f"at least {LEAST_RATIO} (aim: {AIMED_RATIO})"
    return [Target("Times as fast as perf in CPU time, worst view", wanted, f"{least:.2f}", least >= LEAST_RATIO)]
