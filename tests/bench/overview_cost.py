"""What a recording with no options costs a half-busy device of 1,000 MIPS, which is what icount makes of the guest."""

from device_runs import Cost
from recorders import RECORDERS
from sample_cost import parts_of
from table import Target, print_table

MOST_SHARE = 0.02


def share_of_cpu(cost: Cost, untraced: Cost) -> float:
    return sum(parts_of(cost, untraced)) * max(cost.records, 1) / untraced.load_ns


def overview_targets(runs: dict[str, Cost]) -> list[Target]:
    if not {"untraced", "sonde-default"} <= runs.keys():
        return []
    untraced = runs["untraced"]
    seconds = untraced.load_ns / 1e9
    recorded = {name: cost for name, cost in runs.items() if cost.threads_ns}
    rows = [
        (
            RECORDERS[name].title,
            f"{share_of_cpu(cost, untraced):.2%}",
            f"{cost.records / seconds:,.0f}",
            f"{cost.bytes / seconds / 1e3:,.1f}",
            "; ".join(cost.faults) or "none",
        )
        for name, cost in recorded.items()
    ]
    heads = ("Recorder", "Of the CPU", "Events and samples a second", "KB a second", "Lost")
    print_table("The overview, at 1,000 switches a second:", heads, rows)
    ours = [cost for name, cost in recorded.items() if name.startswith("sonde")]
    worst = max(share_of_cpu(cost, untraced) for cost in ours)
    holds = worst < MOST_SHARE and not any(cost.faults for cost in ours)
    return [Target("The overview's share of a 1,000-MIPS CPU", f"under {MOST_SHARE:.0%}", f"{worst:.2%}", holds)]
