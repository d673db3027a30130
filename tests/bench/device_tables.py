"""The device benchmark's tables, in the Markdown of docs/performance.md, and its targets."""

from collections.abc import Callable
from dataclasses import dataclass

from device_runs import Cost
from idle import TICKING, IdleFigures
from recorders import LOADS, RECORDERS
from same_events import LEAST_EVENTS, Comparison
from table import Target, print_table

Costs = dict[str, dict[str, Cost]]  # By load, then by recorder.

TRACEBOX_BYTES = 1_988_536  # Quoted, not measured.
MOST_DAEMON_BYTES, AIMED_DAEMON_BYTES = 1_300_000, 1_000_000
MOST_WAKE_UPS, MOST_WAKE_UPS_UNDER_TIMER, MOST_DELAY_S = 5, 10, 0.5


def instructions(cost: Cost) -> float:
    return sum(cost.threads_ns) / max(cost.records, 1)


def wire_bytes(cost: Cost) -> float:
    return cost.bytes / max(cost.records, 1)


def pss_kb(cost: Cost) -> float:
    return cost.pss_kb


def slow_down(cost: Cost, no_reader: Cost) -> float:
    return cost.load_ns / no_reader.load_ns - 1


def figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.2f}"


def cost_cells(load: str, name: str, cost: Cost, no_reader: Cost | None) -> dict[str, str]:
    cells = {"Recorder": RECORDERS[name].title}
    if not cost.threads_ns:
        return {}
    cells["Events" if LOADS[load].events else "Samples"] = f"{cost.records:,}"
    if LOADS[load].counted:
        cells["Instructions"] = f"{instructions(cost):,.0f}"
        threads = [f"{used / max(cost.records, 1):,.0f}" for used in cost.threads_ns]
        cells["Main + drain"] = " + ".join(threads) if name.startswith("sonde") else ""
    if no_reader:
        cells["Billed to others"] = f"{(cost.others_ns - no_reader.others_ns) / max(cost.records, 1):,.0f}"
        cells["Slow-down"] = f"{slow_down(cost, no_reader):.1%}"
    cells["Bytes"] = f"{wire_bytes(cost):.2f}"
    cells["PSS, KB"] = f"{cost.pss_kb:,}"
    cells["Of it, perf rings"] = f"{cost.perf_rings_kb:,}"
    cells["Lost"] = "; ".join(cost.faults) or "none"
    return cells


def print_costs(costs: Costs) -> None:
    for load, runs in costs.items():
        no_reader = runs.get("no-reader") if load == "pingpong" else None
        if rows := [cells for name, cost in runs.items() if (cells := cost_cells(load, name, cost, no_reader))]:
            title = f"{LOADS[load].title}, with a ring of {LOADS[load].ring_kb:,} KB a CPU:"
            print_table(title, list(rows[0]), [list(row.values()) for row in rows])
        if no_reader and "untraced" in runs:
            print(
                f"\nThe load takes {runs['untraced'].load_ns / 1e6:,.0f} M instructions untraced, and "
                f"{no_reader.load_ns / 1e6:,.0f} M when traced with no reader."
            )


def same_events_targets(comparisons: dict[str, Comparison]) -> list[Target]:
    if not comparisons:
        return []
    rows = [(RECORDERS[name].title, f"{found.events:,}", found.different) for name, found in comparisons.items()]
    print_table("Against the kernel's own text:", ("Recorder", "Events", "Different"), rows)
    for found in comparisons.values():
        if found.example:
            print(f"\nFor example, {found.example}")
    different = sum(found.different for found in comparisons.values())
    passed = all(found.passed for found in comparisons.values())
    return [Target("Events that differ from the kernel's", f"0 of at least {LEAST_EVENTS:,}", str(different), passed)]


def idle_targets(idle: IdleFigures) -> list[Target]:
    rates, worst_s = idle.wake_ups_a_second, idle.worst_delay_s
    most = {name: 0 if name == "no recording" else MOST_WAKE_UPS for name in rates}
    most |= {name: MOST_WAKE_UPS_UNDER_TIMER for name in rates if name.startswith(TICKING)}
    targets = [
        Target(f"Wake-ups a second, {name}", f"at most {most[name]}", f"{rate:.1f}", rate <= most[name])
        for name, rate in rates.items()
    ]
    delays = f"{worst_s:.2f} (median {idle.median_delay_s:.2f})"
    targets.append(
        Target("Seconds to reach `--live`, worst", f"at most {MOST_DELAY_S}", delays, worst_s <= MOST_DELAY_S)
    )
    rows = [(target.what, target.measured, target.wanted, verdict(target.met, False)) for target in targets]
    print_table("On a quiet device:", ("Figure", "Sonde", "Must reach", "Result"), rows)
    return targets


