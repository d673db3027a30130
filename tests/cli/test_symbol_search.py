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
from made_samples import BASE, Map, addr2line, by_build_id, instructions, place, remove_section_headers, replay_at
from made_samples import tool, write_samples
from runner import PROJECT, SONDE, build_id, document, sonde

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

    def __init__(self, folder, name, number=1, id_style="sha1", *more_flags):
        self.folder, self.root = folder, folder / "root"
        self.root.mkdir(exist_ok=True)
        self.whole, self.debug, self.stripped = (place(folder / name / file) for file in ("whole", "a.dbg", "stripped"))
        (folder / "a.c").write_text(SOURCE + f"int only_in_build_{number};")
        flags = ["-O2", "-g", "-shared", "-fPIC", f"-Wl,--build-id={id_style}", *more_flags]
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


def test_a_refused_debug_file_is_named_by_its_path_unless_the_recording_is_packed(tmp_path, build):
    other = Build(tmp_path, "other", 2)
    build.install(build.stripped, PATH)
    build.install(other.debug, "usr/lib/a.dbg")
    assert build.named() == ("build_id_differs", [])
    arguments = tmp_path / "perf.data", "--sysroot", build.root
    assert document("report", *arguments)["unknown"][0]["host_path"] == f"{build.root}/usr/lib/a.dbg"
    assert "packer" not in sonde("report", *arguments, "--all").stdout
    sonde("pack", *arguments, "-o", tmp_path / "packed")
    assert document("report", tmp_path / "packed")["unknown"][0]["host_path"] is None


def stripped_recording(folder, name, *flags):
    """A sample in a function that has unwind rules and no symbol. Gives the recording, its sysroot and the label."""
    (folder / name).mkdir()
    build = Build(folder / name, name, 1, "sha1", "-fasynchronous-unwind-tables", *flags)
    build.install(build.stripped, PATH)
    assert build.named() == BARE
    start = min(at for at, label in instructions(build.whole, "arm").items() if label == "hidden")
    return build.folder / "perf.data", build.root, f"liba.so+{start:#x}"


def test_a_diff_pairs_addresses_only_within_one_build(tmp_path):
    old, old_root, old_label = stripped_recording(tmp_path, "old")
    new, new_root, new_label = stripped_recording(tmp_path, "new", "-falign-functions=64")
    assert old_label != new_label
    roots = "--sysroot", old_root, "--sysroot", new_root

    def changes(after, before):
        (counter,) = document("report", after, "--diff", before, *roots)["counters"]
        return [(row["name"], row["self_before"], row["self_change"]) for row in counter["changes"]]

    assert changes(new, old) == [("[liba.so]", 100, 0)]
    folded = sonde("report", new, "--diff", old, *roots, "--folded")
    assert folded.stdout.endswith(";[liba.so] 1 1\n")
    assert "joined as [liba.so]" in folded.stderr and "holds no" not in folded.stderr
    assert changes(old, old) == [(old_label, 100, 0)]
    assert "joined" not in sonde("report", old, "--diff", old, *roots).stderr

    write_samples(tmp_path / "no-id", Map(PATH, ""), [int(old_label.split("+")[1], 16)])
    assert changes(tmp_path / "no-id", tmp_path / "no-id") == [("[liba.so]", 100, 0)]


def test_json_names_the_rows_and_lines_of_a_stripped_file(tmp_path):
    recording, root, label = stripped_recording(tmp_path, "true")
    (counter,) = document("report", recording, "--sysroot", root, "--lines")["counters"]
    for table in "rows", "lines", "totals":
        assert [(row["name"], row["symbol"]) for row in counter[table]] == [(label, None)]


def test_a_useless_sysroot_is_told_before_the_names_that_it_costs_and_whole_beside_json(tmp_path):
    recording = PROJECT / "tests/recordings/v1/arm64.sonde"
    told = sonde("report", recording, "--sysroot", tmp_path).stderr
    assert told.index("holds no ELF file") < told.index("no names")
    roots = [place(tmp_path / str(number) / ("long" * 60) / "x").parent for number in range(4)]
    told = sonde("report", recording, "--json", *(word for root in roots for word in ("--sysroot", root))).stderr
    for root in roots:
        assert f"--sysroot {root} holds no ELF file; give a folder with the device's programs or their debug" in told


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


@pytest.mark.parametrize("kind", ["debug", "whole"])
def test_a_file_is_found_anywhere_under_any_name(tmp_path, build, kind):
    build.install(Build(tmp_path, "other", 2).debug, "0-other.debug")
    for path in ["liba.so.debug", "7", "notes.txt", ".hidden/a b/c/d/e/f/lib.o"]:
        build.install(getattr(build, kind), path)
        assert build.named() == WHOLE, path
        assert build.result.warnings == ""
        (build.root / path).unlink()


