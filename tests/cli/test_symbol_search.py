"""Where the files of a build are found, and which are refused."""

import functools
import http.server
import json
import os
import pty
import re
import shutil
import socket
import subprocess
import threading
import time

import pytest
from made_samples import BASE, Map, addr2line, by_build_id, instructions, place, replay_at, tool, write_samples
from runner import SONDE, build_id, sonde

SOURCE = """volatile int sink;
struct common { char a; short b; int c; long d; long long e; float f; double g; } common;
static inline int inlined_with_a_long_name(int x) { return x * sink; }
__attribute__((noinline)) static int hidden(int x) { return inlined_with_a_long_name(x); }
int exported(int x) { return hidden(x) + 1; }
"""
PATH = "/usr/lib/liba.so"
WHOLE = ("hidden", ["inlined_with_a_long_name"])
BARE = ("no_symbol", [])


def arm(name, *arguments):
    return tool(name, *arguments, arch="arm")


class Build:
    """A library, its debug file, and a stripped copy that links to that."""

    def __init__(self, folder, name, number=1, id_style="sha1"):
        self.folder, self.root = folder, folder / "root"
        self.root.mkdir(exist_ok=True)
        self.whole, self.debug, self.stripped = (place(folder / name / file) for file in ("whole", "a.dbg", "stripped"))
        (folder / "a.c").write_text(SOURCE + f"int only_in_build_{number};")
        flags = ["-O2", "-g", "-shared", "-fPIC", f"-Wl,--build-id={id_style}"]
        arm("gcc", *flags, folder / "a.c", "-o", self.whole)
        arm("objcopy", "--only-keep-debug", self.whole, self.debug)
        arm("objcopy", "--strip-all", f"--add-gnu-debuglink={self.debug}", self.whole, self.stripped)
        self.id = build_id(self.whole)
        labels = instructions(self.whole, "arm")
        self.exported = min(at for at in labels if labels[at] == "exported")
        code = [at for at in labels if labels[at] == "hidden"]
        self.hidden = next(at for at, frames in zip(code, addr2line(self.whole, "arm", code)) if len(frames) == 2)

    def install(self, file, path):
        shutil.copy(file, place(self.root / path.lstrip("/")))

    def named(self, *options, path=PATH, recorded_id=None, **environment):
        mapped = Map(path, self.id if recorded_id is None else recorded_id)
        self.result = replay_at(self.folder, mapped, [self.hidden], "--sysroot", self.root, *options, **environment)
        return self.result.symbols[0], [frame["symbol"] for frame in self.result.frames[0]["inlined"]]

    def unknown(self):
        report = sonde("report", self.folder / "perf.data", "--sysroot", self.root, "--json")
        (row,) = json.loads(report.stdout)["unknown"]
        return row["reason"], row["build_id"], row["host_build_id"]


@pytest.fixture
def build(tmp_path):
    return Build(tmp_path, "true")


@pytest.mark.parametrize("id_style, is_recorded", [("sha1", True), ("sha1", False), ("none", False)])
def test_debug_files_in_every_place(tmp_path, id_style, is_recorded):
    build, other = Build(tmp_path, "true", 1, id_style), Build(tmp_path, "other", 2, id_style)
    recorded_id = build.id if is_recorded else ""
    build.install(build.stripped, PATH)
    places = ["usr/lib/a.dbg", "usr/lib/.debug/a.dbg", "usr/lib/.debug/liba.so", "usr/lib/debug/usr/lib/a.dbg"]
    places += ["usr/lib/debug/lib/liba.so.debug"]
    if build.id:
        places += [f"{tree}.build-id/{build.id[:2]}/{build.id[2:]}.debug" for tree in ("", "usr/lib/debug/")]
    for path in places:
        build.install(other.debug, path)
        assert build.named(recorded_id=recorded_id) == (("build_id_differs", []) if is_recorded else BARE), path
        build.install(build.debug, path)
        assert build.named(recorded_id=recorded_id) == WHOLE, path
        assert build.result.frames[0]["unverified"] != is_recorded
        (build.root / path).unlink()


def test_both_build_ids_are_shown(tmp_path, build):
    other = Build(tmp_path, "other", 2)
    build.install(other.whole, PATH)
    assert build.named() == ("build_id_differs", [])
    assert build.unknown() == ("build_id_differs", build.id, other.id)
    shutil.copy(build.whole, by_build_id(build.root, build.whole))
    assert build.named() == WHOLE


def test_another_build_gives_no_unwind_rules(tmp_path, build):
    """The other build has the same code, so its rules would seem to fit."""
    disassembly = arm("objdump", "-d", build.whole)
    after_call = int(re.search(r"\tbl\t\w+ <hidden>\n +(\w+):", disassembly)[1], 16)
    write_samples(tmp_path / "perf.data", Map(PATH, build.id), [build.hidden], arm_link=BASE + after_call + 1)

    def output(*options):
        return sonde("replay", tmp_path / "perf.data", "--sysroot", build.root, *options).stdout

    build.install(Build(tmp_path, "other", 2).whole, PATH)
    sample = json.loads(output("--json"))
    assert [(frame["reason"], frame["method"]) for frame in sample["stack"]] == [("build_id_differs", None)]
    assert (sample["cut"], sample["reaches_entry"]) == ("no_file", False)

    shutil.copy(build.whole, by_build_id(build.root, build.whole))
    for options, method in [((), "cfi"), (("--unwind", "exidx,code"), "code")]:
        stack = json.loads(output("--json", *options))["stack"]
        assert [(frame["symbol"], frame["method"]) for frame in stack][:1] == [("hidden", method)]
        assert (stack[1]["symbol"], stack[1]["offset"], stack[1]["line"]) == (
            "exported",
            after_call - build.exported,
            5,
        )
    lines = output().splitlines()
    assert lines[1] == f"\t{BASE + build.hidden:#x} inlined_with_a_long_name (inlined) at {tmp_path}/a.c:3"
    assert re.fullmatch(rf"\t0x\w+ hidden\+0x\w+ \({PATH}\) at {tmp_path}/a.c:4 \[cfi\]", lines[2])
    assert lines[4].startswith("\t[cut: ")


