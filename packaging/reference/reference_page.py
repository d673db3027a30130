"""docs/commands.md."""

import re

from tables import NOTICE, Command, Option

OPENING = f"""<!-- {NOTICE} -->
# Commands

`--help` after any command prints all of its options, and `man sonde`, `man sonded` and `man sonded.conf` hold the
same. A default is in brackets at the end of its line. An option marked with … can be given more than once. A SIZE is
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


def link(command_name: str) -> str:
    return f"[`{command_name}`](#{command_name.replace(' ', '-')})"


def section(command: Command, explained_by: dict[tuple[str, str], str]) -> str:
    """An option that an earlier command has explained in the same words is only named."""
    rows = []
    shared: dict[str, list[str]] = {}
    for option in command.arguments + command.options:
        first = explained_by.setdefault(option_row(option), command.name)
        if first == command.name:
            rows.append(option_row(option))
        else:
            shared.setdefault(first, []).append(f"`{option.names[-1] if option.names else option.value}`")
    parts = [f"## {command.name}\n", f"{prose(command.summary)}.\n", f"Usage: `{command.usage}`\n"]
    parts.append("```sh\n" + "\n".join(command.examples) + "\n```\n")
    if rows:
        parts.append(table(("Argument", "Meaning"), rows))
    if shared:
        parts.append("".join(f"As for {link(first)}: {', '.join(names)}.\n" for first, names in shared.items()))
    return "\n".join(parts)


def reference_page(*programs: Command) -> str:
    commands = [command for program in programs for command in program.with_inner()]
    rows = [(link(command.name), prose(command.summary)) for command in commands if not command.commands]
    contents = table(("Command", "What it does"), rows)
    explained_by: dict[tuple[str, str], str] = {}
    return "\n".join([OPENING, contents, *(section(command, explained_by) for command in commands)])