def test_a_debug_file_without_a_build_id_is_found_anywhere_by_its_name_and_crc(tmp_path):
    build, other = Build(tmp_path, "true", 1, "none"), Build(tmp_path, "other", 2, "none")
    build.install(build.stripped, PATH)
    build.install(other.debug, "first/a.dbg")
    assert build.named() == BARE
    build.install(build.debug, "second/a.dbg")
    assert build.named() == WHOLE


def test_links_in_a_sysroot(tmp_path, build):
    build.install(build.stripped, PATH)
    by_id = f"usr/lib/debug/.build-id/{build.id[:2]}/{build.id[2:]}.debug"
    for link, target in [(by_id, build.debug), ("x", "../true/a.dbg")]:
        place(build.root / link).symlink_to(target)
        assert build.named() == WHOLE, target
        (build.root / link).unlink()

    # An absolute link of the device's, in a part of its tree.
    build.install(build.debug, "usr/lib/debug/real")
    (build.root / by_id).symlink_to("/usr/lib/debug/real")
    build.root /= "usr/lib/debug"
    assert build.named() == WHOLE


def test_a_link_leads_to_no_folder_of_the_host_and_to_no_file_of_another_build(tmp_path, build):
    (build.root / "media").symlink_to(tmp_path / "true")
    (build.root / "relative").symlink_to("../true")
    assert build.named() == ("not_found", [])
    assert f"the link {build.root}/media leads out of it to a folder" in build.result.warnings
    place(build.root / PATH[1:]).symlink_to(Build(tmp_path, "other", 2).whole)
    assert build.named() == ("not_found", [])


def test_no_link_gives_a_file_that_cannot_be_verified(build):
    place(build.root / PATH[1:]).symlink_to(build.whole)
    assert build.named(recorded_id="") == ("not_found", [])
    assert build.named() == WHOLE


def test_the_walk_passes_loops_fifos_and_links_to_what_is_above(tmp_path, build):
    os.mkfifo(build.root / "a.dbg")
    os.mkfifo(place(tmp_path / "outside/fifo"))
    (tmp_path / "outside/back").symlink_to(build.root)
    (tmp_path / "outside/further").symlink_to(tmp_path / "true")
    for name, target in enumerate(["./0", ".", "..", tmp_path, build.root, "../outside", "../outside/fifo", "a/b"]):
        (build.root / str(name)).symlink_to(target)
    assert build.named() == ("not_found", [])
    build.install(build.debug, "last")
    assert build.named() == WHOLE


def test_a_sysroot_that_gives_nothing_says_so(tmp_path, build, cache):
    shutil.copy(build.stripped, by_build_id(cache, build.whole))
    assert build.named() == BARE
    assert f"--sysroot {build.root} holds no ELF file" in build.result.warnings
    other = Build(tmp_path, "other", 2)
    build.install(other.debug, "unrelated")
    assert build.named() == BARE
    assert "holds no build that was sought (ELF files: 1)" in build.result.warnings
    build.install(other.debug, "flat/liba.so.debug")
    assert build.named() == ("build_id_differs", [])
    assert build.unknown() == ("build_id_differs", build.id, other.id)
    assert "it is not a folder" in sonde("report", tmp_path / "perf.data", "--sysroot", build.debug, status=1).stderr


def test_a_sysroot_is_useless_if_only_lines_are_missing_but_not_if_it_repeats_another(tmp_path, build):
    arm("objcopy", "--strip-debug", build.whole, place(build.root / PATH[1:]))
    (tmp_path / "second").mkdir()
    assert build.named("--sysroot", tmp_path / "second") == ("hidden", [])
    assert f"--sysroot {tmp_path}/second holds no ELF file" in build.result.warnings
    shutil.copy(build.stripped, tmp_path / "second/copy")
    assert build.named("--sysroot", tmp_path / "second") == ("hidden", [])
    assert build.result.warnings == ""


@pytest.mark.parametrize("sections", ["kept", "removed"])
def test_a_library_that_was_prelinked_after_its_debug_file_was_made(tmp_path, sections):
    """It is linked twice with one build ID, which is what prelink leaves."""
    build = Build(tmp_path, "true", 1, "0x1234abcd")
    moved = tmp_path / "moved"
    flags = ["-O2", "-s", "-shared", "-fPIC", "-Wl,--build-id=0x1234abcd,-Ttext-segment=0x41000000"]
    arm("gcc", *flags, tmp_path / "a.c", "-o", moved)
    if sections == "removed":
        remove_section_headers(moved)
    build.install(moved, PATH)
    build.install(build.debug, "a.dbg")
    after_call = int(re.search(r"\tbl\t\w+ <hidden>\n +(\w+):", arm("objdump", "-d", build.whole))[1], 16)
    write_samples(tmp_path / "perf.data", Map(PATH, build.id), [build.hidden], arm_link=BASE + after_call + 1)
    stack = json.loads(sonde("replay", tmp_path / "perf.data", "--sysroot", build.root, "--json").stdout)["stack"]
    assert [(frame["symbol"], frame["line"]) for frame in stack[:2]] == [("hidden", 4), ("exported", 5)]
    assert (stack[0]["method"], stack[0]["inlined"][0]["symbol"]) == ("cfi", "inlined_with_a_long_name")


