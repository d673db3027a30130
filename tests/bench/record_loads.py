"""Records each program's load in the ARM32 guest, with sonde and with perf."""

from pathlib import Path

from harness import Guest
from lab import FRESH_START, Lab, load_command, record_with_perf, say
from runner import document


def record_with_sonde(guest: Guest, name: str, path: Path) -> None:
    # A shell waits until the recording follows it, so that nothing but the load is sampled.
    waiting = f"echo ready; read x <go; {load_command(name)} 2>&1; echo $? >done"
    pid = guest.start(f"{FRESH_START}; mkfifo go done; sh -c '{waiting}'")
    with guest.recording(path, "--stacks", "--sample", 999, "--pid", pid):
        guest.run('cd /tmp/load; echo >go; [ "$(cat done)" = 0 ] || { tail output; exit 1; }')
    for leftover in (".stdout", ".stderr"):
        path.with_suffix(leftover).unlink()
    # Whatever was dropped would make the rest look cheaper.
    info = document("info", path)
    assert info["complete"] and info["lost"] == 0 and info["lost_exact"], f"{path} is not whole: {info}"


def record_loads(lab: Lab, names: list[str]) -> None:
    lab.install(names)
    with lab.guest() as guest:
        guest.serve()
        for done, name in enumerate(names):
            say(f"recording {name} ({done + 1} of {len(names)})")
            record_with_sonde(guest, name, lab.recording(name))
            record_with_perf(guest, "-z", load_command(name), lab.recording(name, "perf.data"))
