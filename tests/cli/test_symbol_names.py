"""Names, inlined frames and lines agree with binutils at every instruction."""

import re

import pytest
from made_samples import PREFIXES, Map, addr2line, instructions, place, remove_section_headers, replay_at
from made_samples import source_frames, tool
from perf_data import KERNEL
from runner import build_id, require, sonde

HEADER = """
extern volatile int sink;
static inline int inner(int x) {
  sink = x;
  return x * sink;
}
"""
SOURCE = """#include "include/inner.h"
volatile int sink;
extern int puts(const char*), rand(void);
static inline int middle(int x) {
  for (int i = 0; i < x; ++i) {
    int block = inner(i);
    sink += block;
  }
  return inner(x + 1);
}
int outer(int x) {
  if (x > rand()) puts("large");
  return middle(x) + middle(sink);
}
"""
CPP_SOURCE = """#include "include/inner.h"
namespace space {
template <class T> struct Box {
  T twice(T x) const { return x * sink + sink; }
};
int outer(int x) {
  struct Local {
    __attribute__((noinline)) static int run(int y) { return Box<int>{}.twice(y) + 1; }
  };
  return Local::run(x) + Box<short>{}.twice(3);
}
}
"""


def compile_to(folder, output, arch, *flags, source=SOURCE, name="a.c", compiler="gcc"):
    place(folder / "include/inner.h").write_text(HEADER)
    (folder / name).write_text(source)
    tool(compiler, "-O2", "-g", name, *flags, "-o", place(folder / output), arch=arch, cwd=folder)
    return folder / output


def library(folder, arch, *flags, **source):
    return compile_to(folder, "root/a.so", arch, "-shared", "-fPIC", "-Wl,--build-id", *flags, **source)


def frames_at(folder, program, offsets):
    return replay_at(folder, Map("/a.so", build_id(program)), offsets, "--sysroot", folder / "root")


def code_of(program, arch, function):
    """Without the padding after it."""
    start, size = re.search(rf"(?m)^(\w+) (\w+) \w {function}$", tool("nm", "-S", program, arch=arch)).groups()
    start = int(start, 16) & ~1 if arch == "arm" else int(start, 16)
    code = [address for address in instructions(program, arch) if start <= address < start + int(size, 16)]
    assert code, function
    return code


@pytest.mark.parametrize(
    "arch, flag",
    [*((arch, "-gdwarf-5") for arch in PREFIXES if arch != "i686"), ("arm", "-marm"), ("arm", "-gdwarf-4")],
)
def test_inlined_frames_and_lines(tmp_path, arch, flag):
    program = library(tmp_path, arch, flag)
    code = code_of(program, arch, "outer")
    ours = [source_frames(frame) for frame in frames_at(tmp_path, program, code).frames]
    assert ours == addr2line(program, arch, code)
    assert ["inner", "middle", "outer"] in [[name for name, _ in frames] for frames in ours]


@pytest.mark.parametrize("packing", ["zlib", "zlib-gnu", "zstd"])
def test_compressed_sections(tmp_path, packing):
    program = library(tmp_path, "arm")
    code = code_of(program, "arm", "outer")
    expected = addr2line(program, "arm", code)
    tool("objcopy", f"--compress-debug-sections={packing}", program, arch="arm")
    assert re.search(r"ZLIB|ZSTD|\.zdebug_info", tool("readelf", "-t", program))
    assert [source_frames(frame) for frame in frames_at(tmp_path, program, code).frames] == expected


def test_a_unit_that_the_table_of_ranges_leaves_out(tmp_path):
    """As in a program of which clang built a part."""
    unlisted = compile_to(tmp_path, "a.o", "arm", "-fPIC", "-c")
    tool("objcopy", "--remove-section=.debug_aranges", unlisted, arch="arm")
    program = library(tmp_path, "arm", unlisted, source="int listed(int x) { return x * x; }", name="b.c")
    assert tool("readelf", "--debug-dump=aranges", program, arch="arm").count("Offset into .debug_info") == 1
    code = code_of(program, "arm", "outer") + code_of(program, "arm", "listed")
    ours = [source_frames(frame) for frame in frames_at(tmp_path, program, code).frames]
    assert ours == addr2line(program, "arm", code)


