"""How long a program runs."""

import resource
import subprocess
import time
from collections.abc import Sequence
from typing import Any


def children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def timed_run(command: Sequence[object], **options: Any) -> tuple[subprocess.CompletedProcess[Any], float, float]:
    """The result, the seconds on the clock, and those of CPU with the children that it waited for. It must succeed."""
    cpu, wall = children_cpu_s(), time.monotonic()
    result = subprocess.run(list(map(str, command)), stderr=subprocess.PIPE, **options)
    wall, cpu = time.monotonic() - wall, children_cpu_s() - cpu
    assert result.returncode == 0, result.stderr
    return result, wall, cpu
