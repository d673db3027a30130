"""Counts how often a guest's sonded wakes: the voluntary context switches of all its threads."""

from guests import Guest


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
