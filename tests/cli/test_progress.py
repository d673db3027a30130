"""The progress line is for a terminal. The device is a script that answers by docs/format.md."""

import os
import pty
import struct
import subprocess

import pytest
from runner import PATIENCE_S, SONDE
from sonde_file import PREAMBLE, message, text

GREETING, SNAPSHOT_LIST, SNAPSHOT_PIECE = 0x107, 0x112, 0x114
VERSION = bytes(4)
CONTENT = b"a snapshot"


def frame(kind, fields):
    return message(kind, fields).packed()


@pytest.mark.parametrize("on_terminal", [False, True])
def test_a_slow_download_shows_progress_only_on_a_terminal(tmp_path, on_terminal):
    stored = VERSION + VERSION + struct.pack("<IIQ", 1, 2, len(CONTENT)) + text(b"asked") + bytes(8)
    greeting = frame(GREETING, text(b"") * 4 + bytes(8))
    listing = frame(SNAPSHOT_LIST, struct.pack("<Q", 1) + stored + bytes(8))
    (tmp_path / "start").write_bytes(PREAMBLE + greeting + listing)
    (tmp_path / "rest").write_bytes(b"".join(frame(SNAPSHOT_PIECE, text(data) + text(b"")) for data in (CONTENT, b"")))
    # The host's first byte shows that it has begun, and the line appears half a second after that.
    device = "exec:cat start; head -c 1 >/dev/null; sleep 1; cat rest; cat >/dev/null"
    reader, writer = pty.openpty() if on_terminal else os.pipe()
    with open(reader, "rb", buffering=0) as heard, open(writer, "wb") as stderr:
        command = [SONDE, "snapshot", device, "-o", "copy"]
        subprocess.run(command, cwd=tmp_path, stderr=stderr, timeout=PATIENCE_S, check=True)
        os.write(writer, b"END")
        said = b""
        while not said.endswith(b"END"):
            said += heard.read(4096)
    assert (tmp_path / "copy").read_bytes() == CONTENT
    assert (b"\x1b[K" in said) == on_terminal, said
