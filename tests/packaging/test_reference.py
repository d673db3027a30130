"""--version, --help and its examples, and the files that are made from the command tables. Nothing here traces."""

import re
import shlex
import subprocess

import pytest
from generate import generated_files
from tables import PRINTERS, PROJECT, load

COMMANDS = [command for program in PRINTERS for command in load(program).with_inner()]


def output(program, *arguments):
    result = subprocess.run([PROJECT / "build/native/bin" / program, *arguments], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def parse(line, folder=None):
    """With the program's own parser and tables, but with no command run."""
    words = shlex.split(line)
    words = words[: words.index("|")] if "|" in words else words
    return subprocess.run([PRINTERS[words[0]], *words[1:]], cwd=folder, capture_output=True, text=True)


@pytest.mark.parametrize("program", ["sonde", "sonded"])
def test_the_version_is_the_projects(program):
    (version,) = re.findall(r"project\(sonde VERSION (\S+)", (PROJECT / "CMakeLists.txt").read_text())
    assert output(program, "--version") == f"{program} {version}\n"


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_the_help_ends_in_examples_that_parse(command, tmp_path):
    (tmp_path / "perfmon").mkdir()  # --table wants its file to be there.
    (tmp_path / "ivytown_uncore.json").write_text("[]")
    examples = [
        line.strip() for line in output(*command.name.split(), "--help").partition("\nExample:\n")[2].split("\n")
    ]
    assert any(example.startswith(command.name + " ") for example in examples)
    for example in filter(None, examples):
        result = parse(example, tmp_path)
        assert (result.returncode, result.stderr) == (0, ""), example


@pytest.mark.parametrize("line", ["sonde info", "sonde info x --colour", "sonde maps x --pid y", "sonded --memory 1K"])
def test_a_wrong_example_would_not_parse(line):
    assert parse(line).returncode == 2


def test_the_generated_files_are_up_to_date():
    stale = [name for name, text in generated_files().items() if (PROJECT / name).read_text(encoding="utf-8") != text]
    assert not stale, "run scripts/reference"


@pytest.mark.parametrize("page, program", [("sonde.1", "sonde"), ("sonded.8", "sonded")])
def test_man_shows_every_option_of_the_help(page, program):
    text = man(page)
    for command in load(program).with_inner():
        options = re.findall(r"^  (?:-\w,)?(--[\w-]+)", output(*command.name.split(), "--help"), re.MULTILINE)
        assert options, command.name
        for option in options:
            assert re.search(rf"^ +(-\w, )?{option}\s", text, re.MULTILINE), f"{command.name} {option}"


def test_man_shows_every_key_of_the_shipped_config_file():
    keys = re.findall(r"^#?([a-z-]+) = ", (PROJECT / "systemd/sonded.conf").read_text(), re.MULTILINE)
    shown = re.findall(r"^ +([a-z-]+) = ", man("sonded.conf.5"), re.MULTILINE)
    assert keys and set(keys) <= set(shown)
    assert not {"config", "check", "help"} & set(shown)


def man(page):
    command = ["man", "--warnings=w", "-l", PROJECT / "packaging/man" / page]
    environment = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "MANWIDTH": "80"}
    result = subprocess.run(command, capture_output=True, text=True, env=environment)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout
