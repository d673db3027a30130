"""`sonde annotate` and `sonde types` on real compilers' programs, with samples at chosen instructions."""

import json
import re
import shutil
from collections import Counter

import memory_samples as m
import pytest
from annotated_program import SOURCE, AnnotatedProgram
from made_samples import Map, addr2line, place, tool
from perf_data import KERNEL

PARTS = ("typed", "housekeeping", "unknown", "not_memory", "undecoded", "unexamined")


@pytest.fixture
def app(tmp_path):
    program = AnnotatedProgram(tmp_path)
    return program.sample(program.code("walk", "size_of"))


@pytest.mark.parametrize("arch", ["arm", "x86_64", "aarch64", "powerpc"])
def test_instructions_have_their_samples_lines_targets_and_members(tmp_path, arch):
    app = AnnotatedProgram(tmp_path, arch, "-fno-unroll-loops")
    listed = app.sample([]).annotated("walk")
    code = app.code("walk")
    assert list(listed) == code
    samples = Counter({at: 1 + index for index, at in enumerate(code)})
    listed = app.sample(list(samples.elements())).annotated("walk")
    assert {at: each["samples"] for at, each in listed.items()} == samples
    assert sum(each["share"] for each in listed.values()) == pytest.approx(1, abs=1e-4)
    lines = [[f"{frame['file']}:{frame['line']}" for frame in each["source"]] for each in listed.values()]
    assert lines == [[line for _, line in frames] for frames in addr2line(app.path, arch, code)]

    targets = [target for each in listed.values() for target in each["targets"]]
    assert [target["symbol"] for target in targets] == ["leaf", "walk"]
    assert [each["address"] for each in listed.values() if each["is_target"]] == [targets[1]["address"]]
    (load,) = [each for each in listed.values() if each["access"] and each["access"]["type"]]
    assert (load["access"]["type"], load["access"]["member"]) == ("struct table", "stats.hits")

    text = app.run("annotate", "walk").stdout
    assert re.search(rf"{load['samples']}  . +{load['address'][2:]}  .*; struct table.stats.hits \+72", text)
    assert "a.c:3 (hits_of, inlined at a.c:8)  static inline int hits_of(" in text
    assert " <leaf>\n" in text and re.search(rf"> +{targets[1]['address'][2:]}  ", text)
    assert "\x1b" not in text and "--skid" in text


def test_literals_are_data_and_what_is_undecoded_is_counted(tmp_path):
    app = AnnotatedProgram(tmp_path)
    listed = app.sample(app.code("twin")[:1]).annotated("twin")
    assert [each["mnemonic"] for each in listed.values() if each["kind"] == "data"] == [".word"]

    odd = AnnotatedProgram(tmp_path, "aarch64", sources={"a.c": 'int main(void) { __asm__(".inst 0xffffffff"); }'})
    odd.sample(odd.code("main")[:1])
    text = odd.run("annotate", "main").stdout
    assert "undecoded bytes ffffffff" in text and "Not decoded: 1 instruction," in text
    assert odd.json("types")["undecoded"] == 1


def test_source_text_is_shown_only_from_a_plain_file(app):
    def texts():
        return {each["source"][0]["text"] for each in app.annotated("size_of").values()}

    source = app.folder / "a.c"
    assert texts() == {SOURCE.splitlines()[4]}
    source.write_bytes(b"\xef\xbb\xbf" + SOURCE.replace("\n", "\r\n").encode())
    assert texts() == {SOURCE.splitlines()[4]}
    source.unlink()
    source.symlink_to("/dev/zero")
    assert texts() == {None}
    place(app.path.parent / source.relative_to("/")).write_text(SOURCE)
    assert texts() == {SOURCE.splitlines()[4]}


def test_a_name_may_mean_several_functions_or_one_without_samples(app):
    assert [each["samples"] for each in app.json("annotate", "twin")["functions"]] == [0, 0]
    assert "leaf in /app: no samples" in app.run("annotate", "leaf").stdout
    first, *_, last = app.code("twin")
    app.sample([first, last, last])
    assert [each["samples"] for each in app.json("annotate", "twin")["functions"]] == [2, 1]


