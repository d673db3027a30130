"""Runs recorders over loads in the ARM32 guest. device.py starts it in a network namespace that has only loopback.

    device_runs.py WORK LOAD:RECORDER...    leaves WORK/LOAD.RECORDER.json, and the recording beside it
"""

import json
import re
import shlex
import shutil
import socket
import struct
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path

from harness import Guest
from idle import measure_idle
from lab import HERE, debian_files, install_programs, say
from memory_fall import measure_falls
from recorders import DEBIAN_ROOT, LOADS, PEERS, RECORDERS, Load
from runner import SONDE, document
from same_events import compare
from start_up import measure_start

PEER_TRIES = 3
SAME_EVENTS, IDLE, MEMORY, START = "same-events", "idle", "memory", "start"  # Each stands in place of a load.


@dataclass
class Cost:
    """Of one recorder over one load. The window is from before the load until the recorder is quiet after it."""

    threads_ns: list[int]  # In the window; the main thread comes first.
    load_ns: int  # From the load's start to its end; under icount, without the meter and idle time,
    others_ns: int  # and the part of that which is not the recorder's.
    bytes: int
    pss_kb: int
    perf_rings_kb: int = 0  # The part of PSS that is mapped perf rings, at the end.
    records: int = 0
    faults: list[str] = field(default_factory=list)


def peer_packages() -> Path:
    return debian_files("armhf", "peers", "trace-cmd", "linux-perf", "rt-tests")


def result_file(work: Path, load: str, recorder: str) -> Path:
    return work / f"{load}.{recorder}.json"


@contextmanager
def bench_guest(counted: bool) -> Iterator[Guest]:
    with tempfile.TemporaryDirectory(prefix="sonde-bench-") as folder:
        share, debian = Path(folder, "share"), Path(folder, "debian")
        debian.symlink_to(peer_packages())
        install_programs("armhf", debian, share / "opt", "trace-cmd", "perf", "cyclictest", "hackbench")
        shutil.copytree(HERE / "loads", share / "opt/loads")
        disk = f"-fsdev local,id=debian,path={debian},security_model=none,readonly=on"
        disk += " -device virtio-9p-device,fsdev=debian,mount_tag=debian"
        say(f"booting the armhf guest with {'one CPU under icount' if counted else 'two CPUs'}")
        cpus, clock = ("1", "-icount shift=0") if counted else ("2", "")
        guest = Guest("armhf", share, GUEST_CPUS=cpus, QEMU_ARGS=f"{disk} {clock}")
        try:
            guest.run(
                f"""mkdir {DEBIAN_ROOT} /dev/shm
                mount -t 9p -o trans=virtio,cache=loose,msize=524288,ro debian {DEBIAN_ROOT}"""
            )
            yield guest
        finally:
            guest.close()


def count_records(path: Path, from_ns: int, to_ns: int) -> int:
    window = ["--from", f"{from_ns / 1e9:.9f}", "--to", f"{to_ns / 1e9:.9f}"]
    with subprocess.Popen([str(SONDE), "replay", str(path), *window], stdout=subprocess.PIPE) as reader:
        assert reader.stdout
        count = sum(1 for line in reader.stdout if not line.startswith(b"\t"))  # Those are a sample's frames.
    assert reader.returncode == 0, f"cannot read {path}"
    return count


