"""A packed recording gives the original's answers with nothing beside it, and holds nothing that was cut away."""

import json
import random
import shutil
import stat
import struct
import subprocess

import pytest
from inputs import KEPT, prepared
from made_samples import Map, by_build_id, instructions, place, tool, write_samples
from packed import answer, check_same_answers, content, pack, write_content
from perf_data import CONTEXT_SWITCHES, CPU_CLOCK, LOAD_LATENCY, PAGE_FAULTS, SWITCH_RECORDS, PerfData
from runner import PROJECT, SONDE, build_id, document, replay, rows, sonde
from sonde_file import EVENTS, KALLSYMS, NOTICE, Made, placed_frames, text
from trace_dat import TraceDat

KEPT_PACKED = PROJECT / "tests/recordings/v2-packed/armhf.sonde"
MS = 10**6
SOURCE = """
static inline __attribute__((always_inline)) int tucked(volatile int *p) { return *p * *p; }
__attribute__((noinline)) int secret_sauce(volatile int *p) { return tucked(p) + 1; }
"""


@pytest.fixture
def sampled(tmp_path):
    """A perf.data with a sample at each instruction of an ARM library, and the sysroot that has it."""
    library = place(tmp_path / "private-root/lib/sauce.so")
    (tmp_path / "sauce.c").write_text(SOURCE)
    flags = "-O2", "-g", "-shared", "-Wl,--build-id", f"-fdebug-prefix-map={tmp_path}=/src"
    tool("gcc", *flags, "sauce.c", "-o", library, arch="arm", cwd=tmp_path)
    offsets = [address for address, label in instructions(library, "arm").items() if label == "secret_sauce"]
    write_samples(tmp_path / "perf.data", Map("/lib/sauce.so", build_id(library)), offsets, arm_link=0x1234)
    return tmp_path / "perf.data", library.parents[1]


@pytest.mark.parametrize("name", [path.stem for path in sorted(KEPT.glob("*.sonde"))])
def test_the_first_releases_recordings_give_the_same_answers(name, tmp_path):
    original = KEPT / f"{name}.sonde"
    packed, _ = pack(original, tmp_path / "out")
    check_same_answers(original, [], packed)
    before, after = document("info", original), document("info", packed)
    assert (before["packed"], after["packed"]) == (None, {"from_ns": None, "to_ns": None, "pids": []})
    assert after == before | {"packed": after["packed"], "whole_stacks": False}


@pytest.mark.parametrize("arch", ["armhf", pytest.param("s390x", marks=pytest.mark.long)])
def test_unwound_stacks_come_through_and_their_copies_do_not(arch, tmp_path):
    original, *options = prepared(f"fixtures/{arch}-stacks.perf.data.zst", tmp_path)
    packed, _ = pack(original, tmp_path / "out", *options)
    check_same_answers(original, options, packed)
    assert ";main;outer;middle;" in sonde("report", packed, "--folded").stdout
    assert len(content(packed)) < original.stat().st_size / 20
    assert str(tmp_path).encode() not in content(packed)


def test_names_and_lines_need_no_file_and_no_file_changes_them(sampled, tmp_path):
    original, root = sampled
    packed, said = pack(original, tmp_path / "out", "--sysroot", root)
    check_same_answers(original, ["--sysroot", root], packed)
    assert "secret_sauce;tucked " in sonde("report", packed, "--folded").stdout
    assert ("/src/sauce.c", 2) in rows(packed, "SELECT source_file, line FROM frames")
    assert b"private-root" not in content(packed) and b"\x7fELF" not in content(packed)
    for private in "/lib/sauce.so", "the names of 2 functions", "/src/sauce.c":
        assert private in said

    bare, said = pack(original, tmp_path / "bare")
    assert "stays without names for good, in /lib/sauce.so" in said
    nameless = sonde("report", bare, "--json").stdout
    shutil.copy(root / "lib/sauce.so", by_build_id(tmp_path / "cache/sonde/files", root / "lib/sauce.so"))
    with_files = {"XDG_CACHE_HOME": str(tmp_path / "cache")}
    assert "secret_sauce" in sonde("report", original, **with_files).stdout
    offered = sonde("report", bare, "--json", "--sysroot", root, **with_files)
    assert offered.stdout == nameless and "secret_sauce" not in nameless
    assert "keeps the names that it was packed with" in offered.stderr