def test_a_name_that_is_no_function_gets_advice(app):
    assert "did you mean walk" in app.run("annotate", "wakl", status=1).stderr
    assert "'hits_of' are where it was inlined: walk" in app.run("annotate", "hits_of", status=1).stderr
    assert "'sonde report' lists" in app.run("annotate", "nothing_like_it", status=1).stderr
    assert "is empty" in app.run("annotate", " ", status=2).stderr


def test_cpp_names_work_mangled_or_not(tmp_path):
    source = "namespace net { int get(int n) { return n + 1; } int get(char* p) { return *p; } } int main() {}"
    app = AnnotatedProgram(tmp_path, sources={"a.cpp": source})
    app.sample([app.code(name)[0] for name in ("net::get(int)", "net::get(int)", "net::get(char*)")])
    for symbol, expected in {
        "net::get": ["net::get(int)", "net::get(char*)"],
        "net::get(char*)": ["net::get(char*)"],
        "_ZN3net3getEi": ["net::get(int)"],
    }.items():
        assert [each["symbol"] for each in app.json("annotate", symbol)["functions"]] == expected
    assert "did you mean net::get" in app.run("annotate", "get", status=1).stderr


def test_another_isa_shows_its_sampled_lines(tmp_path):
    app = AnnotatedProgram(tmp_path, "s390x")
    app.sample(app.code("size_of")[:1] * 3)
    result = app.run("annotate", "size_of")
    assert re.search(r"a\.c:5 .*\n100\.00% +3 ", result.stdout) and "only PowerPC, ARM" in result.stderr
    assert [(each["reason"], each["samples"]) for each in app.json("types")["unexamined_files"]] == [("other_isa", 3)]


def test_types_merge_their_copies_and_add_up(app):
    code = app.code("walk", "size_of", "twin")
    types = app.sample([*code, 0x80_0000]).json("types")
    table, number = types["types"]
    assert (table["name"], table["size"], table["samples"]) == ("struct table", 96, 4)
    rows = [(each["name"], each["offset"], each["samples"], each["cache_line"]) for each in table["members"]]
    assert rows == [("size", 0, 3, 0), ("stats.hits", 72, 1, 1)]
    assert number["variables"] == [{"name": "shared", "storage": "global", "function": None, "samples": 1, "weight": 1}]
    assert types["housekeeping_by_kind"] == {"saved_register": 2, "literal": 1}
    assert (types["typed"], types["unknown"], types["unexamined"]) == (5, 0, 1)
    assert sum(types[part] for part in PARTS) == types["samples"] == len(code) + 1


def test_a_whole_layout_has_holes_bit_fields_and_borders(app):
    (table,) = app.json("types", "--type", "table")["types"]
    assert [(row["name"], row["offset"], row["size"], row["samples"]) for row in table["layout"]] == [
        ("size", 0, 4, 1),
        ("dirty", 4, 1, 0),
        ("level", 4, 1, 0),
        ("name[]", 5, 60, 0),
        ("", 65, 7, 0),
        ("stats.hits", 72, 4, 1),
        ("stats.kind", 76, 1, 0),
        ("", 77, 3, 0),
        ("stats.total", 80, 8, 0),
        ("last", 88, 4, 0),
        ("", 92, 4, 0),
    ]
    text = app.run("types", "--type", "struct table", "--line-size", 32).stdout
    assert re.search(r"name\[\].*reaches line 2\)\n +64 +---- cache line 2 ----\n +65 +7  \(hole\)", text)
    assert "7 bits from bit 1" in text and "Cache lines are 32 bytes. Borders assume" in text
    assert "64 bytes (assumed" in app.run("types").stdout
    assert "did you mean table?" in app.run("types", "--type", "tabel", status=1).stderr


