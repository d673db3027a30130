"""Counts how often a guest's sonded wakes: the voluntary context switches of all its threads."""

from guests import Guest

# Until sonded has read kallsyms, and so has next to nothing to do.
WAIT_FOR_SYMBOLS = """ticks() { cut -d' ' -f14,15 /proc/$(pidof sonded)/stat | tr ' ' +; }
    until before=$(ticks); sleep 0.4; [ $(($(ticks) - ($before))) -le 10 ]; do :; done"""


def wake_ups_a_second(guest: Guest, seconds: int, meanwhile: str = "") -> float:
    """By the guest's own clock. `meanwhile` is a command to run five times a second."""
    pause = f"for i in $(seq {seconds * 5}); do {meanwhile}; sleep 0.2; done" if meanwhile else f"sleep {seconds}"
    output = guest.run(
        f"""pid=$(pidof sonded)
        count() {{ awk '/^voluntary_ctxt/ {{ sum += $2 }} END {{ print sum }}' /proc/$pid/task/*/status; }}
        read start _ </proc/uptime; before=$(count)
        {pause}
        after=$(count); read end _ </proc/uptime
        echo $start $end $before $after"""
    )
    start, end, before, after = map(float, output.split())
    return (after - before) / (end - start)
