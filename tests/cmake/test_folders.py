"""The build refuses what breaks the order of the folders. Each case is a small tree with the project's CMake files."""

import re
import subprocess

import pytest
from runner import PROJECT

TOP = f"""cmake_minimum_required(VERSION 3.25)
project(scratch LANGUAGES CXX)
set(SONDE_LTO OFF)
add_library(Threads::Threads INTERFACE IMPORTED)
include("{PROJECT}/cmake/targets.cmake")
"""
LIBRARIES = {
    "common/base": "",
    "daemon/sources": "common_base",
    "host/model": "common_base",
    "host/pass": "host_model",
    "host/code/symbols": "host_model",
}


def cmake(*arguments):
    result = subprocess.run(["cmake", *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    return result.returncode, " ".join(result.stdout.split())


def configure(tree, libraries, *options):
    for folder in libraries:
        (tree / folder).mkdir(parents=True)
        (tree / folder / "part.hpp").write_text("#pragma once\n")
        (tree / folder / "part.cpp").write_text(f'#include "{folder}/part.hpp"\n#include <sys/types.h>\n')
    lines = [f"sonde_library({folder} {needs})\n" for folder, needs in libraries.items()]
    (tree / "CMakeLists.txt").write_text(TOP + "".join(lines))
    return cmake("-S", tree, "-B", tree / "build", "-DCMAKE_CXX_COMPILER_WORKS=ON", *options)


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_an_include_of_an_undeclared_folder_stops_the_build(tmp_path, generator):
    assert configure(tmp_path, LIBRARIES, "-G", generator)[0] == 0

    def build_with(file, line):
        (tmp_path / file).write_text(line + "\n")
        result = cmake("--build", tmp_path / "build", "--target", "host_pass")
        (tmp_path / file).write_text("")
        return result

    assert build_with("host/pass/part.cpp", '#include "common/base/part.hpp"')[0] == 0
    undeclared = (
        "host/pass does not depend on host/code/symbols; add host_code_symbols to the dependencies of host_pass"
    )
    for file, name, why in [
        ("host/pass/part.cpp", '"host/code/symbols/part.hpp"', undeclared),
        ("host/pass/part.hpp", "<host/code/symbols/part.hpp>", undeclared),
        ("host/pass/added.hpp", '"../code/symbols/part.hpp"', undeclared),
        ("host/model/part.hpp", '"host/pass/part.hpp"', "host/model does not depend on host/pass"),
        ("host/pass/part.cpp", '"daemon/sources/part.hpp"', "host/ never includes daemon/; move what it needs to"),
        ("daemon/sources/part.cpp", '"host/model/part.hpp"', "daemon/ never includes host/; move what it needs to"),
    ]:
        status, output = build_with(file, f"#include {name}")
        assert status != 0
        assert f"{file}: error: includes {name[1:-1]}, but {why}" in output
        assert output.count(": error: includes") == 1
    assert build_with("host/pass/part.cpp", '// #include "host/code/symbols/part.hpp"')[0] == 0


@pytest.mark.parametrize(
    "change, expected",
    [
        ({"host/model": "host_pass"}, "Folders depend on each other: host/model -> host/pass -> host/model; move"),
        ({"daemon/sources": "host_model"}, "daemon/sources depends on host_model, which is outside daemon/; move"),
        ({"common/base": "daemon_sources"}, "common/base depends on daemon_sources, which is outside common/; move"),
    ],
)
def test_a_dependency_the_wrong_way_is_refused(tmp_path, change, expected):
    status, output = configure(tmp_path, LIBRARIES | change)
    assert status != 0
    assert expected in output


def test_the_manual_lists_each_folder_below_those_it_depends_on():
    rows = re.findall(r"^\| (`(?:common|daemon|host)/.*?) \|", (PROJECT / "docs/architecture.md").read_text(), re.M)
    row_of = {name.replace("/", "_"): n for n, row in enumerate(rows) for name in re.findall("`(.*?)`", row)}
    text = "".join((PROJECT / side / "CMakeLists.txt").read_text() for side in ("common", "daemon", "host"))
    text = text.replace("sonde_source(", "sonde_library(daemon/sources/")
    declared = {
        folder.replace("/", "_"): needs.split() for folder, needs in re.findall(r"sonde_library\(([\w/]+)([^)]*)", text)
    }
    assert declared.keys() == row_of.keys() != set()
    assert [(a, b) for a, needs in declared.items() for b in needs if row_of.get(b, -1) >= row_of[a]] == []
