"""What a stack sample costs the whole device: the interrupt, the kernel's copy and the recorder."""

from device_runs import Cost
from recorders import RECORDERS
from table import Target, print_table

SHARE_OF_PERF, AIMED_SHARE_OF_PERF = 1 / 2, 1 / 5


def parts_of(cost: Cost, untraced: Cost) -> tuple[float, float]:
    """What the load takes longer, and all that the recorder takes until it is quiet again."""
    samples = max(cost.records, 1)
    return (cost.others_ns - untraced.others_ns) / samples, sum(cost.threads_ns) / samples


def sample_targets(runs: dict[str, Cost]) -> list[Target]:
    if not {"untraced", "perf", "sonde-default"} <= runs.keys():
        return []
    parts = {name: parts_of(cost, runs["untraced"]) for name, cost in runs.items() if cost.threads_ns}
    ours, theirs = sum(parts["sonde-default"]), sum(parts["perf"])
    rows = [
        (RECORDERS[name].title, *(f"{part:,.0f}" for part in (sum(both), *both)), f"{sum(both) / theirs:.2f}")
        for name, both in parts.items()
    ]
    heads = ("Recorder", "In all", "Billed to the load", "The recorder", "Ratio")
    print_table(f"Instructions for a stack sample; the aim is a ratio of {AIMED_SHARE_OF_PERF:g}:", heads, rows)
    most = theirs * SHARE_OF_PERF
    holds = ours <= most and not any(cost.faults for cost in runs.values())
    wanted = f"at most {most:,.0f} ({SHARE_OF_PERF:g} x perf)"
    return [Target("Instructions for a stack sample, the kernel's copy included", wanted, f"{ours:,.0f}", holds)]