def test_cpp_functions_within_functions(tmp_path):
    program = library(tmp_path, "arm", "-nostdlib", source=CPP_SOURCE, name="a.cpp", compiler="g++")
    code = code_of(program, "arm", r"_ZZN5space5outerEiEN5Local3runEi\S*")
    ours = [source_frames(frame) for frame in frames_at(tmp_path, program, code).frames]
    assert [
        ("space::Box<int>::twice(int) const", f"{tmp_path}/a.cpp:4"),
        ("space::outer(int)::Local::run(int)", f"{tmp_path}/a.cpp:8"),
    ] in ours


def test_code_that_the_linker_dropped_names_nothing(tmp_path):
    dropped = '__attribute__((visibility("hidden"))) void dropped(void) {\n' + "inner(1);\n" * 400 + "}\n"
    program = library(tmp_path, "arm", "-ffunction-sections", "-Wl,--gc-sections", source=SOURCE + dropped)
    assert "dropped" not in tool("nm", program, arch="arm")
    code = code_of(program, "arm", "outer")
    assert max(code) < 400 * 4
    frames = [each for frame in frames_at(tmp_path, program, code).frames for each in [*frame["inlined"], frame]]
    assert {frame["symbol"] for frame in frames} == {"inner", "middle", "outer"}
    assert 0 < max(frame["line"] or 0 for frame in frames) <= SOURCE.count("\n")


RUST_SOURCE = """#![no_std]
pub trait Work { fn run(&self, at: &mut u32); }
pub struct Mixer<T>(T);
impl<T: Copy + Into<u32>> Mixer<T> {
    #[inline(always)]
    fn mix(&self, at: &mut u32) { unsafe { core::ptr::write_volatile(at, self.0.into() * 7) } }
}
impl Work for Mixer<u8> {
    #[inline(never)]
    fn run(&self, at: &mut u32) { self.mix(at); self.mix(at) }
}
"""