def measure(guest: Guest, load: Load, recorder: str, path: Path) -> Cost:
    path.unlink(missing_ok=True)
    guest.run("echo 1 >/proc/sys/vm/drop_caches")  # Each run reads the load's files afresh.
    with RECORDERS[recorder].running(guest, load, path) as running:
        pids = f"$(pidof {running.program} | xargs -n 1 | sort -n)" if running.program else ""
        statistics = f"cat {running.buffer}/per_cpu/*/stats" if running.buffer else ""
        commands = shlex.join([load.command, running.flush])
        meter = f"{PEERS}; meter {1 if load.counted else 10} {commands} {pids} >/tmp/readings; {statistics}"
        kernel_counts = guest.run(meter)
        maps = guest.run(f"for pid in {pids}; do grep -A 5 perf_event /proc/$pid/smaps || :; done") if pids else ""
    sent_after = int(guest.run("cat /sys/class/net/eth0/statistics/tx_bytes"))
    readings = json.loads(guest.run("cat /tmp/readings"))
    opened, loaded, closed = readings["opened"], readings["loaded"], readings["closed"]
    time_ns, meter_ns, idle_ns = (loaded[name] - opened[name] for name in ("time_ns", "meter_ns", "idle_ns"))
    # While the guest waits for a file, its clock follows this machine's, and counts no instructions.
    load_ns = time_ns - meter_ns - idle_ns if load.counted else time_ns
    beside_load_ns = sum(loaded["threads_ns"]) - sum(opened["threads_ns"])
    cost = Cost(
        threads_ns=[end - start for start, end in zip(opened["threads_ns"], closed["threads_ns"], strict=True)],
        load_ns=load_ns,
        others_ns=load_ns - beside_load_ns,
        bytes=closed["sent_bytes"] - opened["sent_bytes"],
        pss_kb=readings["pss_kb"],
        perf_rings_kb=sum(map(int, re.findall(r"^Pss: +(\d+)", maps, re.MULTILINE))),
    )
    if not running.program:
        return cost

    # Samples of the idle CPU have no stack copy, and would make the others look cheaper.
    cost.records = count_records(path, opened["time_ns"], (closed if load.events else loaded)["time_ns"])
    info = document("info", path)
    overrun = sum(map(int, re.findall(r"(?:overrun|dropped events): (\d+)", kernel_counts)))
    unread = sum(map(int, re.findall(r"entries: (\d+)", kernel_counts)))
    late_bytes = sent_after - closed["sent_bytes"]
    ending_bytes = 32_768 if load.counted else 131_072  # For the events of the commands that stop the recorder.
    checks = {
        f"lost {max(info['lost'], overrun):,}": info["lost"] == 0 and info["lost_exact"] and overrun == 0,
        "its file is cut": info["complete"],
        f"only {cost.records:,} records": cost.records >= load.least_records,
        f"left {unread:,} events in the ring": unread <= cost.records // 100,
        f"sent {late_bytes:,} bytes after the window": late_bytes < ending_bytes + cost.bytes // 100,
    }
    if running.program == "perf":  # It has no link, so its figure is its file's section of records.
        with path.open("rb") as file:
            (cost.bytes,) = struct.unpack_from("<Q", file.read(56), 48)
    cost.faults = [fault for fault, passed in checks.items() if not passed]
    return cost


def measure_whole(guest: Guest, load: Load, recorder: str, path: Path) -> Cost:
    """perf barely keeps up with the ping-pong, so a peer may try again. Sonde may not."""
    for _ in range(0 if recorder.startswith("sonde") else PEER_TRIES - 1):
        cost = measure(guest, load, recorder, path)
        if not cost.faults:
            return cost
        say(f"{recorder}: {'; '.join(cost.faults)}; trying again")
    return measure(guest, load, recorder, path)


def is_counted(load: str) -> bool:
    return load == START or load in LOADS and LOADS[load].counted


def main(work: Path, runs: list[list[str]]) -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        sys.exit("bench: trace-cmd listens on every address, so this needs a network namespace with only loopback")
    done = 0
    for counted in (True, False):
        if not (chosen := [(load, recorder) for load, recorder in runs if is_counted(load) == counted]):
            continue
        with bench_guest(counted) as guest:
            for load, recorder in chosen:
                done += 1
                say(f"{load} with {recorder} ({done} of {len(runs)})")
                result = result_file(work, load, recorder)
                result.unlink(missing_ok=True)
                path = result.with_suffix({"trace": ".dat", "perf": ".data"}.get(recorder.split("-")[0], ".sonde"))
                if load == SAME_EVENTS:
                    figures = asdict(compare(guest, recorder.removeprefix("sonde-"), path))
                elif load == MEMORY:
                    figures = measure_falls(guest, recorder, partial(measure, guest, recorder=recorder, path=path))
                elif load == START:
                    figures = asdict(measure_start(guest, path))
                elif load == IDLE:
                    figures = asdict(measure_idle(guest, seconds=5, markers=20))
                else:
                    figures = asdict(measure_whole(guest, LOADS[load], recorder, path))
                result.write_text(json.dumps(figures))


if __name__ == "__main__":
    main(Path(sys.argv[1]), [run.split(":") for run in sys.argv[2:]])
