"""Stacks of `chain`, built and run in many ways, and sampled on any instruction."""

import re
import shutil
import subprocess
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import MACHINES, Guest
from runner import PROJECT, document, replay

MODES = ("plain", "thread", "context", "signal", "rtsignal", "clock", "syscall", "calls")


@dataclass(frozen=True)
class Build:
    triplet: str
    flags: str = ""
    modes: tuple[str, ...] = MODES
    own_libc: bool = False  # The compiler's, in the guest's memory.


ARM = "arm-linux-gnueabihf"
ARM64_BUILDS = {
    "a64": Build("aarch64-linux-gnu"),
    "pac": Build("aarch64-linux-gnu", "-mbranch-protection=standard", ("plain", "signal", "calls")),
    "a32": Build(ARM, own_libc=True),
}
BUILDS = {
    "armhf": {
        "thumb": Build(ARM, "-mthumb -fomit-frame-pointer"),
        "arm": Build(ARM, "-marm", ("plain", "signal", "calls")),
        "debug": Build(ARM, "-mthumb -g", ("plain", "calls")),
        "exidx": Build(ARM, "-mthumb -fomit-frame-pointer -funwind-tables", ("plain", "calls")),
    },
    # This loader tries hundreds of folders, which is slow over 9p.
    "s390x": {"s390x": Build("s390x-linux-gnu", own_libc=True)},
    "arm64": ARM64_BUILDS,
    "armhf-on-arm64": ARM64_BUILDS,
    "ppc32": {"ppc": Build("powerpc-linux-gnu")},
    "amd64": {"x64": Build("x86_64-linux-gnu"), "i386": Build("i686-linux-gnu", own_libc=True)},
}
# What each function of the `calls` mode calls in the program.
CALLS = {
    "c": {"in_thumb", "early_exit", "overaligned", "with_floats"},
    "in_thumb": {"in_arm"},
    "in_arm": {"tiny"},
    "early_exit": {"many_registers"},
    "overaligned": {"with_alloca"},
    "with_alloca": {"many_registers"},
    "many_registers": {"tiny"},
    "with_floats": {"tiny"},
    "tiny": set(),
}
START = r"[^;]+(;[^;]*libc[^;]*){1,2};main"  # _start, and libc's way to main.
CALLERS = defaultdict(
    lambda: START,
    thread=r"[^;]+;(start_thread|\[libc[^;]*\]|libc[^;]*\+0x\w+);in_thread",
    context=r"[^;]+;in_context",
    # The signal can come before ualarm has returned. The last frame is the trampoline.
    signal=START + r";wait_for_signal(;ualarm.*)?;[^;]+;on_signal",
)
CALLERS["rtsignal"] = CALLERS["signal"]

pytestmark = pytest.mark.guests(*MACHINES)


def compile_chain(name, build, folder):
    flags = ["-O2", "-fno-exceptions", "-fno-optimize-sibling-calls", "-Wl,--as-needed", *build.flags.split()]
    if build.own_libc:
        libraries = folder / "lib" / build.triplet
        libraries.mkdir(parents=True)
        (loader,) = Path("/usr", build.triplet, "lib").glob("ld*.so.?")
        for library in (loader, loader.with_name("libc.so.6")):
            shutil.copy(library, libraries)
        flags.append(f"-Wl,-rpath,/opt/lib/{build.triplet},--dynamic-linker,/opt/lib/{build.triplet}/{loader.name}")
    program = folder / "stacks" / name
    program.parent.mkdir(parents=True, exist_ok=True)
    source = PROJECT / "tests/guest/programs/chain.cpp"
    subprocess.run([f"{build.triplet}-g++", "-static-libgcc", *flags, source, "-o", program], check=True)
    for mode in (*build.modes, "exit"):  # A thread is named after the link that it was started by.
        program.with_name(f"{name}-{mode}").symlink_to(name)


@dataclass
class Recording:
    builds: dict[str, Build]
    arguments: list[object]

    def runs(self, mode):
        runs = [f"{name}-{mode}" for name, build in self.builds.items() if mode in build.modes]
        assert runs, mode
        return runs

    def stacks(self, run, *options):
        """In samples, which --folded does not give where the periods vary."""
        stacks = Counter()
        for row in self.counts(run, "--no-inline", *options)["stacks"]:
            stacks[";".join(row["frames"])] += row["samples"]
        assert stacks.total() >= 30, run
        return stacks

    def counts(self, run, *options):
        return document("report", *self.arguments, "--comm", run, *options)["counters"][0]


@pytest.fixture(scope="module")
def recording(guest_name, tmp_path_factory):
    work = tmp_path_factory.mktemp(f"stacks-{guest_name}")
    builds = BUILDS[guest_name]
    for name, build in builds.items():
        compile_chain(name, build, work / "opt")
    # Without -icount, QEMU takes interrupts only at the starts of its blocks.
    signing = " -cpu max,pauth-impdef=on,sve=off" if "pac" in builds else ""
    guest = Guest(guest_name, work, GUEST_CPUS="1", QEMU_ARGS="-icount shift=3" + signing)
    # The programs take turns, and the daemon is not starved. Each is stopped once it is in its loop.
    prepare = turns = ""
    for name, build in builds.items():
        for mode in build.modes:
            prepare += f"/opt/stacks/{name}-{mode} {mode} >/tmp/fifo & read -r _ </tmp/fifo; kill -STOP $!\n"
            prepare += f"echo $! {0.7 if mode == 'calls' else 0.15} >>/tmp/turns\n"
        if build.modes == MODES:
            turns += f"for _ in $(seq 25); do /opt/stacks/{name}-exit exit; done\n"
    turns += "while read -r pid time; do kill -CONT $pid; sleep $time; kill -STOP $pid; done </tmp/turns"
    if guest_name == "armhf":
        turns += "; floats & floats & sleep 1.5; killall floats"
    try:
        guest.serve()
        guest.run("mkfifo /tmp/fifo; exec 3<>/tmp/fifo\n" + prepare)
        with guest.recording(work / "stacks.sonde", "--sample", 999, "--stacks"):
            guest.run(turns)
    finally:
        guest.close()
    return Recording(builds, [work / "stacks.sonde", *guest.sysroots])