def test_a_refused_file_is_still_told_of_but_not_where_it_lay(sampled, tmp_path):
    original, root = sampled
    tool(
        "gcc", "-shared", "-Wl,--build-id=0x11223344", "sauce.c", "-o", root / "lib/sauce.so", arch="arm", cwd=tmp_path
    )
    packed, _ = pack(original, tmp_path / "out", "--sysroot", root)
    before, after = document("report", original, "--sysroot", root), document("report", packed)
    assert before["unknown"][0]["host_path"] == str(root / "lib/sauce.so")
    assert after == before | {"unknown": [before["unknown"][0] | {"host_path": None}]}
    assert "the packer's file has 11223344" in sonde("report", packed, "--all").stdout
    assert b"private-root" not in content(packed)


def test_what_needs_the_code_or_the_copies_says_so(sampled, tmp_path):
    original, root = sampled
    packed, _ = pack(original, tmp_path / "out", "--sysroot", root)

    for question in "annotate secret_sauce", "types":
        assert answer(packed, question, ["--sysroot", root]) == answer(original, question, ["--sysroot", root])
        assert b"a packed recording holds no instructions or types" in answer(packed, question)[2]
    assert "mul" in sonde("annotate", packed, "secret_sauce", "--sysroot", root).stdout
    copies = sonde("export", packed, "--to", "perf.data", "--stack-copies", "-o", tmp_path / "x", status=1)
    assert "is packed, and so holds no registers or stack copies" in copies.stderr
    for command in "report", "replay":
        assert "unwound when it was packed" in sonde(command, packed, "--unwind", "cfi", status=1).stderr
    assert "format    perf.data, packed" in sonde("info", packed).stdout


def test_a_path_that_comes_late_names_the_report_but_not_the_replay_before_it(sampled, tmp_path):
    _, root = sampled
    library = root / "lib/sauce.so"
    address = 0x10000 + next(at for at, label in instructions(library, "arm").items() if label == "secret_sauce")
    made = PerfData("ip tid time")
    made.map(7, 0x10000, b"/old/name.so", inode=5, code=True)
    made.add_sample(7, 7, ip=address)
    made.map(8, 0x10000, b"/lib/sauce.so", inode=5, code=True)
    original = made.write(tmp_path / "late.data")
    packed, _ = pack(original, tmp_path / "out", "--sysroot", root)
    assert replay(packed)[0]["symbol"] is None
    assert "secret_sauce" in sonde("report", packed, "--folded").stdout
    check_same_answers(original, ["--sysroot", root], packed, ["replay --json", "report --folded", "report --json"])
    assert document("report", packed)["unverified"][0]["host_path"] == "SYSROOT/lib/sauce.so"


def test_jit_code_keeps_the_names_of_its_own_process(tmp_path):
    made = PerfData("ip tid time")
    for pid in 7, 8:
        place(tmp_path / f"root/tmp/perf-{pid}.map").write_text(f"1000 100 script_of_{pid}\n2000 10 never_ran\n")
        made.map(pid, 0, code=True)
        made.add_sample(pid, pid, ip=0x1010)
    original, options = made.write(tmp_path / "perf.data"), ["--sysroot", tmp_path / "root"]
    packed, _ = pack(original, tmp_path / "out", *options)
    check_same_answers(original, options, packed, ["replay --json", "report --json"])
    assert [line["symbol"] for line in replay(packed)] == ["script_of_7", "script_of_8"]
    assert b"never_ran" not in content(packed) and str(tmp_path).encode() not in content(packed)


def test_the_enumerators_of_a_vmlinux_come_through(tmp_path):
    (tmp_path / "a.c").write_text("enum mode { FIRST = 200, SECOND } mode; void _stext(void) {}")
    flags = "-g", "-nostdlib", "-static", "-Wl,--build-id,-e,_stext"
    tool("gcc", *flags, "a.c", "-o", "vmlinux", arch="arm", cwd=tmp_path)
    made = Made()
    made.format("made:value", '"%s", __print_symbolic(REC->value, { FIRST, "first" }, { SECOND, "second" })')
    made.kernel_map(0, "kernel.kallsyms", 0xC0008000, 0x1000, build_id(tmp_path / "vmlinux"))
    made.event(MS, "value", struct.pack("<I", 201))
    original = made.save(tmp_path / "made.sonde")
    packed, _ = pack(original, tmp_path / "out", "--vmlinux", tmp_path / "vmlinux")
    assert [replay(each)[0]["text"] for each in (original, packed)] == ["0xc9", "second"]


