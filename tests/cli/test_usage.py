"""Wrong files, addresses and command lines. Nothing here traces."""

import socket
import subprocess
import threading

import pytest
from runner import BUILD, PATIENCE_S
from sonde_file import PREAMBLE

MAGIC = PREAMBLE[:8]


def fails(status, program, *arguments):
    result = subprocess.run(
        [BUILD / "bin" / program, *map(str, arguments)], capture_output=True, text=True, timeout=PATIENCE_S
    )
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    return result.stderr


@pytest.mark.parametrize("command", ["info", "replay", "maps", "report", "c2c", "sched"])
@pytest.mark.parametrize(
    "content, expected",
    [
        (b"", "is empty"),
        (b"\x28\xb5\x2f\xfd....", "is compressed; unpack it"),
        (b"#!/bin/sh\necho hello\n", "is no recording that sonde knows; name a file made by"),
        (MAGIC + b"\x02\0\0\0", "uses format version 2, newer than this program's 1; upgrade"),
    ],
)
def test_a_wrong_file_is_named(tmp_path, command, content, expected):
    (tmp_path / "file").write_bytes(content)
    assert f"{tmp_path}/file {expected}" in fails(1, "sonde", command, tmp_path / "file")


def test_a_missing_file_and_a_folder_are_told_apart(tmp_path):
    assert "No such file or directory; check the path" in fails(1, "sonde", "info", tmp_path / "absent")
    assert "name a file, not a folder" in fails(1, "sonde", "info", tmp_path)


def test_a_refused_connection_keeps_the_old_file(tmp_path):
    (tmp_path / "old").write_text("precious")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        target = f"127.0.0.1:{closed.getsockname()[1]}"
        message = fails(1, "sonde", "record", target, "--insecure", "-o", tmp_path / "old")
    assert f"cannot connect to {target}: Connection refused; start the daemon there" in message
    assert [file.read_text() for file in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize(
    "answer, expected",
    [
        (b"SSH-2.0-dropbear\r\n", "does not speak Sonde's protocol; check the port"),
        (MAGIC + b"\x07\0\0\0", "uses format version 7"),
        (PREAMBLE + b"x" * 100, "damaged or oversized frame"),
        (PREAMBLE, "closed the connection"),
    ],
)
def test_a_peer_that_is_no_fitting_daemon_leaves_no_file(tmp_path, answer, expected):
    def serve():
        with server.accept()[0] as peer:
            peer.sendall(answer)
            peer.shutdown(socket.SHUT_WR)
            while peer.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        target = f"127.0.0.1:{server.getsockname()[1]}"
        assert expected in fails(1, "sonde", "record", target, "--insecure", "-o", tmp_path / "new")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "command, expected",
    [
        ("sonde", "A command is required"),
        ("sonde reprot x", "did you mean report?"),
        ("sonde info x --colour", "'--colour' was not expected; see 'sonde info --help'"),
        ("sonded --listen 127.0.0.1:0 ls -d /", "put -- before a command"),
        ("sonde replay", "file is required"),
        ("sonde record 127.0.0.1:1 -o /dev/null", "pass --insecure"),
        ("sonde record 127.0.0.1:1 --insecure -o x -e sched --fetch", "add --stacks, --off-cpu or --sample"),
        ("sonde record 127.0.0.1:1 --insecure -o /dev/null --no-fetch --fetch", "contradict each other"),
        ("sonde list 127.0.0.1:1", "pass --insecure"),
        ("sonde record 127.0.0.1:1 --insecure", "--output is required"),
        ("sonde record 127.0.0.1:99999 --insecure -o /dev/null", "the port cannot be '99999'"),
        ("sonde record 127.0.0.1:1 --insecure -o /dev/null --buffer lots", "a size such as"),
        ("sonde record 127.0.0.1:1 --insecure -o /dev/null --sample 0", "from 1 to 100000"),
        ("sonde record 127.0.0.1:1 --insecure -o /dev/null --sample 9 --sample 9", "--sample is given twice"),
        ("sonde record 127.0.0.1:1 --insecure -o /dev/null -f x==1", "name one with -e"),
        ("sonde record 127.0.0.1:1 --insecure -o - --live", "both need standard output"),
        ("sonded --colour", "'--colour' was not expected; see 'sonded --help'"),
        ("sonded --list 127.0.0.1:0", "'--list' was not expected"),
        ("sonded -x", "'-x' was not expected"),
        ("sonded --listen", "--listen needs ADDR:PORT"),
        ("sonded --memory=", "--memory needs SIZE"),
        ("sonded -o", "--output needs FILE"),
        ("sonded --insecure=false", "--insecure takes no value"),
        ("sonded -oa --output=b", "--output is given twice"),
        ("sonded", "give one of --listen, --connect"),
        ("sonded --listen 127.0.0.1:0", "pass --insecure"),
        ("sonded --listen 127.0.0.1:0 --memory 1K", "from 1M to 1G"),
        ("sonded --listen 127.0.0.1:0 -e sched", "the host chooses what to record"),
    ],
)
def test_wrong_usage_exits_with_2(command, expected):
    assert expected in fails(2, *command.split())
