"""A TCP proxy on loopback that mistreats a link at chosen points."""

import socket
import struct
import threading
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable
from contextlib import suppress

# cut: closes both ends.  reset: aborts them.  half: closes the caller's end, and leaves the other open.
# silence: passes nothing more, and closes nothing.  stall: pauses.  throttle: trickles.  garble: flips a bit.
FAULTS = "cut", "reset", "half", "silence", "stall", "throttle", "garble"
Fault = str | Callable[[], object]  # A function is called before a cut.


class Proxy:
    def __init__(self, target: str, faults: Iterable[tuple[int, Fault]] = (), from_caller: bool = False) -> None:
        """Each fault comes that many bytes after the last: bytes to the caller, or else from it."""
        host, port = target.rsplit(":", 1)
        self.target = host, int(port)
        self.faults = deque(faults)
        self.from_caller = from_caller
        self.done: Counter[Fault] = Counter()
        self.refusing = False
        self.passed = 0
        self.lock = threading.Lock()
        self.sockets: list[socket.socket] = []
        self.server = socket.create_server(("127.0.0.1", 0))
        self.address = f"127.0.0.1:{self.server.getsockname()[1]}"
        threading.Thread(target=self.accept, daemon=True).start()

    def __enter__(self) -> "Proxy":
        return self

    def __exit__(self, *_: object) -> None:
        self.end(self.server)
        self.cut()

    def cut(self) -> None:
        self.end(*self.sockets)

    @staticmethod
    def end(*sockets: socket.socket, how: int = socket.SHUT_RDWR) -> None:
        for each in sockets:
            with suppress(OSError):
                each.shutdown(how)
            each.close()

    def accept(self) -> None:
        with suppress(OSError):
            while True:
                caller = self.server.accept()[0]
                called = socket.socket()
                self.sockets += caller, called
                if self.refusing or called.connect_ex(self.target) != 0:
                    self.end(caller, called)
                    continue
                dead = threading.Event()
                for ends in (caller, called), (called, caller):
                    ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    counted = (ends[0] is caller) == self.from_caller
                    threading.Thread(target=self.carry, args=(*ends, counted, dead), daemon=True).start()

    def due(self, size: int) -> tuple[int, Fault | None]:
        """How many of the next bytes pass, and the fault that follows them."""
        with self.lock:
            if not self.faults or self.passed + size <= self.faults[0][0]:
                self.passed += size
                return size, None
            distance, fault = self.faults.popleft()
            size, self.passed = distance - self.passed, 0
            self.done[fault] += 1
            return size, fault

    def carry(self, source: socket.socket, sink: socket.socket, counted: bool, dead: threading.Event) -> None:
        with suppress(OSError):
            data = b""
            while (data := data or source.recv(16384)) and not dead.is_set():
                size, fault = self.due(len(data)) if counted else (len(data), None)
                sink.sendall(data[:size])
                data = self.apply(fault, data[size:], source, sink, dead) if fault else b""
            if not dead.is_set():
                return sink.shutdown(socket.SHUT_WR)
        if not dead.is_set():
            self.end(source, sink)

    def apply(
        self, fault: Fault, data: bytes, source: socket.socket, sink: socket.socket, dead: threading.Event
    ) -> bytes:
        """Returns what is still to be passed."""
        if fault == "garble":
            sink.sendall(bytes([data[0] ^ 4]))
            return data[1:]
        if fault == "stall":
            time.sleep(0.3)
            return data
        if fault == "throttle":
            for byte in data[:100]:
                sink.sendall(bytes([byte]))
                time.sleep(0.003)
            return data[100:]
        dead.set()
        if callable(fault):
            fault()
        if fault == "reset":
            for each in source, sink:
                each.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
            self.end(source, sink, how=socket.SHUT_RD)
        elif fault == "half":
            self.end(source if self.from_caller else sink)
        elif fault != "silence":
            self.end(source, sink)
        return b""
