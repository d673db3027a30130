"""Boots a real kernel, runs commands in it, and records it with the programs in build/.

A script of one's own needs only this folder on its path, and gets all that reads a recording from here too."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "support"))
from runner import PATIENCE_S, PROJECT, SONDE, document, replay, sonde, wait_until  # noqa: E402, F401

TRACEFS = "/sys/kernel/tracing"
INSTANCE = f"{TRACEFS}/instances/sonde"


@dataclass(frozen=True)
class Machine:
    kernel: str
    preset: str  # Builds its programs.
    daemon: str  # Builds its sonded.
    arch: str
    word_size: int
    byte_order: str


MACHINES = {
    "armhf": Machine("armhf", "armhf", "armhf", "armv7l", 4, "little"),
    "s390x": Machine("s390x", "s390x", "s390x", "s390x", 8, "big"),
    "armhf-on-arm64": Machine("arm64", "arm64", "armhf", "aarch64", 8, "little"),
    "arm64": Machine("arm64", "arm64", "arm64", "aarch64", 8, "little"),
    "ppc32": Machine("ppc32", "ppc32", "ppc32", "ppc", 4, "big"),
    "amd64": Machine("amd64", "native", "native", "x86_64", 8, "little"),
}


@contextmanager
def reserved_port() -> Iterator[int]:
    """A port of 127.0.0.1 on which a server may listen, but which no other test is given meanwhile."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


class Capture:
    """A running `sonde record`."""

    def __init__(self, target: str, path: Path, arguments: tuple[object, ...]) -> None:
        self.path = path
        self.stdout = path.with_suffix(".stdout")
        self.stderr = path.with_suffix(".stderr")
        command = [str(SONDE), "record", target, *map(str, arguments)]
        with self.stdout.open("wb") as out, self.stderr.open("wb") as err:
            self.process = subprocess.Popen(command, stdout=out, stderr=err)

    def wait_for_start(self) -> None:
        wait_until(lambda: self.process.poll() is not None or "sonde: recording " in self.messages(), "the start")
        assert "sonde: recording " in self.messages(), self.messages()

    def messages(self) -> str:
        return self.stderr.read_text()

    def wait(self, status: int = 0) -> None:
        assert self.process.wait(PATIENCE_S) == status, self.messages()


class Guest:
    trust: Sequence[object] = ["--insecure"]
    spares_fetching = False  # Then only a recording with --fetch copies files, which is slow in an emulator.

    def __init__(self, name: str, work: Path, **settings: str) -> None:
        """The settings are those of `boot`: GUEST_CPUS and QEMU_ARGS."""
        self.name = name
        self.machine = MACHINES[name]
        self.work = work
        shutil.copytree(PROJECT / "build" / self.machine.preset / "guest", work / "opt/bin")
        shutil.copy(PROJECT / "build" / self.machine.daemon / "bin/sonded", work / "opt/bin")
        prepare = [str(PROJECT / "tests/guest/prepare"), self.machine.kernel]
        root = subprocess.run(prepare, stdout=subprocess.PIPE, text=True, check=True).stdout.strip() + "/root"
        self.sysroots = ["--sysroot", str(work), "--sysroot", root]
        self.jobs = 0
        with reserved_port() as port:
            self.target = f"127.0.0.1:{port}"
            boot = [str(PROJECT / "tests/guest/boot"), self.machine.kernel, str(work), str(port)]
            env = os.environ | settings
            self.qemu = subprocess.Popen(boot, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0, env=env)
            try:
                self.read_console_until(b"guest ready")
            except BaseException:
                self.close()
                raise

    def close(self) -> None:
        self.qemu.kill()
        self.qemu.wait()

    def read_console_until(self, mark: bytes) -> bytes:
        assert self.qemu.stdout
        seen = b""
        while mark not in seen:
            ready = select.select([self.qemu.stdout], [], [], PATIENCE_S)[0]
            chunk = os.read(self.qemu.stdout.fileno(), 4096) if ready else b""
            assert chunk, f"the guest hung or died after: {seen[-2000:]!r}"
            seen += chunk
        return seen

    def run(self, script: str, status: int = 0) -> str:
        """Runs a script under `sh -e`, and returns all that it printed."""
        assert self.qemu.stdin
        self.jobs += 1
        job = f"job{self.jobs}"
        (self.work / job).write_text(script)
        line = f"sh -e /w/{job} >/w/{job}.out 2>&1; echo $? >/w/{job}.status; echo {job} done\n"
        self.qemu.stdin.write(line.encode())
        self.read_console_until(f"{job} done".encode())
        output = (self.work / f"{job}.out").read_text(errors="replace")
        assert int((self.work / f"{job}.status").read_text()) == status, f"{script}\n{output}"
        return output

    def start(self, command: str, ready: str = "ready") -> int:
        """Starts a program, waits until it has printed `ready`, and returns its pid."""
        log = f"/tmp/log{self.jobs}"
        return int(
            self.run(
                f"""touch {log}; {command} >{log} 2>&1 &
                until grep -q '{ready}' {log}; do kill -0 $! || {{ cat {log}; exit 1; }}; sleep 0.05; done
                echo $!"""
            )
        )

    def end(self, *programs: str) -> None:
        names = " ".join(programs)
        self.run(f"killall -q -CONT {names} || :; killall -q {names} || :; while pidof {names}; do sleep 0.05; done")

    def serve(self, options: str = "", keyed: bool = False) -> int:
        """The next recordings trust it likewise."""
        self.trust = ["--key", self.key()] if keyed else ["--insecure"]
        trust = "--key /w/guest.key" if keyed else "--insecure"
        return self.start(f"sonded --listen 0.0.0.0:7447 {trust} {options}", ready="listening")

    def key(self) -> Path:
        """It is /w/guest.key in the guest."""
        path = self.work / "guest.key"
        if not path.exists():
            sonde("keygen", path)
        return path

    def options_for(self, path: Path, arguments: Sequence[object]) -> list[object]:
        spare = self.spares_fetching and "--fetch" not in arguments and "--no-fetch" not in arguments
        return [*self.trust, "-o", path, *["--no-fetch"] * spare]

    @contextmanager
    def recording(self, path: Path, *arguments: object, via: str = "") -> Iterator[Capture]:
        """Records while the block runs, and then stops as Ctrl-C does."""
        capture = Capture(via or self.target, path, (*self.options_for(path, arguments), *arguments))
        try:
            capture.wait_for_start()
            yield capture
            if capture.process.returncode is None:
                capture.process.send_signal(signal.SIGINT)
                capture.wait()
        finally:
            capture.process.kill()

    def record(self, path: Path, *arguments: object, status: int = 0) -> str:
        return sonde("record", self.target, *self.options_for(path, arguments), *arguments, status=status).stderr

    def tracing_state(self) -> str:
        files = (
            "tracing_on current_tracer trace_clock buffer_size_kb buffer_percent trace_options set_event "
            "set_event_pid set_event_notrace_pid set_ftrace_filter set_ftrace_pid set_ftrace_notrace_pid kprobe_events "
            "buffer_subbuf_size_kb tracing_cpumask"
        )
        return self.run(f"cd {TRACEFS}; grep '' {files} 2>/dev/null || :; ls instances /run /run/sonde")
