"""What the start of a recording costs the whole device, and what it does to a recorded command."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from unittest.mock import patch

from harness import INSTANCE, TRACEFS, Guest
from recorders import LISTEN_PORT, LOADS, PEERS
from runner import PATIENCE_S, document, wait_until
from table import Target, print_table

LOAD = LOADS["pingpong"]  # Only its events and its ring.
QUARTERS = "start_meter quarters 5000000 /tmp/quarters"  # A round is 50 instructions.
FIRST, AGAIN = "Sonde, first time", "Sonde, boot seen before"
PEER = "trace-cmd over TCP"
MOST_INSTRUCTIONS, MOST_BYTES, MOST_DELAY = 40e6, 40e3, 0.05


@dataclass
class StartFigures:
    costs: dict[str, list[int]]  # Instructions and bytes.
    quarters: dict[str, list[int]]  # Instructions.


@contextmanager
def empty_cache() -> Iterator[None]:
    with tempfile.TemporaryDirectory(prefix="sonde-cache-") as folder, patch.dict(os.environ, XDG_CACHE_HOME=folder):
        yield


@contextmanager
def trace_cmd_listener(guest: Guest) -> Iterator[str]:
    """Gives the command that records to it."""
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as folder:
        listen, nowhere = ["trace-cmd", "listen", "-p", str(LISTEN_PORT)], subprocess.DEVNULL
        listener = subprocess.Popen(listen, cwd=folder, stdout=nowhere, stderr=nowhere, process_group=0)
        try:
            listening = f":{LISTEN_PORT:04X} 00000000:0000 0A"
            wait_until(lambda: listening in Path("/proc/net/tcp").read_text(), "trace-cmd")
            yield f"trace-cmd record {LOAD.trace_cmd_options()} -N 10.0.2.2:{LISTEN_PORT} -t"
            guest.run(f"{PEERS}; killall -q -INT trace-cmd || :; while pidof trace-cmd; do sleep 0.1; done")
            guest.run(f"{PEERS}; trace-cmd reset")
        finally:
            os.killpg(listener.pid, signal.SIGKILL)
            listener.wait(PATIENCE_S)


def metered(guest: Guest, buffer: str, recorder: str) -> list[int]:
    # The pause lets the kernel finish freeing what the run before left.
    meter = f"{PEERS}; cd /tmp; sleep 2; start_meter cost {buffer} {recorder} 2>>/w/start.log"
    return list(map(int, guest.run(meter).split()))


def trace_cmd_cost(guest: Guest) -> list[int]:
    with trace_cmd_listener(guest) as record:
        return metered(guest, TRACEFS, record)


def check_whole(path: Path) -> None:
    info = document("info", path)
    assert info["complete"] and info["events"] > 0 and info["lost"] == 0 and not info["irregular"], info
    assert path.stat().st_size > 200_000, f"{path} has no kernel symbols"


def sonde_cost(guest: Guest, path: Path, keyed: bool = False) -> list[int]:
    """From before sonded is started, as the peer's is."""
    guest.trust = ["--key", guest.key()] if keyed else ["--insecure"]
    trust = "--key /w/guest.key" if keyed else "--insecure"
    (log := guest.work / "start.log").write_text("")
    with ThreadPoolExecutor() as beside:
        cost = beside.submit(metered, guest, INSTANCE, f"sonded --listen 0.0.0.0:7447 {trust}")
        wait_until(lambda: cost.done() or "listening" in log.read_text(), "sonded")
        with guest.recording(path, *LOAD.sonde_options()):
            cost.result()
    guest.end("sonded")
    check_whole(path)
    return cost.result()


def quarters_under(guest: Guest, command: str) -> list[int]:
    return list(
        map(int, guest.run(f"{PEERS}; cd /tmp; {command} >/tmp/peer.log 2>&1; cat quarters; rm quarters").split())
    )


def sonde_quarters(guest: Guest, path: Path) -> list[int]:
    """The daemon is started as over ssh://, but on a plain socket."""
    guest.trust = ["--insecure"]
    guest.run(
        f"""{PEERS}; nc -l -p 7447 -e sonded --stdio --all -- {QUARTERS} >/tmp/peer.log 2>&1 &
        until netstat -ltn | grep -q ':7447 '; do sleep 0.1; done"""
    )
    guest.record(path, *LOAD.sonde_options())
    check_whole(path)
    return quarters_under(guest, "while pidof sonded; do sleep 0.1; done")


def measure_start(guest: Guest, path: Path) -> StartFigures:
    trace_cmd_cost(guest)  # The first start of each program also pays for the kernel's first use of its tracepoints.
    costs = {PEER: trace_cmd_cost(guest)}
    with empty_cache():
        costs[FIRST] = sonde_cost(guest, path)
        costs[AGAIN] = sonde_cost(guest, path)
        costs[f"{AGAIN}, `--key`"] = sonde_cost(guest, path, keyed=True)

    quarters = {"No recorder": quarters_under(guest, QUARTERS)}
    with trace_cmd_listener(guest) as record:
        quarters[PEER] = quarters_under(guest, f"{record} {QUARTERS}")
    with empty_cache():
        quarters[FIRST] = sonde_quarters(guest, path)
        quarters[AGAIN] = sonde_quarters(guest, path)
    to_file = f"sonded -o /tmp/start.sonde {' '.join(LOAD.request_options())} --all -- {QUARTERS}"
    quarters["Sonde, to a file on the device"] = quarters_under(guest, to_file)
    guest.run("rm /tmp/start.sonde")
    return StartFigures(costs, quarters)


def start_targets(figures: StartFigures) -> list[Target]:
    rows = [(name, f"{count / 1e6:.1f}", f"{size / 1e3:.1f}") for name, (count, size) in figures.costs.items()]
    print_table("The start, for the whole device:", ("Recorder", "M instructions", "KB sent"), rows)
    delays = {name: first / median(later) - 1 for name, (first, *later) in figures.quarters.items()}
    times = [
        (name, f"{first / 1e9:.4f}", f"{median(later) / 1e9:.4f}", f"{delays[name]:+.2%}")
        for name, (first, *later) in figures.quarters.items()
    ]
    print_table("A recorded command's quarter seconds:", ("Recorder", "First, s", "Later, s", "Longer by"), times)

    count, size = figures.costs[AGAIN]
    delay = max(delay for name, delay in delays.items() if name.startswith("Sonde"))
    what = "Start-up with the boot seen before"
    return [
        Target(f"{what}: M instructions", "at most 40", f"{count / 1e6:.1f}", count <= MOST_INSTRUCTIONS),
        Target(f"{what}: KB", "at most 40", f"{size / 1e3:.1f}", size <= MOST_BYTES),
        Target("A command's first quarter second, worst", "within 5%", f"{delay:+.2%}", delay <= MOST_DELAY),
    ]
