"""The recorders and loads of the device benchmark, and how each recorder is started and stopped."""

import os
import shutil
import signal
import subprocess
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import INSTANCE, TRACEFS, Guest
from runner import PATIENCE_S, wait_until

PEERS = "export LD_LIBRARY_PATH=/opt/lib PATH=$PATH:/opt/programs"
DEBIAN_ROOT = "/tmp/debian"
LISTEN_PORT = 7001  # The network namespace is the benchmark's own.
SAMPLE_HZ = 499
PATIENT_LINK = ("--link-timeout", "600")  # hackbench can keep an emulated daemon off the CPU for a long time.
COPY_BYTES = 8192  # Of a stack: perf's default.
CODECS = ("light", "dense", "default")


@dataclass(frozen=True)
class Load:
    title: str
    command: str
    events: tuple[str, ...]  # Empty for samples with stack copies.
    ring_kb: int  # For each CPU. perf needs a power of two.
    counted: bool = True  # One CPU on which a nanosecond is an instruction; else two, in real time.
    least_records: int = 0
    is_default: bool = False  # Sonde gets no options, and perf those that come nearest.

    def request_options(self) -> list[str]:
        """What to record, which `sonde record` and `sonded -o` both take."""
        if self.is_default:
            return []
        samples = ["--stacks", "--sample", str(SAMPLE_HZ), "--stack-size", str(COPY_BYTES)]
        what = ["-e", ",".join(self.events)] if self.events else samples
        return [*what, "--buffer", f"{self.ring_kb}K"]

    def sonde_options(self) -> list[str]:
        return [*self.request_options(), "--no-fetch"]  # Files come after the recording, and once.

    def trace_cmd_options(self) -> str:
        return f"-C mono -b {self.ring_kb} " + " ".join(f"-e {event.removesuffix(':*')}" for event in self.events)

    def perf_options(self) -> str:
        events = " ".join(f"-e '{event}' --exclude-perf" for event in self.events)
        if self.is_default:
            events += " -e cpu-clock/freq=99,call-graph=dwarf,stack-size=65528/"
        return f"-m {self.ring_kb}K " + (events or f"-e cpu-clock -F {SAMPLE_HZ} --call-graph dwarf,{COPY_BYTES}")


ROUNDS = 40_000
SWITCHES = ("sched:sched_switch", "sched:sched_waking", "raw_syscalls:sys_enter", "raw_syscalls:sys_exit")
SYSTEMS = ("sched:*", "irq:*", "raw_syscalls:*", "timer:*", "power:*")
OVERVIEW = "overview"
OVERVIEW_EVENTS = (
    "sched:sched_switch",
    "sched:sched_wak[ei][un]*",
    "irq:irq_handler_e*",
    "irq:softirq_e*",
    "ipi:ipi_e*",
)
MIXED = f"sh -e /opt/loads/mixed.sh {DEBIAN_ROOT}"
# hackbench's 80 tasks starve any recorder, so the ring has to hold all that they do.
LOADS = {
    "pingpong": Load("Ping-pong", f"workload pingpong {ROUNDS}", SWITCHES, 4096, least_records=10 * ROUNDS),
    "short-mixed": Load("Short mixed, one CPU under icount", f"{MIXED} 4", SYSTEMS, 65536, least_records=200_000),
    "mixed": Load("Mixed, two CPUs in real time", f"{MIXED} 12", SYSTEMS, 65536, False, least_records=500_000),
    "samples": Load("Stack samples", "sh -e /opt/loads/sampled.sh", (), 4096, least_records=400),
    OVERVIEW: Load("Overview", "deep periodic 2000", OVERVIEW_EVENTS, 8192, least_records=10_000, is_default=True),
}


@dataclass(frozen=True)
class Running:
    program: str = ""
    buffer: str = ""  # Its ftrace buffer, if it has one.
    flush: str = ":"


def start_peer(guest: Guest, command: str) -> int:
    return int(guest.run(f"{PEERS}; cd /tmp; {command} >/tmp/peer.log 2>&1 & echo $!"))


def wait_in_guest(guest: Guest, pid: int, condition: str) -> None:
    guest.run(f"until {condition}; do kill -0 {pid} || {{ cat /tmp/peer.log; exit 1; }}; sleep 0.2; done")


@contextmanager
def untraced(guest: Guest, load: Load, path: Path) -> Iterator[Running]:
    yield Running()


@contextmanager
def no_reader(guest: Guest, load: Load, path: Path) -> Iterator[Running]:
    guest.run(f"{PEERS}; trace-cmd start {load.trace_cmd_options()}")
    yield Running()
    guest.run(f"{PEERS}; trace-cmd reset")


@contextmanager
def trace_cmd(guest: Guest, load: Load, path: Path, instance: str = "") -> Iterator[Running]:
    buffer, place = (f"{TRACEFS}/instances/{instance}", f"-B {instance}") if instance else (TRACEFS, "")
    folder = path.with_suffix(".received")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with (folder / "log").open("wb") as log:
        listen = ["trace-cmd", "listen", "-p", str(LISTEN_PORT)]
        listener = subprocess.Popen(listen, cwd=folder, stdout=log, stderr=log, process_group=0)
    try:
        wait_until(lambda: f":{LISTEN_PORT:04X} 00000000:0000 0A" in Path("/proc/net/tcp").read_text(), "trace-cmd")
        record = f"trace-cmd record {place} {load.trace_cmd_options()} -N 10.0.2.2:{LISTEN_PORT} -t"
        pid = start_peer(guest, record)
        # It switches tracing off, forks its readers, sends its description, and switches tracing on.
        wait_in_guest(guest, pid, f"pidof trace-cmd | grep -q ' ' && grep -q 1 {buffer}/tracing_on")
        # It leaves up to half of each ring unread, so the flush lowers that mark until the whole pages are gone.
        flush = f"""cd {buffer}; mark=$(cat buffer_percent); echo 0 >buffer_percent; echo 0 >tracing_on
            while grep -qE '^entries: [0-9]{{4}}' per_cpu/*/stats; do usleep 2000; done; echo $mark >buffer_percent"""
        yield Running("trace-cmd", buffer, flush)
        guest.run(f"{PEERS}; kill -INT {pid}; while pidof trace-cmd; do sleep 0.1; done; trace-cmd reset")
        # It joins the CPUs' files into one, and then removes them.
        wait_until(lambda: not list(folder.glob("*cpu*")), "trace-cmd's file")
    finally:
        os.killpg(listener.pid, signal.SIGKILL)  # It forks for each client.
        listener.wait(PATIENCE_S)
    (received,) = folder.glob("*.dat")
    received.replace(path)
    shutil.rmtree(folder)


@contextmanager
def perf(guest: Guest, load: Load, path: Path) -> Iterator[Running]:
    record = f"perf record -a -z -N -B -k mono {load.perf_options()} --control fifo:control,answer -o perf.data"
    pid = start_peer(guest, f"rm -f control answer; mkfifo control answer; {record}")
    # perf sleeps until a ring is half full. A ping wakes it, and it reads every ring.
    ping = "echo ping >/tmp/control; read answer </tmp/answer"
    wait_in_guest(guest, pid, f"ls -l /proc/{pid}/fd | grep -q perf_event")
    guest.run(ping)
    yield Running("perf", flush=ping)
    guest.run(f"kill -INT {pid}; while pidof perf; do sleep 0.1; done; mv /tmp/perf.data /w/")
    shutil.move(guest.work / "perf.data", path)


def codec_options(codec: str) -> list[str]:
    return [] if codec == "default" else ["--codec", codec]


@contextmanager
def sonde(codec: str, keyed: bool, guest: Guest, load: Load, path: Path) -> Iterator[Running]:
    # The budget includes the rings. Besides them, it is about the default.
    memory_kb = 56 * 1024 + load.ring_kb * (1 if load.counted else 2)
    link = PATIENT_LINK if load.events == SYSTEMS else ()
    guest.serve(" ".join([f"--memory {memory_kb}K", *link]), keyed)
    with guest.recording(path, *load.sonde_options(), *codec_options(codec), *link):
        yield Running("sonded", INSTANCE if load.events else "")
    guest.end("sonded")


@dataclass(frozen=True)
class Recorder:
    title: str
    running: Callable[[Guest, Load, Path], AbstractContextManager[Running]]


RECORDERS = {
    "untraced": Recorder("No tracing", untraced),
    "no-reader": Recorder("Tracing with no reader", no_reader),
    "trace-cmd": Recorder("trace-cmd over TCP", trace_cmd),
    "perf": Recorder("`perf record -z`", perf),
    **{
        f"sonde-{codec}{'-key' * keyed}": Recorder(f"Sonde, {codec}{', `--key`' * keyed}", partial(sonde, codec, keyed))
        for keyed in (False, True)
        for codec in CODECS
    },
    "trace-cmd-instance": Recorder("trace-cmd over TCP, `-B`", partial(trace_cmd, instance="peer")),
}
