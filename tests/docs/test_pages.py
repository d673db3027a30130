"""What all pages name is real: links, files, commands and options. test_guide.py runs the README and the guide."""

import re
import subprocess
from urllib.parse import urlsplit

import pytest
from pages import PAGES, PROJECT, WALKED
from tables import PRINTERS, load

OPTIONS = {
    command.name: {name for option in command.options for name in option.names} | {"--help"}
    for program in PRINTERS
    for command in load(program).with_inner()
}
BLOCKS = [block for name, page in PAGES.items() if name not in WALKED for block in page.blocks]
# A command with one of these words needs a device, or a file that only its reader has. It is parsed, and not run.
ONLY_PARSED = {"sonded", "record", "listen", "stat", "list", "snapshot", "pull", "--target"}
ONLY_PARSED |= {"--table", "--vmlinux", "memory.sonde"}
ALSO_RUN = ("mkdir ", "trace-cmd report", "perf report", "go tool pprof")
# These install things, change a machine or take minutes. Only their syntax is checked.
NOT_RUN = {"apt", "cmake", "grep", "install", "scp", "ssh", "sudo", "systemctl", "systemd-sysusers", "umask"}
SOURCE_PATH = re.compile(r"(cmake|common|daemon|docs|host|packaging|scripts|systemd|tests|toolchains)/[\w./-]*")


def blocks(*languages):
    chosen = [block for block in BLOCKS if block.language in languages]
    return pytest.mark.parametrize("block", chosen, ids=[block.place for block in chosen])


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    for link in PAGES[name].links():
        url = urlsplit(link)
        if url.scheme:
            continue
        path = (PAGES[name].path.parent / url.path).resolve() if url.path else PAGES[name].path
        assert path.exists(), link
        assert not url.fragment or url.fragment in PAGES[str(path.relative_to(PROJECT))].anchors(), link


def test_the_readme_lists_every_page_and_picture():
    files = {f"docs/{path.name}" for path in PROJECT.glob("docs/*")}
    assert files - {*PAGES["README.md"].links()} == set()


@pytest.mark.parametrize("name", PAGES)
def test_files_and_options_in_prose_exist(name):
    for span in PAGES[name].code_spans():
        words = span.split()
        if SOURCE_PATH.fullmatch(words[0]) and "NAME" not in words[0]:
            assert (PROJECT / words[0]).exists(), span
        commands = [each for each in OPTIONS if f"{span} ".startswith(f"{each} ")]
        if commands:
            named = re.findall(r"(?<![\w-])--?[a-z][\w-]*", span.split(" -- ")[0])
            assert set(named) <= OPTIONS[max(commands, key=len)], span


def test_every_block_is_of_a_kind_that_is_checked():
    # tests/cli/test_query.py runs the SQL.
    assert {block.place.split(":")[0] for block in BLOCKS if block.language == "sql"} == {"docs/query.md"}
    assert {block.language for block in BLOCKS} <= {"sh", "ini", "sql", "text", ""}
    for block in BLOCKS:
        if block.language in ("text", ""):
            assert not re.search(r"^(\$ |sonded? |scripts/)", block.text, re.M), f"{block.place} has commands"


@blocks("ini")
def test_a_config_file_is_accepted(block, tmp_path):
    (tmp_path / "sonded.conf").write_text(block.text)
    subprocess.run([PRINTERS["sonded"], "--config", tmp_path / "sonded.conf"], check=True)


@blocks("sh")
def test_commands_are_run_or_parsed(block, desk, tmp_path):
    kept = PROJECT / "tests/recordings/v1/armhf.sonde"
    fresh, root = desk.folder / "board.sonde", desk.folder / "rootfs"
    files = {"board.sonde": fresh, "new.sonde": fresh, "board2.sonde": kept, "old.sonde": kept}
    for name, target in {**files, "rootfs": root, "new": root, "old": root}.items():
        (tmp_path / name).symlink_to(target)
    # The parser wants a --table to be there.
    (tmp_path / "perfmon").mkdir()
    (tmp_path / "ivytown_uncore.json").write_text("[]")

    subprocess.run(["bash", "-n"], input=block.text, text=True, check=True)
    assert block.commands()
    for words in block.commands():
        program = words[0]
        # The reference's examples name the functions and times of no recording that we have.
        if program in PRINTERS and (ONLY_PARSED & set(words) or block.place.startswith("docs/commands.md")):
            desk.execute([str(PRINTERS[program]), *words[1:]], tmp_path)
        elif program == "sonde" or " ".join(words).startswith(ALSO_RUN):
            assert desk.execute(words, tmp_path) or program == "mkdir", words
        elif SOURCE_PATH.fullmatch(program):
            assert (PROJECT / program).is_file(), words
        else:
            assert program in NOT_RUN, f"tell this test what to do with {words}"
