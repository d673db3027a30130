"""docs/commands.md."""

import re

from tables import NOTICE, Command, Option

OPENING = f"""<!-- {NOTICE} -->
# Commands

`--help` after any command prints its part of this page, and `man sonde`, `man sonded` and `man sonded.conf` hold all
of it. A default is in brackets at the end of its line. An option marked with … can be given more than once. A SIZE is
bytes, or ends in `K`, `M` or `G`. The exit status is 0 on success, 1 on failure and 2 on wrong usage.
"""


def prose(text: str) -> str:
    """Options and quoted words become code, and nothing else becomes markup."""
    pieces = re.split(r"((?<!\w)'[^']+'(?!\w)|(?<!\S)--?[a-z][a-z-]*|\S*://[^\s,]*)", text)
    pieces[0::2] = [re.sub(r"([\\*_<\[`])", r"\\\1", piece) for piece in pieces[0::2]]
    pieces[1::2] = ["`" + piece.strip("'") + "`" for piece in pieces[1::2]]
    return "".join(pieces)


def table(headings: tuple[str, str], rows: list[tuple[str, str]]) -> str:
    lines = [headings, ("---", "---"), *rows]
    return "".join("| " + " | ".join(cell.replace("|", "\\|") for cell in line) + " |\n" for line in lines)


def option_row(option: Option) -> tuple[str, str]:
    return f"`{option.label}`" + (" …" if option.repeated else ""), prose(option.help)


def link_row(command: Command) -> tuple[str, str]:
    return f"[`{command.name}`](#{command.name.replace(' ', '-')})", prose(command.summary)


def section(command: Command) -> str:
    parts = [f"## {command.name}\n", f"{prose(command.summary)}.\n", f"Usage: `{command.usage}`\n"]
    parts.append("```sh\n" + "\n".join(command.examples) + "\n```\n")
    if options := command.arguments + command.options:
        parts.append(table(("Argument", "Meaning"), [option_row(option) for option in options]))
    return "\n".join(parts)


def reference_page(*programs: Command) -> str:
    commands = [command for program in programs for command in program.with_inner()]
    contents = table(("Command", "What it does"), [link_row(command) for command in commands if not command.commands])
    return "\n".join([OPENING, contents, *map(section, commands)])