def overwrite(file, section, content, skip=0):
    header = re.search(rf" {section} +\w+ +\w+ (\w+) ", tool("readelf", "-SW", file))
    with file.open("r+b") as image:
        image.seek(int(header[1], 16) + skip)
        image.write(content)


@pytest.mark.parametrize(
    "section, skip, left, why",
    [
        (".debug_info", 4, ("hidden", []), "some of its DWARF cannot be read"),
        (".debug_info", 12, ("hidden", []), "some of its DWARF cannot be read"),
        (".debug_line", 0, WHOLE, "some of its tables of lines cannot be read"),
        (".debug_info", 14, ("hidden", []), "its .debug_info cannot be unpacked"),
        (".symtab", 16, WHOLE, "the names of its symbols cannot be read"),
    ],
)
def test_a_damaged_debug_file_costs_only_what_is_damaged_and_says_so(build, section, skip, left, why):
    if "unpacked" in why:
        arm("objcopy", "--compress-debug-sections", build.debug)
    overwrite(build.debug, section, b"\x7f" * 4, skip)
    build.install(build.stripped, PATH)
    build.install(build.debug, "x")
    assert build.named() == left
    assert f"{build.root}/x is damaged, so names or lines may be missing: {why}" in build.result.warnings
    if section == ".debug_info":
        assert why in sonde("types", build.folder / "perf.data", "--sysroot", build.root).stderr


@pytest.mark.parametrize(
    "path, size, why",
    [("x", -100, "it is cut short"), ("flat/a.dbg", 30, "it is not ELF"), ("usr/lib/a.dbg", 0, "it is empty")],
)
def test_a_debug_file_that_is_cut_short_says_so_unless_another_serves(build, path, size, why):
    build.install(build.stripped, PATH)
    place(build.root / path).write_bytes(build.debug.read_bytes()[:size])
    assert build.named() == BARE
    assert f"{build.root}/{path} was not used: {why}" in build.result.warnings
    build.install(build.debug, "z")
    assert (build.named(), build.result.warnings) == (WHOLE, "")


def test_what_may_not_be_read_says_so(tmp_path, build):
    build.install(build.stripped, PATH)
    build.named()
    for path in "flat/a.dbg", "private/x":
        build.install(build.debug, path)
    for path in "flat/a.dbg", "private":
        (build.root / path).chmod(0)
    as_a_user = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
    command = [*as_a_user, SONDE, "replay", tmp_path / "perf.data", "--sysroot", build.root]
    said = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    (build.root / "private").chmod(0o700)
    assert f"{build.root}/flat/a.dbg was not used: it cannot be read: Permission denied" in said
    assert f"1 of its folders could not be searched, such as {build.root}/private/: Permission denied" in said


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
    assert ("its .gnu_debugdata does not unpack" in result.warnings) == is_cut


def test_dwz_files(tmp_path, build, cache):
    shared = tmp_path / "shared.dwz"
    tool("dwz", "-m", shared, "-M", shared, build.whole, Build(tmp_path, "other", 2).whole)
    assert b"inlined_with_a_long_name" not in build.whole.read_bytes()
    # The path in a file from the device holds only within a sysroot.
    shutil.copy(build.whole, by_build_id(cache, build.whole))
    assert build.named() == ("hidden", ["[unknown]"])
    assert f"which dwz moved to {shared}" in build.result.warnings
    for file, path in (shared, str(shared)), (shared, "renamed"), (build.whole, PATH):
        build.install(file, path)
        assert build.named() == WHOLE, path
        (build.root / path.lstrip("/")).unlink()


def test_a_dwz_file_that_holds_only_strings(tmp_path):
    libraries = [place(tmp_path / "root" / name) for name in ("liba.so", "libb.so")]
    for library in libraries:
        (tmp_path / f"{library.stem}.c").write_text(SOURCE.replace("struct common", "// "))
        arm("gcc", "-O2", "-g1", "-shared", "-fPIC", "-Wl,--build-id", tmp_path / f"{library.stem}.c", "-o", library)
    code = [at for at, label in instructions(libraries[0], "arm").items() if label == "hidden"]
    tool("dwz", "-m", tmp_path / "root/shared", *libraries)
    assert ".debug_info" not in tool("readelf", "-SW", tmp_path / "root/shared")
    frames = replay_at(tmp_path, Map("/liba.so", build_id(libraries[0])), code, "--sysroot", tmp_path / "root").frames
    assert {each["symbol"] for frame in frames for each in frame["inlined"]} == {"inlined_with_a_long_name"}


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
