"""Every share is of the samples' periods, in every form."""

import json
import re

import memory_samples as m
import pytest
from profiles import Profile, ProfiledProgram
from runner import SONDE, document, run, sonde
from test_pprof import export, folded


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return ProfiledProgram(tmp_path_factory.mktemp("root"))


def lopsided(program, path, scale=1):
    """`lex` has 90% of the samples and 10% of the periods."""
    data = Profile(program, period=0).process(10, b"app")
    data.add(10, ["main", "parse", "lex"], 9, period=10 * scale).add(10, ["nowhere", "render"], period=810 * scale)
    return data.write(path), "--sysroot", program.root


def even(program, path, period):
    data = Profile(program, period).process(10, b"app")
    return data.add(10, ["main", "parse", "lex"], 3).add(10, ["nowhere", "render"]).write(path)


def test_tables_and_trees_go_by_periods(program, tmp_path):
    arguments = lopsided(program, tmp_path / "perf.data")
    text = sonde("report", *arguments).stdout
    assert re.search(r"90.00% +810 +app +app +render .*\n *10.00% +10.00% +90 +app +app +lex ", text)
    assert re.search(r"10.00% +90 +0.00% +app +parse ", sonde("report", *arguments, "--all").stdout)
    for view in "--callers", "--callees", "--lines":
        text = sonde("report", *arguments, view, "--min-percent", 50).stdout
        assert re.search(r"90.00% +810 .*render", text) and "lex" not in text


def test_a_weight_stands_beside_each_count_of_samples(program, tmp_path):
    report = document("report", *lopsided(program, tmp_path / "perf.data"), "--lines", "--callers", "--callees")
    (counter,) = report["counters"]
    assert (counter["samples"], counter["weight"]) == (10, 900)
    for table in "rows", "lines", "stacks":
        assert sorted((row["samples"], row["weight"]) for row in counter[table]) == [(1, 810), (9, 90)]
    for table in "totals", "callers", "callees":
        lex = next(row for row in counter[table] if row["name"] == "lex")
        assert [lex[key] for key in ("self", "self_weight", "total", "total_weight")] == [9, 90, 9, 90]
    assert [report["unknown"][0][key] for key in ("samples", "weight", "stacks", "stacks_weight")] == [0, 0, 1, 810]


def test_equal_periods_fold_as_counts_though_only_the_attr_has_them(program, tmp_path):
    arguments = even(program, tmp_path / "perf.data", 5000), "--sysroot", program.root
    assert sonde("report", *arguments, "--folded").stdout == "app;[unknown];render 1\napp;main;parse;lex 3\n"
    (counter,) = document("report", *arguments)["counters"]
    assert (counter["weight"], [row["weight"] for row in counter["rows"]]) == (20000, [15000, 5000])


def test_the_two_sides_of_a_comparison_have_one_unit(program, tmp_path):
    after = lopsided(program, tmp_path / "after")
    before, slower = even(program, tmp_path / "before", 100), even(program, tmp_path / "slower", 300)
    changes = document("report", *after, "--diff", before)["counters"][0]["changes"]
    assert [(row["self_before"], row["self_after"]) for row in changes if row["name"] == "lex"] == [(75, 10)]
    for path, counts in (after[0], "300 90"), (slower, "300 900"), (before, "3 3"):
        result = sonde("report", path, *after[1:], "--diff", before, "--folded")
        assert f";lex {counts}\n" in result.stdout and ("counts are events" in result.stderr) == (path != before)


@pytest.mark.parametrize("varied", [True, False])
def test_shares_hold_where_periods_add_up_to_more_than_64_bits(program, tmp_path, varied):
    path = tmp_path / "perf.data"
    if varied:
        data = Profile(program, period=0).process(10, b"app")
        data.add(10, ["lex"], 6, period=2**63).add(10, ["render"], 4, period=2**62).write(path)
    else:
        even(program, path, 2**63)
    assert re.search(r"75.00% .* lex .*\n *25.00% .* render ", sonde("report", path, "--sysroot", program.root).stdout)
    (counter,) = document("report", path, "--sysroot", program.root)["counters"]
    assert [row["weight"] / counter["weight"] for row in counter["rows"]] == [0.75, 0.25]
    assert counter["weight"] == 2 ** (66 if varied else 65)


def test_annotations_and_types_go_by_periods(program, tmp_path):
    arguments = lopsided(program, tmp_path / "perf.data")
    assert "lex in /app: 9 samples, 10.00% of all" in sonde("annotate", arguments[0], "lex", *arguments[1:]).stdout
    types = document("types", *arguments)
    assert [(each["symbol"], each["weight"]) for each in types["functions"]] == [("render", 810), ("lex", 90)]
    fates = "typed", "housekeeping", "unknown", "not_memory", "undecoded", "unexamined"
    assert sum(types[f"{fate}_weight"] for fate in fates) == types["weight"] == 900


def test_the_page_and_the_exports_go_by_periods(program, tmp_path):
    arguments = lopsided(program, tmp_path / "perf.data")
    expected = {"app;[unknown];render": 810, "app;main;parse;lex": 90}
    assert sonde("report", *arguments, "--folded").stdout == "".join(f"{key} {n}\n" for key, n in expected.items())
    page = sonde("report", *arguments, "--html", "-").stdout
    (counter,), _ = json.JSONDecoder().raw_decode(page, page.index('"counters":') + len('"counters":'))
    assert (counter["amount"], counter["with_unknown"]) == (900, {"samples": 1, "amount": 810})
    assert folded(export(tmp_path, *arguments), "-unit=ns") == expected
    assert "periods of cpu-clock vary" in sonde("export", *arguments, "--to", "perfetto", "-o", tmp_path / "out").stderr
    sonde("export", *arguments, "--to", "perf.data", "-o", tmp_path / "out")
    options = "--stdio --no-children -g none -s sym".split()
    text = run("perf", "report", "-i", tmp_path / "out", "--symfs", program.root, *options, home=tmp_path)
    assert re.search(r"90.00% +\[\.\] render\s+10.00% +\[\.\] lex", text)


def test_contended_lines_go_by_periods(tmp_path):
    heap = 0x1000_0000
    file = m.MemoryFile(fields="address source period")
    file.map(100, heap)
    for address, period in (heap, 10), (heap, 10), (heap + 64, 60):
        file.sample(address, m.LOCAL_HITM, 100, period=period)
    path = file.write(tmp_path / "perf.data")
    for options, expected in ([], [(1, 0.75), (2, 0.25)]), (["--sort", "hitm"], [(2, 0.25), (1, 0.75)]):
        lines = json.loads(run(SONDE, "c2c", path, "--json", *options, home=tmp_path))["lines"]
        assert [(line["hitm"], line["share"]) for line in lines] == expected
