"""Stacks of stripped programs in C, Rust and Go, with glibc and musl, and those of the kernel's own threads."""

import re
import shutil
import subprocess
from collections import Counter, defaultdict

import pytest
from harness import Guest
from runner import PROJECT, replay

PROGRAMS = PROJECT / "tests/guest/programs"
TRIPLETS = {"armhf": "arm-linux-gnueabihf", "arm64": "aarch64-linux-gnu"}
C_BUILDS = ("musl", "smusl", "sglibc")  # An s is for static.
RUST_BUILDS = ("rust", "srust")
MODES = {
    **dict.fromkeys(C_BUILDS, ("plain", "thread", "signal", "calls")),
    **dict.fromkeys(RUST_BUILDS, ("plain", "thread")),
    "go": ("plain", "goroutine", "panic", "clock", "garbage"),
}
GO_CHAIN = "main.a;main.b;main.inlined;main.c"

pytestmark = pytest.mark.guests(*TRIPLETS)


def output(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def build(arch, work):
    """The guest gets stripped files. The host gets their symbols too, but for Go's, and no unwind table more."""
    tools, triplet = output(PROJECT / "tests/guest/prepare-toolchains", arch), TRIPLETS[arch]
    bare = ("-O2", "-fno-unwind-tables", "-fno-asynchronous-unwind-tables", PROGRAMS / "endless.c")
    rust = (f"{tools}/rustc", "-O", PROGRAMS / "chain.rs")
    commands = {
        "musl": (f"{tools}/musl-gcc", *bare),
        "smusl": (f"{tools}/musl-gcc", "-static", "-no-pie", *bare),
        "sglibc": (f"{triplet}-gcc", "-static", *bare),
        "rust": rust,
        "srust": (*rust, "-C", "target-feature=+crt-static"),
    }
    folder = work / "opt/stacks"
    for each in (folder, work / "opt/lib/musl"):
        each.mkdir(parents=True)
    shutil.copy(f"{tools}/libc.so", work / "opt/lib/musl")
    for name, command in commands.items():
        output(*command, "-o", folder / name)
        (build_id,) = re.findall(r"Build ID: (\w+)", output("readelf", "-n", folder / name))
        symbols = work / f".build-id/{build_id[:2]}/{build_id[2:]}.debug"
        symbols.parent.mkdir(parents=True, exist_ok=True)
        output(f"{triplet}-objcopy", "--only-keep-debug", "-R", ".debug_*", folder / name, symbols)
        output(f"{triplet}-strip", folder / name)
    output(f"{tools}/go", "build", "-ldflags=-s -w -B 0x5071", "-o", folder / "go", PROGRAMS / "chain.go")
    for name, modes in MODES.items():
        for mode in (*modes, "exit"):  # A thread is named after the link that it was started by.
            (folder / f"{name}-{mode}").symlink_to(name)


@pytest.fixture(scope="module")
def samples(guest_name, tmp_path_factory):
    """By the thread's name."""
    work = tmp_path_factory.mktemp(f"toolchains-{guest_name}")
    build(guest_name, work)
    # Without -icount, QEMU takes interrupts only at the starts of its blocks.
    guest = Guest(guest_name, work, GUEST_CPUS="1", QEMU_ARGS="-icount shift=3")
    prepare = "mkfifo /tmp/fifo; exec 3<>/tmp/fifo; export GOGC=10\n"
    for name, modes in MODES.items():
        for mode in modes:
            prepare += f"/opt/stacks/{name}-{mode} {mode} >/tmp/fifo & read -r _ </tmp/fifo; kill -STOP $!\n"
            prepare += f"echo $! {0.6 if mode in ('calls', 'garbage') else 0.12} >>/tmp/turns\n"
    turns = """for _ in $(seq 100); do /opt/stacks/musl-exit exit; done
        while read -r pid time; do kill -CONT $pid; sleep $time; kill -STOP $pid; done </tmp/turns
        for _ in 1 2 3; do insmod /lib/dummy.ko; rmmod dummy; done; sleep 0.3"""
    try:
        guest.serve()
        guest.run(prepare)
        with guest.recording(work / "stacks.sonde", "--sample", 999, "--stacks"):
            guest.run(turns)
    finally:
        guest.close()
    found = defaultdict(list)
    for record in replay(work / "stacks.sonde", *guest.sysroots):
        if record["kind"] == "sample":
            found[record["comm"]].append(record)
    return found


def stacks_of(samples, run):
    """The user's frames, outermost first."""
    stacks = Counter()
    for sample in samples[run]:
        names = [] if sample["reaches_entry"] else [f"[cut: {sample['cut']}]"]
        for frame in reversed(sample["stack"]):
            if frame["mode"] == "user":
                names += [frame["symbol"] or "?", *(each["symbol"] for each in reversed(frame["inlined"]))]
        stacks[";".join(names)] += 1
    assert stacks.total() >= 30, run
    # In the middle of ARM32's conditional epilogue, only the flags tell how large the frame is.
    known = strays(stacks, r"\[cut: between_calls\];[^;]+")
    assert known.total() >= 0.95 * stacks.total(), run
    return known


def strays(stacks, pattern):
    return Counter({stack: count for stack, count in stacks.items() if not re.fullmatch(pattern, stack)})


@pytest.mark.parametrize("name", C_BUILDS)
def test_code_that_has_no_tables_and_never_returns_leads_to_the_entry(samples, name):
    start = r"(_start;)?([^;\[]+;){1,2}main"  # On arm64, musl's _start jumps.
    chain = "a;b;c;(spin|(puts|fflush|_IO_).*)"  # It can be stopped before it has left the call that says "ready".
    assert not strays(stacks_of(samples, f"{name}-plain"), f"{start};{chain}")
    assert not strays(stacks_of(samples, f"{name}-signal"), f"{start}(;[^;]+){{1,3}};on_signal;{chain}")
    in_thread = rf"[^;\[]+;[^;]+;in_thread;{chain}"
    assert not strays(stacks_of(samples, f"{name}-thread"), f"{in_thread}|{start};(?!a;).*")
    calls = stacks_of(samples, f"{name}-calls")
    assert not strays(calls, f"{start};a;b;c(;.*)?")
    assert any(re.search(";c;.+;(compare|strcmp)", stack) for stack in calls)


def test_a_starting_process_is_unwound_to_the_entry_of_musls_loader(samples):
    # The kernel copies nothing while the stack pointer is on a page that the new process has not yet touched.
    copied = strays(stacks_of(samples, "musl-exit"), r"\[cut: no_stack\].*")
    in_loader = Counter({stack: count for stack, count in copied.items() if "__dls" in stack})
    assert in_loader.total() >= 10
    assert not strays(in_loader, r"(?!\[cut).*")


@pytest.mark.parametrize("name", RUST_BUILDS)
def test_rust_leads_to_the_entry(samples, name):
    assert not strays(stacks_of(samples, f"{name}-plain"), r"_start;.*;main;.*;a;b(;.*)?")
    stacks = stacks_of(samples, f"{name}-thread")
    assert not strays(stacks, r"(?!\[cut).*thread_start.*;a;b(;.*)?|_start;.*;main;(?!.*;a;).*")
    assert any(";a;b;c;" in stack for stack in stacks)


@pytest.mark.parametrize(
    "mode, callers",
    [
        ("plain", "runtime.main;main.main"),
        ("goroutine", "main.inGoroutine"),
        # The frame that faulted has none of its own, so only the link register that the handler saved leads on.
        (
            "panic",
            "runtime.main;main.main;main.faults;main.follows;runtime.sigpanic(;runtime[^;]+)+",
        ),
    ],
)
def test_a_stripped_go_program_has_its_names_and_inlined_functions(samples, mode, callers):
    stacks = stacks_of(samples, f"go-{mode}")
    own = Counter({stack: count for stack, count in stacks.items() if stack.endswith("main.c")})
    assert own.total() > stacks.total() / 2
    assert not strays(own, f"runtime.goexit;{callers};{GO_CHAIN}")


def test_a_stripped_go_program_has_its_lines(samples):
    source = (PROGRAMS / "chain.go").read_text().split("\n")
    frames = (frame for sample in samples["go-plain"] for frame in sample["stack"])
    calls = {(frame["source_file"], frame["line"]) for frame in frames if frame["symbol"] == "main.a"}
    assert calls == {(str(PROGRAMS / "chain.go"), 1 + source.index("func a() { b() }"))}


def test_each_of_gos_stacks_begins_where_the_runtime_changed_to_it(samples):
    stacks = sum((stacks_of(samples, f"go-{mode}") for mode in MODES["go"]), Counter())
    roots = "goexit|mstart|mcall|morestack(_noctxt)?|gogo|systemstack|sigtramp|nanotime1|walltime|vdsoCall"
    others = strays(stacks, rf"(runtime\.({roots})|gogo)(;.*)?")
    # What a signal interrupted is on another stack than the trampoline that returns to it.
    # And a copy stops at a page that is not yet in memory.
    assert not strays(others, r"\[cut: (stack_too_short|no_stack)\].*")
    assert others.total() <= stacks.total() / 50
    # The scheduler's stack holds stale frames, and none of them may pass for a caller.
    assert not any(re.search(r";runtime\.(mcall|morestack|mstart|goexit)(;|$)", stack) for stack in stacks)
    assert any(re.match(r"runtime\.systemstack;.*runtime\.gcDrain", stack) for stack in stacks)
    assert any(frame["file"] == "[vdso]" for sample in samples["go-clock"] for frame in sample["stack"])


def test_an_idle_cpu_and_the_kernels_threads_reach_their_entries(samples):
    idle = [sample for records in samples.values() for sample in records if sample["pid"] == 0]
    assert len(idle) >= 30
    whole = [sample for sample in idle if sample["reaches_entry"]]
    assert len(whole) >= 0.9 * len(idle)  # ARM32's kernel gives up in some prologues.
    for sample in whole:
        names = [frame["symbol"] for frame in sample["stack"]]
        assert names[-1] and "cpu_startup_entry" in names, names
    everyone = (sample for records in samples.values() for sample in records)
    threads = [sample for sample in everyone if any(frame["symbol"] == "kthread" for frame in sample["stack"])]
    assert threads and all(sample["reaches_entry"] for sample in threads)