def test_a_second_sysroot_holds_the_debug_files(tmp_path, build):
    build.install(build.stripped, PATH)
    shutil.copy(build.debug, place(tmp_path / "dbg/usr/lib/.debug/liba.so"))
    assert build.named() == BARE
    assert build.named("--sysroot", tmp_path / "dbg") == WHOLE


@pytest.mark.parametrize("recorded, installed", [("/lib/liba.so", PATH), (PATH, "/lib/liba.so")])
def test_merged_usr(build, recorded, installed):
    build.install(build.whole, installed)
    assert build.named(path=recorded) == WHOLE


def test_the_caches(tmp_path, build, cache):
    assert build.named() == ("not_found", [])
    shutil.copy(build.whole, place(by_build_id(tmp_path / "home/.debug", build.whole) / "elf"))
    assert replay_at(tmp_path, Map(PATH, build.id), [build.hidden], HOME=str(tmp_path / "home")).symbols == ["hidden"]
    shutil.copy(build.stripped, by_build_id(cache, build.whole))
    assert build.named() == BARE
    build.install(build.debug, "usr/lib/a.dbg")
    assert build.named() == WHOLE


def test_a_debug_link_stays_in_the_sysroot(tmp_path, build):
    (tmp_path / "link").write_bytes(b"../../../true/a.dbg\0" + bytes(4))
    arm("objcopy", f"--update-section=.gnu_debuglink={tmp_path / 'link'}", build.stripped)
    build.install(build.stripped, PATH)
    assert (build.root / "usr/lib/../../../true/a.dbg").exists()
    assert build.named() == BARE
    build.install(build.debug, "true/a.dbg")
    assert build.named() == WHOLE


@pytest.mark.parametrize("is_cut", [False, True])
def test_mini_debug_info(tmp_path, build, is_cut):
    mini = tmp_path / "mini"
    arm("objcopy", "--strip-all", "--keep-symbol=hidden", build.debug, mini)
    tool("xz", mini)
    packed = tmp_path / "mini.xz"
    packed.write_bytes(packed.read_bytes()[: -20 if is_cut else None])
    arm("objcopy", f"--add-section=.gnu_debugdata={packed}", build.stripped)
    build.install(build.stripped, PATH)
    result = replay_at(tmp_path, Map(PATH, build.id), [build.hidden, build.exported], "--sysroot", build.root)
    assert result.symbols == ["no_symbol" if is_cut else "hidden", "exported"]


def test_dwz_files_are_sought_only_in_the_sysroot(tmp_path, build):
    shared = tmp_path / "shared.dwz"
    tool("dwz", "-m", shared, "-M", shared, build.whole, Build(tmp_path, "other", 2).whole)
    assert b"inlined_with_a_long_name" not in build.whole.read_bytes()
    build.install(build.whole, PATH)
    assert build.named() == ("hidden", ["[unknown]"])
    build.install(shared, str(shared))
    assert build.named() == WHOLE


class Server(http.server.SimpleHTTPRequestHandler):
    """debuginfod's protocol is plain files by URL."""

    pause = 0.0

    def copyfile(self, source, destination):
        while part := source.read(4096):
            time.sleep(self.pause)
            destination.write(part)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, build):
    (tmp_path / "served/buildid" / build.id).mkdir(parents=True)
    handler = functools.partial(Server, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}", tmp_path / "served/buildid" / build.id
        running.shutdown()


def test_debuginfod_serves_only_when_it_is_set_up(build, server):
    url, served = server
    shutil.copy(build.debug, served / "debuginfo")
    shutil.copy(build.stripped, served / "executable")
    assert build.named() == ("not_found", [])
    assert build.named(DEBUGINFOD_URLS=url) == WHOLE


def test_debuginfod_is_not_trusted(tmp_path, build, server):
    url, served = server
    shutil.copy(Build(tmp_path, "other", 2).debug, served / "debuginfo")
    assert build.named(DEBUGINFOD_URLS=url) == ("build_id_differs", [])


def test_a_failing_debuginfod_is_reported(build):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        assert build.named(DEBUGINFOD_URLS=f"http://127.0.0.1:{deaf.getsockname()[1]}") == ("not_found", [])
    assert "debuginfod failed" in build.result.warnings


def test_a_slow_download_shows_progress(tmp_path, build, server, monkeypatch):
    url, served = server
    monkeypatch.setattr(Server, "pause", 0.3)
    shutil.copy(build.whole, served / "debuginfo")
    build.named()
    screen, terminal = pty.openpty()
    environment = os.environ | {"DEBUGINFOD_URLS": url}
    command = [SONDE, "replay", tmp_path / "perf.data", "--sysroot", build.root]
    assert b"hidden" in subprocess.check_output(command, stderr=terminal, env=environment)
    os.close(terminal)
    assert b"downloading the debug file of " + build.id[:8].encode() in os.read(screen, 65536)
    os.close(screen)