def test_skid_moves_samples_only_in_straight_code(app):
    load, leave = app.code("size_of")[:2]
    listed = app.annotated("walk")
    (target,) = [at for at, each in listed.items() if each["is_target"]]
    (after_call,) = [at for before, at in zip(listed, list(listed)[1:]) if listed[before]["mnemonic"] == "bl"]
    app.sample([leave, leave, target, after_call, min(listed)])
    assert app.annotated("size_of", "--skid")[load]["samples"] == 2
    assert app.annotated("walk", "--skid") == app.annotated("walk")
    assert "size" not in [each["name"] for use in app.json("types")["types"] for each in use["members"]]
    types = app.json("types", "--skid")
    assert types["moved"] == 2 and types["types"][0]["members"][0]["name"] == "size"


def test_filters_choose_samples(app):
    assert app.json("types", "--pid", 7)["samples"] == len(app.code("walk", "size_of"))
    result = app.run("types", "--pid", 8, "--json")
    assert json.loads(result.stdout)["types"] == [] and "no sample is of a process or thread 8" in result.stderr
    assert "no samples of 'other'" in app.run("annotate", "walk", "--counter", "other").stderr


@pytest.mark.parametrize(
    "damage, status, cause, remedy",
    [
        ("missing", 1, "the file was not found", "give --sysroot DIR with a copy"),
        ("--strip-all", 1, "no symbol covers", "an unstripped copy or its debug file"),
        ("--strip-debug", 0, "has no debug information", "build it with -g"),
        ("--only-keep-debug", 0, "only a debug file was found", "with the file itself too"),
        ("rebuilt", 1, "the file found is another build", "with the build that ran"),
    ],
)
def test_a_file_that_will_not_do_is_named_with_the_remedy(app, damage, status, cause, remedy):
    if damage == "missing":
        app.path.unlink()
    elif damage == "rebuilt":
        AnnotatedProgram(app.folder, "arm", "-O1")
    else:
        tool("strip", damage, app.path, arch="arm")
    for result in (app.run("annotate", "walk", status=status), app.run("types"), app.run("types", "--json")):
        assert re.search(f"in /app: .*{cause}.*{remedy}", result.stderr), result.stderr
    types = app.json("types")
    assert types["types"] == [] and sum(types[part] for part in PARTS) == types["samples"] > 0


def test_the_kernel_is_read_from_vmlinux(tmp_path):
    start = 0xC000_8000
    (tmp_path / "link.ld").write_text(f"SECTIONS {{ .text {start} : {{ _text = .; _stext = .; *(.text*) }} }}")
    flags = ["-nostdlib", "-static", "-fno-pie", "-Wl,-e,main,-T,link.ld,--no-warn-rwx-segments"]
    kernel = AnnotatedProgram(tmp_path, "arm", *flags)
    kernel.map = Map("[kernel.kallsyms]", kernel.map.build_id, start, mode=KERNEL)
    kernel.sample([kernel.code("size_of")[0] - start])
    vmlinux = shutil.move(kernel.path, tmp_path / "vmlinux")
    assert "give --vmlinux FILE" in kernel.run("types").stderr
    assert "give --vmlinux FILE" in kernel.run("annotate", "size_of", status=1).stderr
    assert kernel.json("types", "--vmlinux", vmlinux)["types"][0]["members"][0]["name"] == "size"
    assert list(kernel.annotated("leaf", "--vmlinux", vmlinux)) == kernel.code("leaf") != []


def test_c2c_names_the_member(tmp_path):
    app = AnnotatedProgram(tmp_path, "x86_64")
    file = m.MemoryFile()
    file.map(100, m.CODE, b"/app", inode=5, code=True)
    for tid, address in enumerate(app.code("size_of")[:2], 100):
        file.sample(0x1000_0000, m.LOCAL_HITM, tid, ip=m.CODE + address)
    file.write(tmp_path / "perf.data")
    details = sorted(app.json("c2c")["lines"][0]["details"], key=lambda detail: detail["tid"])
    assert [(each["type"], each["member"]) for each in details] == [("struct table", "size"), (None, None)]
    assert "  struct table.size  " in app.run("c2c").stdout