@pytest.mark.parametrize("flags", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names(tmp_path, flags):
    (tmp_path / "chain.rs").write_text(RUST_SOURCE)
    tool("rustc", "-O", "-g", "--crate-type=lib", "--emit=obj", *flags, "chain.rs", cwd=tmp_path)
    program = place(tmp_path / "root/a.so")
    tool("gcc", "-shared", "-nostdlib", "-Wl,--build-id", "chain.o", "-o", program, cwd=tmp_path)
    (symbol,) = re.findall(r"(?m) T (\S+3run\S*)$", tool("nm", program))
    code = [int(at, 16) for at in re.findall(r"(?m)^ +(\w+):\t", tool("objdump", f"--disassemble={symbol}", program))]
    frames = frames_at(tmp_path, program, code).frames
    assert {frame["symbol"] for frame in frames} == {"<chain::Mixer<u8> as chain::Work>::run"}
    inlined = {each["symbol"] for frame in frames for each in frame["inlined"]}
    linked = re.findall(r"DW_AT_linkage_name.*: (\S+)", tool("readelf", "--debug-dump=info", program))
    assert inlined <= set(tool("c++filt", "--no-verbose", *linked).splitlines())
    assert any(re.fullmatch(r"<?chain::Mixer<(T|u8)>>?::mix", name) for name in inlined)


@pytest.mark.parametrize("sections", ["kept", "removed"])
@pytest.mark.parametrize(
    "arch, flag",
    [
        *((arch, "-O2") for arch in PREFIXES if arch != "powerpc"),
        ("arm", "-Wl,--long-plt"),
        ("arm", "-Wl,--hash-style=sysv"),
        ("s390x", "-Wl,--hash-style=sysv"),
        ("x86_64", "-Wl,-z,ibtplt"),
        ("aarch64", "-Wl,-z,pac-plt"),
    ],
)
def test_plt_stubs_and_dynamic_symbols(tmp_path, arch, flag, sections):
    program = library(tmp_path, arch, flag, "-nostdlib")
    labels = instructions(program, arch)
    expected = {at: label for at, label in labels.items() if re.fullmatch(r"\w+@plt", label)}
    if "pac-plt" in flag:  # Leave out the padding after the jump.
        expected = {at: label for at, label in expected.items() if expected.get(at + 4) == label}
    assert set(expected.values()) == {"puts@plt", "rand@plt"}
    expected |= dict.fromkeys(code_of(program, arch, "outer"), "outer")
    mapped = Map("/a.so", build_id(program))
    tool("strip", program, arch=arch)
    if sections == "removed":
        remove_section_headers(program)
    assert replay_at(tmp_path, mapped, list(expected), "--sysroot", tmp_path / "root").symbols == list(
        expected.values()
    )


def test_the_stub_of_an_own_ifunc(tmp_path):
    source = """static int plain(void) { return 1; }
        static void* choose(void) { return plain; }
        __attribute__((ifunc("choose"), visibility("hidden"))) int chosen(void);
        int outer(void) { return chosen() + 1; }"""
    program = library(tmp_path, "x86_64", source=source)
    stub = min(at for at, label in instructions(program, "x86_64").items() if re.fullmatch(r"\*ABS.*@plt", label))
    assert frames_at(tmp_path, program, [stub]).symbols == ["chosen@plt"]


@pytest.mark.parametrize("flags, base", [(["-fno-pie", "-no-pie", "-s"], 0x1000_0000), (["-fPIC", "-shared"], 0)])
def test_powerpc_stubs(tmp_path, flags, base):
    source = "extern int puts(const char*);\nint main(void) { return puts(0) + 1; }"
    flags = [*flags, "-nostartfiles", "-Wl,--build-id,-e,main"]
    program = compile_to(tmp_path, "root/a.so", "powerpc", *flags, source=source)
    calls = re.findall(r"bl +(\w+) <.*puts.*>", tool("objdump", "-d", program, arch="powerpc"))
    stub = int(calls[0], 16) - base
    assert frames_at(tmp_path, program, [stub, stub + 12]).symbols == ["puts@plt"] * 2


def test_powerpc64_function_descriptors(tmp_path):
    (tmp_path / "a.s").write_text(
        """.section .opd,"aw"; .globl outer; .type outer,@function; .align 3
        outer: .quad .L.outer, .TOC.@tocbase, 0
        .text; .L.outer: nop; blr; .size outer, .-.L.outer"""
    )
    program = place(tmp_path / "root/a.so")
    tool("as", "-a64", "a.s", "-o", "a.o", arch="powerpc", cwd=tmp_path)
    tool("ld", "-melf64ppc", "-shared", "--build-id", "a.o", "-o", program, arch="powerpc", cwd=tmp_path)
    assert frames_at(tmp_path, program, list(instructions(program, "powerpc"))[:2]).symbols == ["outer"] * 2


def test_start_has_a_name_though_it_has_no_size(tmp_path):
    program = compile_to(tmp_path, "root/a.so", "arm", "-pie", "-Wl,--build-id", source="int main() {}")
    code = [at for at, label in instructions(program, "arm").items() if label == "_start"]
    assert set(frames_at(tmp_path, program, code).symbols) == {"_start"}


TEXT, STEXT = 0xC020_0000, 0xC030_0000


def vmlinux(folder, arch, output="vmlinux", *flags):
    place(folder / "link.ld").write_text(
        f"SECTIONS {{ _text = {TEXT}; .text {STEXT} : {{ _stext = .; *(.text*) _etext = .; }} }}"
    )
    stubs = "int rand(void) { return sink; } int puts(const char* text) { return *text; }"
    flags = ["-nostdlib", "-static", "-fno-pie", "-Wl,--build-id,-e,outer,-T,link.ld,--no-warn-rwx-segments", *flags]
    return compile_to(folder, output, arch, *flags, source=SOURCE + stubs)


@pytest.mark.parametrize(
    "arch, start, moved", [("arm", STEXT, 0), ("arm", TEXT, 0), ("s390x", STEXT, 0x10_0000), ("s390x", TEXT, 0x10_0000)]
)
def test_vmlinux_names_a_kernel_wherever_it_was_loaded(tmp_path, arch, start, moved):
    kernel = vmlinux(tmp_path, arch, "root/boot/vmlinux")
    end = int(re.search(r"(\w+) \w _etext", tool("nm", kernel, arch=arch))[1], 16)
    code = code_of(kernel, arch, "outer")
    mapped = Map("[kernel.kallsyms]", build_id(kernel), start + moved, end - start, KERNEL)
    for option in [("--vmlinux", kernel), ("--sysroot", tmp_path / "root")]:
        frames = replay_at(tmp_path, mapped, [at - start for at in code], *option).frames
        assert [source_frames(frame) for frame in frames] == addr2line(kernel, arch, code)


def test_a_vmlinux_that_does_not_fit_is_refused(tmp_path):
    kernel = vmlinux(tmp_path, "s390x")
    other = replay_at(tmp_path, Map("[kernel.kallsyms]", "abcdef", STEXT, mode=KERNEL), [8], "--vmlinux", kernel)
    assert other.symbols == ["kernel_differs"]
    assert "abcdef" in other.warnings and build_id(kernel) in other.warnings
    report = sonde("report", tmp_path / "perf.data", "--vmlinux", kernel, "--all")
    for text in (report.stdout, report.stderr):
        assert "abcdef" in text and build_id(kernel) in text

    # The map could start at _text or at _stext.
    unplaced = Map("[kernel.kallsyms]", build_id(kernel), STEXT + 0x20_0000, mode=KERNEL)
    assert replay_at(tmp_path, unplaced, [8], "--vmlinux", kernel).symbols == ["kernel_offset_unknown"]

    result = sonde("replay", tmp_path / "perf.data", "--vmlinux", tmp_path / "a.c", status=1)
    assert "it is not ELF" in result.stderr


@pytest.mark.parametrize("arch", ["arm", "s390x", "x86_64"])
def test_a_module_is_found_by_name_and_relocated(tmp_path, arch):
    flags = ["-r", "-nostdlib", "-Wl,--build-id"]
    module = compile_to(tmp_path, "root/lib/modules/6.1/kernel/snd-a.ko", arch, *flags)
    code = code_of(module, arch, "outer")
    mapped = Map("[snd_a]", build_id(module), 0xBF00_0000 + (0x300 if arch == "s390x" else 0), mode=KERNEL)
    frames = replay_at(tmp_path, mapped, code, "--sysroot", tmp_path / "root").frames
    assert [source_frames(frame) for frame in frames] == addr2line(module, arch, code, "-j", ".text")
    mapped.build_id = "abcdef"
    assert replay_at(tmp_path, mapped, code[:1], "--sysroot", tmp_path / "root").symbols == ["kernel_differs"]


def test_a_kernel_and_a_module_are_found_under_any_name(tmp_path):
    kernel = vmlinux(tmp_path, "arm", "root/images/release.7")
    module = compile_to(tmp_path, "root/out/driver", "arm", "-r", "-nostdlib", "-Wl,--build-id")
    for file, name, start, base, options in [
        (kernel, "[kernel.kallsyms]", STEXT, STEXT, []),
        (module, "[snd_a]", 0xBF00_0000, 0, ["-j", ".text"]),
    ]:
        code, mapped = code_of(file, "arm", "outer"), Map(name, build_id(file), start, mode=KERNEL)
        frames = replay_at(tmp_path, mapped, [at - base for at in code], "--sysroot", tmp_path / "root").frames
        assert [source_frames(frame) for frame in frames] == addr2line(file, "arm", code, *options)


@pytest.mark.parametrize(
    "arch, flags",
    [
        ("arm", "-Wl,-Ttext-segment=0x500000"),
        ("arm", "-fuse-ld=gold"),
        ("x86_64", "-fuse-ld=lld"),
        ("x86_64", "-fuse-ld=lld -Wl,--image-base=0x7000000"),
        ("aarch64", "-Wl,--section-start=.text=0x345670"),
    ],
)
def test_a_debug_file_alone_names_code_wherever_it_was_linked(tmp_path, arch, flags):
    if "lld" in flags:
        require("ld.lld")
    program = compile_to(tmp_path, "a.so", arch, "-shared", "-fPIC", "-Wl,--build-id", *flags.split())
    tool("objcopy", "--only-keep-debug", program, place(tmp_path / "root/symbols"), arch=arch)
    code = code_of(program, arch, "outer")
    offset = int(re.search(r"<outer> \(File Offset: (\w+)\):", tool("objdump", "-dF", program, arch=arch))[1], 16)
    frames = frames_at(tmp_path, program, [at - code[0] + offset for at in code]).frames
    assert [source_frames(frame) for frame in frames] == addr2line(program, arch, code)


def test_text_and_options(tmp_path):
    """A sample that is only an address takes one line."""
    program = library(tmp_path, "arm")
    frames_at(tmp_path, program, code_of(program, "arm", "outer")[:1])
    text = sonde("replay", tmp_path / "perf.data", "--sysroot", tmp_path / "root").stdout
    assert re.fullmatch(r".* outer\+0x0 \(/a.so\)\n", text)
    result = sonde("replay", tmp_path / "perf.data", "--unwind", "cfi,guess", status=2)
    assert "'guess'" in result.stderr