def test_packing_again_changes_nothing(tmp_path):
    again, _ = pack(KEPT_PACKED, tmp_path / "once")
    twice, _ = pack(again, tmp_path / "twice")
    assert again.read_bytes() == twice.read_bytes()
    check_same_answers(KEPT_PACKED, [], again, ["report --json --lines", "replay --json", "sched --json"])


def modules_in_turn():
    made = Made()
    made.format("made:value", '"%ps", REC->value')
    made.kernel_map(0, "one", 0xBF000000, 0x1000)
    made.kernel_text(KALLSYMS, b"c0000000 T _stext\nbf000000 t in_one\t[one]\n")
    made.add(NOTICE, text(b"mind the gap"))
    made.trips(b"desk", [(10, 5 * MS, 30)])
    made.event(10 * MS, "value", struct.pack("<I", 0xBF000000))
    made.kernel_map(20 * MS, "one", 0xBF000000, 0)
    made.kernel_map(21 * MS, "two", 0xBF000000, 0x1000)
    made.kernel_text(KALLSYMS, b"bf000000 t in_two\t[two]\n")
    made.loss(EVENTS, 0, 24 * MS, 26 * MS, 9)
    made.event(30 * MS, "value", struct.pack("<I", 0xBF000000))
    return made


def test_modules_losses_notices_clocks_and_a_cut_come_through(tmp_path):
    original = modules_in_turn().save(tmp_path / "made.sonde")
    original.write_bytes(original.read_bytes()[:-5])
    packed, said = pack(original, tmp_path / "out")
    check_same_answers(original, [], packed)
    assert [line["text"] for line in replay(packed) if line["kind"] == "event"] == ["in_one [one]", "in_two [two]"]
    for warning in "mind the gap", "lost 9 events", "the recording is cut: it ends inside a frame":
        assert warning in said
    assert document("info", packed)["host_clock"] == document("info", original)["host_clock"] != None  # noqa: E711
    assert sonde("replay", packed, packed).stdout.replace("/out", "") == sonde("replay", original, original).stdout


def test_a_window_keeps_the_part_of_a_loss_and_no_later_module(tmp_path):
    original = modules_in_turn().save(tmp_path / "made.sonde")
    early, _ = pack(original, tmp_path / "early", "--to", 0.015)
    assert [line["text"] for line in replay(early)] == ["in_one [one]"] and b"in_two" not in content(early)
    late, _ = pack(original, tmp_path / "late", "--from", 0.025)
    loss, event = replay(late)
    assert (loss["fields"]["count"], loss["fields"]["since_ns"], event["text"]) == (None, 25 * MS - 500, "in_two [two]")
    middle, _ = pack(original, tmp_path / "middle", "--to", 0.025)
    assert [(line["kind"], line["time_ns"]) for line in replay(middle)] == [("event", 10 * MS), ("loss", 25 * MS + 499)]


def test_several_counters_and_memory_samples_come_through(tmp_path):
    made = PerfData(
        "id ip tid time cpu period address weight source", (CPU_CLOCK, PAGE_FAULTS, LOAD_LATENCY), order=">"
    )
    made.name(7, 7, b"app")
    made.map(7, 0x8000, flags=1)
    load_hitm = 2 | (2 | 0x40) << 5 | 0x10 << 19
    for n in range(30):
        made.add_sample(
            7, 7 + n % 2, cpu=n % 2, counter=n % 3, ip=n, period=n + 1, address=0x8000, weight=n, source=load_hitm
        )
    made.lost(3)
    original = made.write(tmp_path / "perf.data")
    packed, said = pack(original, tmp_path / "out")
    check_same_answers(original, [], packed)
    assert document("c2c", packed) == document("c2c", original) and document("c2c", packed)["lines"]
    assert "the data addresses of 30 samples" in said


