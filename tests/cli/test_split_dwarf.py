"""-gsplit-dwarf gives what the same code gives with its DWARF in one piece, wherever its files have gone."""

import shutil

import pytest
from annotated_program import OTHER, SOURCE, AnnotatedProgram
from made_samples import Map, addr2line, instructions, place, replay_at, source_frames, tool
from runner import build_id

# Each unit has lists of ranges of its own, so those of the second do not start at 0.
UNIT = """extern volatile int sink;
static inline int inner_N(int x) {
  sink = x;
  return x * sink;
}
static inline int middle_N(int x) {
  for (int i = 0; i < x; ++i) sink += inner_N(i);
  return inner_N(x + N);
}
struct pair_N { int first, second; };
int outer_N(struct pair_N* pair) {
  return middle_N(pair->first) + middle_N(sink);
}
"""
CLANG = ("clang", "--target=arm-linux-gnueabihf")


class Split:
    """A library of two units, whose .dwo files have one name."""

    def __init__(self, folder, arch="arm", *flags, compiler=None, unit=UNIT):
        self.folder, self.built = folder, folder / "built"
        self.library, self.whole = place(folder / "root/a.so"), folder / "whole.so"
        self.dwos = [self.built / f"{number}/a.dwo" for number in "12"]
        for output, split in (self.whole, []), (self.library, ["-gsplit-dwarf"]):
            for number in "12":
                place(self.built / f"{number}/a.c").write_text(unit.replace("N", number))
                words = ["-O2", "-g", "-fPIC", *split, *flags, "-c", f"{number}/a.c", "-o", f"{number}/a.o"]
                if compiler:
                    tool(*compiler, *words, cwd=self.built)
                else:
                    tool("gcc", *words, arch=arch, cwd=self.built)
            words = ["-shared", "-nostdlib", "-Wl,--build-id", "1/a.o", "2/a.o", "-o", output]
            tool("gcc", *words, arch=arch, cwd=self.built)
        labels = instructions(self.library, arch)
        assert labels == instructions(self.whole, arch)
        self.code = [at for at in labels if labels[at].startswith("outer_")]
        self.first = sum(labels[at] == "outer_1" for at in self.code)

    def frames(self, *sysroots):
        options = [word for root in (self.folder / "root", *sysroots) for word in ("--sysroot", root)]
        result = replay_at(self.folder, Map("/a.so", build_id(self.library)), self.code, *options)
        self.warnings = result.warnings
        return [source_frames(frame) for frame in result.frames]

    def check(self, *sysroots):
        ours, theirs = self.frames(*sysroots), addr2line(self.whole, None, self.code)
        assert self.warnings == ""
        # Padding has a line and no function, and clang gives some instructions no line.
        pairs = [pair for pair in zip(ours, theirs) if not any(at.endswith((":?", ":0")) for _, at in pair[1])]
        assert len(pairs) > 0.7 * len(self.code)
        assert [pair[0] for pair in pairs] == [pair[1] for pair in pairs]
        for number in "12":
            assert [f"{name}_{number}" for name in ("inner", "middle", "outer")] in [[*dict(each)] for each in ours]

    def move_away(self):
        moved = [place(self.folder / "root/any/where" / name) for name in ("a.dwo", "renamed")]
        for old, new in zip(self.dwos, moved):
            old.rename(new)
        return moved


@pytest.mark.parametrize(
    "arch, flags",
    [
        ("arm", "-gdwarf-4"),
        ("arm", "-gdwarf-5"),
        ("s390x", "-gdwarf-4 -ffunction-sections"),
        ("s390x", "-gdwarf-5 -fdebug-types-section"),
        ("x86_64", "-gdwarf-5 -gdwarf64"),
        ("arm", "-gdwarf-5 -gz"),
    ],
)
def test_dwo_files_where_they_were_built_and_anywhere_in_a_sysroot(tmp_path, arch, flags):
    split = Split(tmp_path, arch, *flags.split())
    split.check()
    split.move_away()
    split.check()


@pytest.mark.parametrize("flags", ["-gdwarf-5", "-gdwarf-4 -fsplit-dwarf-inlining"])
def test_clang(tmp_path, flags):
    split = Split(tmp_path, "arm", *flags.split(), compiler=CLANG)
    split.move_away()
    split.check()


@pytest.mark.parametrize(
    "arch, flags, packer, compiler",
    [
        ("arm", "-gdwarf-4", "dwp", None),
        ("s390x", "-gdwarf-4 -ffunction-sections", "dwp", None),
        ("arm", "-gdwarf-5", "llvm-dwp", CLANG),
    ],
)
def test_a_package_beside_the_program_or_anywhere(tmp_path, arch, flags, packer, compiler):
    split = Split(tmp_path, arch, *flags.split(), compiler=compiler)
    package = tmp_path / "root/a.so.dwp"
    tool(packer, "-o", package, *split.dwos, arch=arch if packer == "dwp" else None)
    shutil.rmtree(split.built)
    split.check()
    package.rename(place(tmp_path / "other/deep/release-7"))
    split.check(tmp_path / "other")


def test_a_unit_that_is_missing_or_wrong_costs_only_its_own_lines(tmp_path):
    split, other = Split(tmp_path), Split(tmp_path / "other", unit=UNIT + "int more_N(void) { return 1; }")
    expected, good = split.frames(), split.dwos[0].read_bytes()
    expected[: split.first] = [[("outer_1", "None:None")]] * split.first
    split.dwos[1].rename(tmp_path / "root/second")
    for content, why in [
        (other.dwos[0].read_bytes(), "it is of another build"),
        (good[:-100], "it is cut short"),
        (b"text", "it is not ELF"),
        (split.whole.read_bytes(), "it has no split DWARF"),
    ]:
        split.dwos[0].write_bytes(content)
        assert split.frames() == expected
        assert f"1 of its split units: {split.dwos[0]} was not used: {why}" in split.warnings
    split.dwos[0].unlink()
    assert split.frames() == expected
    assert "1/a.dwo was not found; give --sysroot" in split.warnings


def test_the_paths_in_a_fetched_file_do_not_lead_out_of_a_sysroot(tmp_path, cache):
    split = Split(tmp_path)
    identity = build_id(split.library)
    split.library = split.library.rename(place(cache / ".build-id" / identity[:2] / identity[2:]))
    assert {len(frames) for frames in split.frames()} == {1}
    split.move_away()
    split.check()


@pytest.mark.parametrize("version", ["-gdwarf-4", "-gdwarf-5"])
def test_types(tmp_path, version):
    def accesses(folder, *flags):
        program = AnnotatedProgram(folder, "arm", version, *flags, sources={"a.c": SOURCE, "b.c": OTHER})
        return program.sample(program.code("walk", "size_of", "twin")).json("types")["types"]

    whole = accesses(tmp_path / "whole")
    assert {"struct table", "int"} <= {each["name"] for each in whole}
    assert accesses(tmp_path / "split", "-gsplit-dwarf") == whole
