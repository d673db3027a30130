"""Keys, and what a daemon does with strangers. The daemon is simulated, so nothing here traces.

No test times a refusal. Each checks the logged reason instead, which differs from that of the deadline.
"""

import hmac
import random
import re
import resource
import socket
import stat
import subprocess
import threading
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from inputs import KEPT
from runner import BUILD, PATIENCE_S, SONDE, sonde
from simulation import DEVICE, Bench, Program
from sonde_file import PREAMBLE, frame_header

RECORDING = KEPT / "armhf.sonde"
SUITE = "ECDHE-PSK-CHACHA20-POLY1305"
new_key = Bench.keygen


def identity(key):
    return hmac.new(bytes.fromhex(key.read_text()), b"sonde key identity 1", "sha256").hexdigest()[:32]


def psk(key):
    return ["-tls1_2", "-psk", key.read_text().strip(), "-psk_identity", identity(key)]


def header_of_size(size):
    return frame_header(0x100, size)


def read_to_end(peer):
    answer = b""
    with suppress(ConnectionResetError):
        while piece := peer.recv(65536):
            answer += piece
    return answer


class Daemon(Program):
    def __init__(self, folder, trust, address):
        super().__init__(folder / "log", DEVICE, RECORDING, "--listen", address, *trust)
        self.trust = trust

    @property
    def port(self):
        return int(self.address().rpartition(":")[2])

    @property
    def target(self):
        return f"127.0.0.1:{self.port}"

    def connect(self, source="127.0.0.1"):
        return socket.create_connection(("127.0.0.1", self.port), PATIENCE_S, (source, 0))

    def answer_to(self, data):
        with self.connect() as peer:
            with suppress(ConnectionError):
                peer.sendall(data)
            return read_to_end(peer)

    def openssl(self, *options, data=b""):
        command = ["openssl", "s_client", "-connect", self.target, *options]
        return subprocess.run(command, input=data, capture_output=True, timeout=PATIENCE_S)

    def check_that_it_serves(self, target=None):
        assert "sched:sched_switch" in sonde("list", target or self.target, *self.trust).stdout


@contextmanager
def serving(folder, *trust, address="127.0.0.1:0"):
    daemon = Daemon(folder, trust, address)
    try:
        daemon.address()
        yield daemon
    finally:
        daemon.kill()


@contextmanager
def relay(daemon, change=lambda piece: piece):
    """Passes one connection on. Gives its address, and what the client and the daemon have sent."""

    def pump(source, sink, kept, edit):
        with suppress(OSError):
            while piece := source.recv(65536):
                kept += piece
                sink.sendall(edit(piece))
            sink.shutdown(socket.SHUT_WR)

    def serve():
        with door.accept()[0] as client, daemon.connect() as server:
            back = threading.Thread(target=pump, args=(server, client, received, bytes), daemon=True)
            back.start()
            pump(client, server, sent, change)
            back.join()

    sent, received = bytearray(), bytearray()
    with socket.create_server(("127.0.0.1", 0)) as door:
        thread = threading.Thread(target=serve, daemon=True)
        thread.start()
        yield f"127.0.0.1:{door.getsockname()[1]}", sent, received
        thread.join(PATIENCE_S)


@pytest.fixture
def key(tmp_path):
    return new_key(tmp_path / "board.key")


@pytest.fixture
def daemon(tmp_path, key):
    """Whatever a test did to it, the next honest client must be served."""
    with serving(tmp_path, "--key", key) as running:
        yield running
        running.check_that_it_serves()


def test_keygen_makes_a_private_file_and_replaces_nothing(tmp_path):
    key = tmp_path / "a.key"
    assert sonde("keygen", key).stdout == identity(key) + "\n"
    text = key.read_text()
    assert re.fullmatch("[0-9a-f]{64}\n", text) and stat.S_IMODE(key.stat().st_mode) == 0o600
    assert "a key replaces nothing" in sonde("keygen", key, status=1).stderr
    assert key.read_text() == text != new_key(tmp_path / "b.key").read_text()
    assert sorted(file.name for file in tmp_path.iterdir()) == ["a.key", "b.key"]