def three_processes():
    """`launcher` starts `mine`, and `gone` has exited by 40 ms. A sample of each that lives comes every 10 ms."""
    made = PerfData("ip tid time cpu")
    for pid, name in (5, b"launcher"), (6, b"gone"):
        made.name(pid, pid, name)
        made.map(pid, 0x10000, b"/bin/" + name, inode=pid, code=True)
    made.fork(5, 7)
    made.name(7, 7, b"mine", by_exec=True)
    made.map(7, 0x10000, b"/lib/replaced", inode=8, code=True)
    made.map(7, 0x10000, b"/bin/mine", inode=7, code=True)
    made.name(7, 8, b"sibling")
    for ms in range(10, 100, 10):
        if ms == 40:
            made.task_record(4, 0, made.pack("iiiiQ", 6, 1, 6, 1, 35 * MS), 6, 35 * MS)
        for pid, tid in [(5, 5), (7, 7), (7, 8), (6, 6)][: 4 if ms < 40 else 3]:
            made.add_sample(pid, tid, time_ns=ms * MS + tid * 1000, ip=0x10000 + ms)
    made.task_record(3, 0, made.pack("ii", 7, 7) + b"renamed-later\0", 7, 200 * MS)
    return made


@pytest.mark.parametrize(
    "choice, absent",
    [
        ("--pid 7", "launcher gone"),
        ("--pid 8", "launcher gone replaced renamed-later"),
        ("--from 0.045 --to 0.075", "gone replaced renamed-later"),
        ("--pid 7 --from 0.045", "launcher gone replaced"),
    ],
)
def test_a_choice_gives_what_its_options_give_and_holds_nothing_else(choice, absent, tmp_path):
    original = three_processes().write(tmp_path / "perf.data")
    whole, _ = pack(original, tmp_path / "whole")
    for number, source in enumerate([original, whole]):
        packed, _ = pack(source, tmp_path / str(number), *choice.split())
        assert replay(packed) == replay(original, *choice.split()) != []
        assert document("report", packed) | {"warnings": []} == document("report", original, *choice.split())
        for word in absent.split():
            assert word.encode() in content(whole) and word.encode() not in content(packed)
    assert "the recording was cut down to " in sonde("report", packed).stderr
    assert "cut down  to " in sonde("info", packed).stdout


def test_a_second_choice_adds_to_the_first(tmp_path):
    first, _ = pack(three_processes().write(tmp_path / "perf.data"), tmp_path / "1", "--pid", 7, "--from", 0.045)
    second, _ = pack(first, tmp_path / "2", "--pid", 8, "--from", 0.01, "--to", 0.08)
    assert document("info", second)["packed"] == {"from_ns": 45 * MS - 500, "to_ns": 80 * MS + 499, "pids": [7, 8]}


@pytest.mark.parametrize("choice", ["--pid 7", "--from 0.0200001 --to 0.0500001", "--pid 7 --from 0.0350001"])
def test_a_wait_counts_as_far_as_it_lies_in_the_choice(choice, tmp_path):
    made = PerfData("ip tid time cpu", [CONTEXT_SWITCHES], flags=[SWITCH_RECORDS])
    for pid, left_ms, back_ms in (7, 10, 30), (7, 31, None), (9, 40, 90):
        made.add_sample(pid, pid, time_ns=left_ms * MS, ip=0x1000)
        if back_ms:
            made.switch_in(pid, back_ms * MS)
    original = made.write(tmp_path / "perf.data")
    packed, _ = pack(original, tmp_path / "out", *choice.split())
    (before,), (after,) = (document("report", *each)["counters"] for each in ([original, *choice.split()], [packed]))
    assert after["time_ns"] == before["time_ns"] > 20 * MS and after["rows"] == before["rows"]


