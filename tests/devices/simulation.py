"""Simulated devices, and the programs that talk to them. Nothing here traces."""

import random
import re
import signal
import subprocess
from pathlib import Path
from typing import Any

from inputs import KEPT
from runner import BUILD, PATIENCE_S, SONDE, document, sonde, wait_until
from sonde_file import DESCRIPTION, END, Frame, placed_frames, write_frames

DEVICE = BUILD / "tests/simulated_device"


def info(path: Path) -> Any:
    return document("info", path)


def content(path: Path) -> list[Frame]:
    """What a simulated device sends unchanged."""
    return [frame for _, frame in placed_frames(path.read_bytes()) if frame.sequence and frame.kind != DESCRIPTION]


def lengthen(source: Path, path: Path, notices: int) -> Path:
    """A kept recording, with that many frames of noise before its End."""
    chance = random.Random(1)
    *frames, end = (frame for _, frame in placed_frames(source.read_bytes()) if frame.sequence)
    for _ in range(notices):
        text = chance.randbytes(chance.randrange(2000)).hex().encode()
        frames.append(Frame(0x7F, 0, len(frames) + 1, text))  # A type that readers skip.
    frames.append(Frame(END, end.flags, len(frames) + 1, end.payload))
    return write_frames(path, frames)


class Program:
    """A running program, whose messages go to a file."""

    def __init__(self, log: Path, *command: object, **options: Any) -> None:
        self.log = log
        with log.open("wb") as messages, log.with_suffix(".out").open("wb") as results:
            self.process = subprocess.Popen([*map(str, command)], stdout=results, stderr=messages, **options)

    def messages(self) -> str:
        return self.log.read_text(errors="replace")

    def results(self) -> str:
        return self.log.with_suffix(".out").read_text()

    def wait_for(self, pattern: str, times: int = 1) -> Any:
        """Returns the last match."""

        def matches() -> list[Any]:
            return re.findall(pattern, self.messages())

        wait_until(lambda: self.process.poll() is not None or len(matches()) >= times, pattern)
        assert len(matches()) >= times, self.messages()
        return matches()[-1]

    def address(self) -> str:
        return str(self.wait_for(r"listening on (\S+)\n"))

    def wait(self, status: int = 0) -> str:
        assert self.process.wait(PATIENCE_S) == status, self.messages()
        return self.messages()

    def interrupt(self) -> str:
        self.process.send_signal(signal.SIGINT)
        return self.wait()

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()


class Bench:
    """Starts programs that share one key, and kills those that are left."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.programs: list[Program] = []
        self.trust: list[object] = ["--key", self.keygen(folder / "bench.key")]

    def __enter__(self) -> "Bench":
        return self

    def __exit__(self, *_: object) -> None:
        for program in self.programs:
            program.kill()

    @staticmethod
    def keygen(path: Path) -> Path:
        sonde("keygen", path)
        return path

    def start(self, *command: object, **options: Any) -> Program:
        self.programs.append(Program(self.folder / f"program{len(self.programs)}.log", *command, **options))
        return self.programs[-1]

    def device(self, *arguments: object, recording: Path = KEPT / "armhf.sonde", at: str = "127.0.0.1:0") -> Program:
        return self.start(DEVICE, recording, "--listen", at, *self.trust, *arguments)

    def record(self, target: str, *arguments: object, **options: Any) -> Program:
        return self.start(SONDE, "record", target, *self.trust, *arguments, **options)