@pytest.mark.parametrize("mode", [0o640, 0o604, 0o620, 0o602])
def test_a_key_that_others_can_reach_is_refused(key, mode):
    key.chmod(mode)
    assert f"run: chmod 600 {key}" in sonde("list", "127.0.0.1:1", "--key", key, status=1).stderr


def test_a_folder_of_keys_is_checked(tmp_path):
    def complaint():
        return sonde("listen", "127.0.0.1:0", "--key", tmp_path, "--dir", tmp_path, status=1).stderr

    assert "holds no NAME.key file" in complaint()
    (tmp_path / "b.key").hardlink_to(new_key(tmp_path / "a.key"))
    assert f"{tmp_path}/a.key and {tmp_path}/b.key hold the same key" in complaint()
    tmp_path.chmod(0o777)
    assert "others can add keys" in complaint()


def test_a_keyed_recording_is_whole_and_shows_nothing_on_the_wire(daemon, key, tmp_path):
    with relay(daemon) as (target, sent, received):
        sonde("record", target, "--key", key, "-o", tmp_path / "copy.sonde")
    assert sonde("replay", tmp_path / "copy.sonde").stdout == sonde("replay", RECORDING).stdout
    assert len(received) > 10000 and b"SONDE" not in sent + received and b"simulated" not in received


def test_a_wrong_key_is_refused(daemon, tmp_path):
    message = sonde("list", daemon.target, "--key", new_key(tmp_path / "other.key"), status=1).stderr
    assert f"{daemon.target} does not accept this key" in message
    daemon.wait_for("did not prove a key")


def test_a_wrong_secret_and_an_unknown_identity_get_the_same_alert(daemon, key):
    for secret, name in [("11" * 32, identity(key)), (key.read_text().strip(), "0" * 32)]:
        result = daemon.openssl("-quiet", "-tls1_2", "-psk", secret, "-psk_identity", name)
        assert result.stdout == b"" and b"alert bad record mac" in result.stderr


def test_no_key_is_refused(daemon):
    assert "the peer uses a key" in sonde("list", daemon.target, "--insecure", status=1).stderr
    daemon.wait_for("it has --insecure")


def test_a_key_holder_refuses_a_daemon_without_one(key, tmp_path):
    with serving(tmp_path, "--insecure") as daemon:
        assert "runs with --insecure" in sonde("list", daemon.target, "--key", key, status=1).stderr
        daemon.wait_for("the peer uses a key")
        daemon.check_that_it_serves()


def test_a_replayed_session_is_refused(daemon):
    with relay(daemon) as (target, sent, received):
        daemon.check_that_it_serves(target)

    def record_types(data):
        while data:
            yield data[0]
            data = data[5 + int.from_bytes(data[3:5], "big") :]  # noqa: E203

    alert, handshake, application_data = 21, 22, 23
    assert application_data in record_types(received)
    assert set(record_types(daemon.answer_to(sent))) == {handshake, alert}
    daemon.wait_for("did not prove a key")


def test_a_changed_record_ends_the_connection(daemon, key):
    with relay(daemon, lambda piece: piece[:-1] + bytes([piece[-1] ^ (piece[0] == 23)])) as (target, _, _):
        sonde("list", target, "--key", key, status=1)
    daemon.wait_for("a TLS record was damaged")


@pytest.mark.parametrize(
    "data",
    [
        b"GET / HTTP/1.0\r\n\r\n",
        random.Random(1).randbytes(1 << 20),
        b"\x16\x03\x03\x01\x00\x01\x00\x00\xfc\x03\x03" + random.Random(2).randbytes(250),
        b"\x16\x03\x03\xff\xff\x01",
        b"\x16\x03\x03\x00\x30\x01\xff\xff\xff" + bytes(44) + (b"\x16\x03\x03\x40\x00" + bytes(0x4000)) * 2,
        PREAMBLE + header_of_size(1 << 31),
    ],
    ids=["http", "noise", "noise in a record", "oversized record", "oversized hello", "oversized frame"],
)
def test_garbage_gets_an_alert_at_most(daemon, data):
    assert re.fullmatch(rb"(\x15\x03.\0\x02\x02.)?", daemon.answer_to(data), re.DOTALL)
    daemon.wait_for("does not speak Sonde's TLS|it has --insecure")