@pytest.mark.parametrize("as_samples", [False, True])
def test_one_threads_schedule_names_no_other_and_claims_nothing_of_their_time(as_samples, tmp_path):
    made = TraceDat({7: b"app", 8: b"payroll", 9: b"backup"})
    made.add(0, 1, "power:cpu_frequency", 1000, 0)
    for ms in range(0, 50, 10):
        made.switch(ms, 0, 8).mark(ms + 1, 0, b"salary").wake(ms + 1, 0, 7).switch(ms + 2, 0, 9).switch(ms + 3, 0, 8)
        made.switch(ms + 4, 0, 7).mark(ms + 5, 0, b"hello").switch(ms + 6, 0, 0)
    original = made.write(tmp_path / "trace.dat")
    if as_samples:
        sonde("export", original, "--to", "perf.data", "-o", original := tmp_path / "perf.data")
    whole, said = pack(original, tmp_path / "whole")
    check_same_answers(original, [], whole, ["sched --json"] if as_samples else [])
    assert "the text of 10 markers" in said

    packed, said = pack(original, tmp_path / "out", "--pid", 7)
    assert "the text of 5 markers" in said
    for word in b"payroll", b"backup", b"salary":
        assert word in content(whole) and word not in content(packed)
    schedule = document("sched", packed)
    assert schedule["filtered"] and schedule["threads"] == document("sched", original, "--pid", 7)["threads"]
    assert rows(packed, "SELECT DISTINCT tid FROM slices") == [(7,)]
    assert {holder["kind"] for delay in schedule["worst"] for holder in delay["holders"]} == {"unseen"}
    assert {(cpu["load"], cpu["idle_ns"], len(cpu["frequencies"])) for cpu in schedule["cpus"]} == {(None, 0, 0)}
    assert "[not seen]" in sonde("export", packed, "--to", "perfetto", "-o", tmp_path / "trace").stderr


def schedule_of(*arguments):
    """Without what counts whole spans, since a cut hides where they began or ended."""
    schedule = document("sched", *arguments)
    times = "running_ns", "runnable_ns", "sleeping_ns", "blocked_ns", "partly_seen", "comm"
    threads = {thread["tid"]: [thread[key] for key in times] for thread in schedule["threads"]}
    cpus = [[cpu[key] for key in ("busy_ns", "idle_ns", "frequencies")] for cpu in schedule["cpus"]]
    return threads, cpus, schedule["filtered"]


def hog_and_victim():
    """On CPU 0, nothing happens from 5 ms until `hog` lets `victim` run at 90 ms."""
    made = TraceDat({7: b"hog", 8: b"victim", 9: b"sleeper", 10: b"ticker"})
    made.add(0, 0, "power:cpu_frequency", 1000, 0).switch(0, 0, 9).switch(2, 0, 7).wake(5, 0, 8)
    for ms in range(0, 100, 10):
        made.wake(ms, 1, 10).switch(ms + 1, 1, 10).switch(ms + 3, 1, 0)
    return made.switch(90, 0, 8).switch(91, 0, 0)


def test_a_window_keeps_what_was_under_way_at_its_edges(tmp_path):
    original = hog_and_victim().write(tmp_path / "trace.dat")
    window = "--from", "100.025000001", "--to", "100.075000001"
    packed, said = pack(original, tmp_path / "out", *window)
    threads, cpus, _ = schedule_of(packed)
    assert (threads[7][0], threads[8][1], threads[9][2]) == (50 * MS, 50 * MS, 50 * MS)
    assert (threads, cpus, False) == schedule_of(original, *window) and "sleeper" in said
    again, _ = pack(packed, tmp_path / "again")
    assert schedule_of(again) == schedule_of(packed)
    inner = "--from", "100.035000001", "--to", "100.065000001"
    assert schedule_of(pack(packed, tmp_path / "inner", *inner)[0]) == schedule_of(original, *inner)


@pytest.mark.parametrize(
    "choice", ["--pid 7 --to 100.080000001", "--pid 8", "--pid 9", "--pid 10 --from 100.025000001"]
)
def test_one_threads_times_reach_as_far_as_the_originals(choice, tmp_path):
    original = hog_and_victim().write(tmp_path / "trace.dat")
    packed, _ = pack(original, tmp_path / "out", *choice.split())
    assert schedule_of(packed)[0] == schedule_of(original, *choice.split())[0] != {}


def test_a_loss_before_a_window_leaves_its_start_unknown(tmp_path):
    made = TraceDat({7: b"hog", 9: b"sleeper", 10: b"ticker"}).switch(0, 0, 9).switch(2, 0, 7)
    made.lose(0, 5).add(4, 0, "block:block_plug", 0).switch(30, 1, 10).switch(40, 1, 0)
    packed, _ = pack(made.write(tmp_path / "trace.dat"), tmp_path / "out", "--from", 100.02)
    assert list(schedule_of(packed)[0]) == [10]


