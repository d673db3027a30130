"""Prints figures as a table, and holds them against their targets."""

from collections.abc import Sequence
from dataclasses import dataclass


def print_table(title: str, heads: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    """As Markdown, which reads well enough in a terminal. The first column is text; the others are figures."""
    cells = [list(heads), *([str(cell) for cell in row] for row in rows)]
    widths = [max(len(row[column]) for row in cells) for column in range(len(heads))]
    cells.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    print(f"\n{title}\n")
    for first, *rest in cells:
        print("|", " | ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]), "|", flush=True)


def percent(part: int, whole: int) -> str:
    return f"{part / whole:.2%}" if whole else "-"


@dataclass(frozen=True)
class Target:
    what: str
    wanted: str
    measured: str
    met: bool


def print_targets(targets: Sequence[Target]) -> None:
    rows = [(target.what, target.wanted, target.measured, "met" if target.met else "MISSED") for target in targets]
    print_table("Targets", ("Figure", "Target", "Measured", "Result"), rows)