@dataclass(frozen=True)
class Row:
    what: str
    load: str
    recorder: str
    value: Callable[[Cost], float] | None  # With none, the slow-down in per cent.
    peer: str
    most: float | str  # A figure, or "N x" the peer's.
    aim: float | str


ROWS = [
    Row("Default: slow-down in %, ping-pong", "pingpong", "sonde-default", None, "trace-cmd", "1 x", 7),
    Row("The same with `--key`", "pingpong", "sonde-default-key", None, "trace-cmd", "1.3 x", "1 x"),
    Row("Default: bytes, mixed", "mixed", "sonde-default", wire_bytes, "trace-cmd", 7, 4),
    Row("Light: instructions, ping-pong", "pingpong", "sonde-light", instructions, "trace-cmd", "1 x", 150),
    Row("Light: bytes, mixed", "mixed", "sonde-light", wire_bytes, "trace-cmd", 11, 8),
    Row("Light: bytes, short mixed", "short-mixed", "sonde-light", wire_bytes, "trace-cmd", 11, 8),
    Row("Dense: instructions, ping-pong", "pingpong", "sonde-dense", instructions, "perf", 320, 250),
    Row("Dense: bytes, mixed", "mixed", "sonde-dense", wire_bytes, "trace-cmd", 3.5, 3),
    Row("Dense: bytes, short mixed", "short-mixed", "sonde-dense", wire_bytes, "trace-cmd", 3.5, 3),
    Row("Default: PSS in KB, ping-pong", "pingpong", "sonde-default", pss_kb, "trace-cmd", 2500, 1500),
    Row("Default: PSS in KB, mixed", "mixed", "sonde-default", pss_kb, "trace-cmd", 2500, 1500),
]


def value_in(row: Row, runs: dict[str, Cost], recorder: str) -> float | None:
    if recorder not in runs:
        return None
    if row.value:
        return row.value(runs[recorder])
    return 100 * slow_down(runs[recorder], runs["no-reader"]) if "no-reader" in runs else None


def bound(wanted: float | str, peer: str, theirs: float | None) -> tuple[float, str] | None:
    """Its figure and its text, unless it depends on a peer that has not run."""
    if not isinstance(wanted, str):
        return wanted, f"{wanted:,g}"
    if theirs is None:
        return None
    most = float(wanted.removesuffix(" x")) * theirs
    return most, f"{figure(most)} ({wanted} {peer})"


def verdict(holds: bool, aimed: bool) -> str:
    return "MISSED" if not holds else "holds, and the aim" if aimed else "holds"


def device_targets(costs: Costs, daemon_bytes: int) -> list[Target]:
    """Prints each row that the runs cover."""
    lines, targets = [], []
    for row in ROWS:
        runs = costs.get(row.load, {})
        value, theirs = value_in(row, runs, row.recorder), value_in(row, runs, row.peer)
        most, aim = bound(row.most, row.peer, theirs), bound(row.aim, row.peer, theirs)
        if value is None or not most or not aim:
            continue
        holds = value <= most[0] and not any(runs[name].faults for name in (row.recorder, row.peer) if name in runs)
        beside = [f"{row.peer} {figure(theirs)}", f"{value / theirs:.2f}"] if theirs else ["", ""]
        lines.append([row.what, figure(value), *beside, most[1], aim[1], verdict(holds, value <= aim[0])])
        targets.append(Target(row.what, f"at most {most[1]}", figure(value), holds))

    what, size, small = "Stripped static daemon, bytes", f"{daemon_bytes:,}", daemon_bytes <= MOST_DAEMON_BYTES
    beside = [f"tracebox {TRACEBOX_BYTES:,} (quoted)", f"{daemon_bytes / TRACEBOX_BYTES:.2f}"]
    limits = [f"{MOST_DAEMON_BYTES:,}", f"{AIMED_DAEMON_BYTES:,}"]
    lines.append([what, size, *beside, *limits, verdict(small, daemon_bytes <= AIMED_DAEMON_BYTES)])
    targets.append(Target(what, f"at most {MOST_DAEMON_BYTES:,}", size, small))
    heads = ("Figure", "Sonde", "Peer", "Ratio", "Must reach", "Aim", "Result")
    print_table("Instructions and bytes are for each event:", heads, lines)

    faulty = sum(bool(cost.faults) for runs in costs.values() for cost in runs.values())
    return [*targets, Target("Runs that lost events or were not whole", "0", str(faulty), faulty == 0)]