@pytest.mark.parametrize("name", [path.stem for path in sorted(KEPT.glob("*.sonde"))])
def test_a_window_of_a_real_recording_gives_the_originals_times(name, tmp_path):
    original = KEPT / f"{name}.sonde"
    first_ns, last_ns = (document("info", original)[key] for key in ("first_time_ns", "last_time_ns"))
    window = [
        f"--{end}={(first_ns + (last_ns - first_ns) * part) / 1e9:.9f}" for end, part in (("from", 0.3), ("to", 0.7))
    ]
    packed, _ = pack(original, tmp_path / "out", *window)

    def times_of(threads, *others):
        """A pack lacks the name that a thread took later, and may list one of which no time is known."""
        return {tid: row[:-1] for tid, row in threads.items() if any(row[:4])}, *others

    assert times_of(*schedule_of(packed)) == times_of(*schedule_of(original, *window))


@pytest.mark.parametrize(
    "options, status, expected",
    [
        ("--pid 99", 1, "no event or sample of process or thread 99 is in the recording"),
        ("--from 5", 1, "no event or sample lies between --from and --to; the recording runs from 0.010005"),
        ("--from 2 --to 1", 2, "--from is later than --to"),
        ("--sysroot absent", 1, "absent"),
    ],
)
def test_a_failure_leaves_what_was_there(options, status, expected, tmp_path):
    three_processes().write(tmp_path / "perf.data")
    (tmp_path / "out").write_text("precious")
    assert expected in sonde("pack", "perf.data", "-o", "out", *options.split(), status=status, cwd=tmp_path).stderr
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out", "perf.data"]
    assert (tmp_path / "out").read_text() == "precious"


def test_the_output_is_private_is_never_the_input_and_may_be_a_pipe(tmp_path):
    original = three_processes().write(tmp_path / "perf.data")
    (tmp_path / "link").symlink_to(original)
    assert "would overwrite the recording" in sonde("pack", original, "-o", tmp_path / "link", status=2).stderr
    packed, _ = pack(original, tmp_path / "out")
    assert stat.S_IMODE(packed.stat().st_mode) == 0o600
    piped = subprocess.run(
        [SONDE, "pack", "-", "-o", "-"], input=original.read_bytes(), capture_output=True, check=True
    )
    assert piped.stdout == packed.read_bytes()
    shown = subprocess.run([SONDE, "info", "-", "--json"], input=piped.stdout, capture_output=True, check=True)
    assert json.loads(shown.stdout) == document("info", packed)


def test_a_long_recording_takes_several_chunks_and_damage_ends_the_reading(tmp_path):
    made, noise = TraceDat({7: b"app"}), random.Random(1)
    for n in range(6000):
        made.event(10**9 + n * 1000, 0, 7, "ftrace:print", 0, noise.randbytes(400).hex().encode())
    original = made.write(tmp_path / "trace.dat")
    packed, _ = pack(original, tmp_path / "out")
    check_same_answers(original, [], packed, ["replay"])
    data, lines = packed.read_bytes(), sonde("replay", packed).stdout
    middle = [place for place, frame in placed_frames(data) if len(place) > 100_000][1]
    flipped = data[: middle.stop - 1] + bytes([data[middle.stop - 1] ^ 1]) + data[middle.stop :]
    for broken, reason in (data[: middle.stop - 1], "lacks its end"), (flipped, "is damaged"):
        packed.write_bytes(broken)
        read = sonde("replay", packed)
        assert f"the packed file {reason}" in read.stderr and not document("info", packed)["complete"]
        assert 0 < len(read.stdout) < len(lines) and lines.startswith(read.stdout)
    packed.write_bytes(data[:60])
    assert "a packed recording whose start is cut or damaged" in sonde("info", packed, status=1).stderr


def test_what_a_later_version_adds_is_passed_over_or_refused(tmp_path):
    entries = content(KEPT_PACKED)
    unknown_entry = b"\xe2\x03\x02hi"
    later = write_content(tmp_path / "later", entries + unknown_entry)
    assert replay(later) == replay(KEPT_PACKED)
    assert entries.count(b"\xba\x02\x03cfi") == 1
    write_content(later, entries.replace(b"\xba\x02\x03cfi", b"\xba\x02\x03sfr"))
    assert "packed by a later version, which says 'sfr' of a stack; upgrade" in sonde("report", later, status=1).stderr