def strays(stacks, pattern):
    return {stack: count for stack, count in stacks.items() if not re.fullmatch(pattern, stack)}


@pytest.mark.parametrize("mode", MODES)
def test_every_stack_leads_through_the_chain_to_the_entry(recording, mode):
    for run in recording.runs(mode):
        # The first thread waits. pthread_join may end in a tail call, to a function that only a debug file names.
        waiting = f"|{START};(pthread_join|__pthread_clockjoin_ex|\\[?libc).*" if mode == "thread" else ""
        others = strays(recording.stacks(run), CALLERS[mode] + ";a;b;c(;.*)?" + waiting)
        # s390 copies no stack in the middle of a context switch.
        unknowable = r"\[cut: no_stack\];.*;finish_task_switch.*"
        assert not strays(others, unknowable), run
        counts = recording.counts(run)
        assert counts["cut"] == counts["samples"] - counts["reach_entry"] == sum(others.values()), run
        assert counts["cut"] <= counts["samples"] / 10, run


def test_prologues_epilogues_and_stubs_give_the_true_callers(recording):
    for run in recording.runs("calls"):
        edges = set()
        for stack in recording.stacks(run):
            frames = ("c" + stack.partition(";b;c")[2]).split(";")
            edges |= {(caller, callee) for caller, callee in zip(frames, frames[1:]) if callee in CALLS}
        true_edges = {(caller, callee) for caller, callees in CALLS.items() for callee in callees}
        assert edges <= true_edges, run
        assert {callee for _, callee in edges} == CALLS.keys() - {"c"}, run


def test_a_starting_process_is_unwound_to_the_loaders_entry(recording):
    for run in recording.runs("thread"):
        stacks = recording.stacks(run.replace("thread", "exit"))
        in_loader = Counter({stack: count for stack, count in stacks.items() if re.search(r"\[ld|_dl_", stack)})
        # The kernel copies nothing while the stack pointer is on a page that the new process has not yet touched.
        copied = Counter(strays(in_loader, r"\[cut: no_stack\].*"))
        assert copied.total() >= max(20, in_loader.total() / 2), run
        assert sum(strays(copied, r"(?!\[cut).*").values()) <= 0.05 * copied.total(), run


def test_the_kernels_frames_continue_the_users(recording):
    for run in recording.runs("syscall"):
        assert any(
            re.search(";c;getppid;.*(syscall|sys_getppid|task_pid)", stack) for stack in recording.stacks(run)
        ), run


@pytest.mark.guests("armhf")
def test_a_system_call_returns_to_a_symbols_first_byte_and_has_that_name(recording):
    callers = set()
    for record in replay(*recording.arguments):
        frames = record.get("stack") or []
        for callee, caller in zip(frames, frames[1:]):
            # The kernel's own unwinder now and then gives a word that is no address of its code, such as 0x3530.
            if callee["symbol"] == "sys_getppid" and caller.get("reason") != "outside_kernel":
                callers.add(caller["symbol"])
    assert callers == {"ret_fast_syscall"}


@pytest.mark.guests("armhf")
def test_samples_in_the_floating_point_trap_keep_every_caller(recording):
    trapped = [stack for stack in recording.stacks("floats") if re.search(";(__und_usr|call_fpe|do_vfp|vfp_)", stack)]
    functions = ("pushes", "pushes_and_goes_on", "pops")
    assert not strays(dict.fromkeys(trapped), f"{START};period;({'|'.join(functions)});.*")
    assert all(any(f";{function};" in stack for stack in trapped) for function in functions)


def test_stacks_pass_through_the_vdso(recording):
    for run in recording.runs("clock"):
        assert any(row["file"] == "[vdso]" for row in recording.counts(run)["rows"]), run


@pytest.mark.guests("armhf")
def test_exidx_alone_gives_the_chain_and_its_absence_a_marked_cut(recording):
    assert not strays(recording.stacks("exidx-plain", "--unwind", "exidx"), ".*;main;a;b;c(;.*)?")
    assert not strays(recording.stacks("thumb-plain", "--unwind", "exidx"), r"\[cut: no_rule\];c(;.*)?")


@pytest.mark.guests("armhf")
def test_exidx_between_calls_gives_a_cut_and_never_a_wrong_caller(recording):
    whole = recording.stacks("exidx-calls")
    partial = recording.stacks("exidx-calls", "--unwind", "exidx")
    assert any(stack.startswith("[cut: between_calls]") for stack in partial)
    assert any(stack.endswith(";main;a;b;c;overaligned;with_alloca;many_registers") for stack in partial)
    for stack in partial:
        known = re.sub(r"^\[cut: \w+\]", "", stack)
        assert any(true.endswith(known) for true in whole), stack


@pytest.mark.guests("armhf")
def test_each_build_is_unwound_by_the_best_method_that_it_has(recording):
    for run, method in {"debug-plain": "cfi", "exidx-plain": "exidx", "thumb-plain": "code"}.items():
        counts = recording.counts(run)
        assert counts["frames_by_method"][method] >= 3 * counts["samples"], run