@pytest.mark.parametrize(
    "data",
    [header_of_size(256 * 1024 + 1), header_of_size(2**32 - 1), b"x" * 100],
    ids=["just over", "huge", "no frame"],
)
def test_a_key_holder_may_not_send_an_oversized_frame_either(daemon, key, data):
    assert daemon.openssl("-quiet", *psk(key), data=PREAMBLE + data).stdout.startswith(PREAMBLE)
    daemon.wait_for("damaged or oversized frame")


@pytest.mark.parametrize("opening", [b"", b"\x16"])
def test_idle_connections_do_not_lock_the_owner_out(daemon, opening):
    with ExitStack() as stack:
        for _ in range(300):
            stack.enter_context(daemon.connect()).sendall(opening)
        daemon.check_that_it_serves()
        assert len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())) < 100
    daemon.wait_for("too many handshakes")
    assert daemon.log.read_text().count("refused") <= 20


def test_a_crowd_cannot_push_out_a_slow_handshake(daemon):
    def crowd_in(piece):
        if not crowd:
            return crowd.append(None) or piece  # The hello passes, and the next flight is held up.
        while len(crowd) < 100:
            crowd.append(stack.enter_context(daemon.connect(source="127.0.0.2")))
            crowd[-1].sendall(b"\x16")
        read_to_end(crowd[50])
        return piece

    crowd = []
    with ExitStack() as stack, relay(daemon, crowd_in) as (target, _, _):
        daemon.check_that_it_serves(target)
    assert len(crowd) == 100


@pytest.mark.skipif(BUILD.name == "sanitize", reason="UBSan needs a free descriptor to check a virtual call")
def test_idle_connections_give_way_when_descriptors_run_out(daemon):
    limit = len(list(Path(f"/proc/{daemon.process.pid}/fd").iterdir())) + 3
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (limit, limit))
    with ExitStack() as stack:
        for _ in range(30):
            stack.enter_context(daemon.connect())
        daemon.check_that_it_serves()


def test_both_sides_give_up_a_handshake_that_stalls(daemon, key):
    with daemon.connect() as idle, socket.create_server(("127.0.0.1", 0)) as mute:
        message = sonde("list", f"127.0.0.1:{mute.getsockname()[1]}", "--key", key, status=1).stderr
        assert "did not finish the TLS handshake in time" in message
        assert read_to_end(idle) == b""
    daemon.wait_for("proved no key in time")


def test_openssl_is_offered_one_suite_and_nothing_else(daemon, key):
    summary = daemon.openssl(*psk(key)).stdout.decode(errors="replace")
    assert f"Cipher is {SUITE}" in summary and "Temp Key: X25519" in summary and "session ticket" not in summary
    for weaker in (["-cipher", "PSK-CHACHA20-POLY1305"], ["-cipher", "ECDHE-PSK-AES128-CBC-SHA"], ["-curves", "P-256"]):
        assert b"Cipher is (NONE)" in daemon.openssl(*psk(key), *weaker).stdout
    renegotiated = daemon.openssl(*psk(key), "-no_ign_eof", data=b"R\n")
    assert b"RENEGOTIATING" in renegotiated.stderr and renegotiated.returncode != 0


def test_sonde_proves_its_key_to_openssl(key):
    command = ["openssl", "s_server", "-accept", "127.0.0.1:0", "-nocert", "-naccept", "1", *psk(key)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        try:
            target = next(line for line in server.stdout if line.startswith(b"ACCEPT")).split()[1].decode()
            with subprocess.Popen([SONDE, "list", target, "--key", key], stderr=subprocess.PIPE, text=True) as client:
                seen = b""
                while PREAMBLE[:8] not in seen:
                    assert (line := server.stdout.readline()), seen
                    seen += line
                server.stdin.write(b"\x89SONDE\r\n\x07\0\0\0")
                server.stdin.flush()
                assert "uses format version 7" in client.communicate(timeout=PATIENCE_S)[1]
            assert f"CIPHER is {SUITE}".encode() in seen and b"PSK warning" not in seen
        finally:
            server.kill()


def test_one_ipv6_socket_serves_both_families_and_a_name(key, tmp_path):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine's loopback has no IPv6")
    with serving(tmp_path, "--key", key, address="[::]:0") as daemon:
        for host in ("[::1]", "127.0.0.1", "localhost"):
            daemon.check_that_it_serves(f"{host}:{daemon.port}")
