"""The man pages: the prose of packaging/reference/PAGE.in, with lists from the tables in place of each @NAME@."""

import re
from pathlib import Path

from tables import NOTICE, Command, Option


def roff(text: str) -> str:
    """In a form that can be searched for, and pasted into a shell."""
    text = text.replace("\\", "\\e").replace("-", "\\-").replace("'", "\\(aq").replace("^", "\\(ha")
    return "\\&" + text if text.startswith(".") else text


def item(term: str, value: str, text: str) -> str:
    head = " ".join(f"\\f{font}{roff(words)}\\fR" for font, words in (("B", term), ("I", value)) if words)
    return f".TP\n{head}\n{roff(text)}\n"


def meaning(option: Option) -> str:
    return option.help + (". Can be repeated." if option.repeated else ".")


def options(command: Command) -> str:
    return "".join(item(", ".join(o.names), o.value, meaning(o)) for o in command.arguments + command.options)


def examples(command: Command) -> str:
    return ".EX\n" + "".join(roff(example) + "\n" for example in command.examples) + ".EE\n"


def subsection(command: Command) -> str:
    heading = f'.SS "{roff(command.usage)}"\n{roff(command.summary)}.\n'
    return f"{heading}{options(command)}.PP\nExample:\n.RS\n{examples(command)}.RE\n"


def config_options(program: Command) -> list[Option]:
    no_keys = ["config", "help", "version", *program.command_line_only]
    return [option for option in program.options if option.names[-1][2:] not in no_keys]


def man_page(name: str, program: Command) -> str:
    fields = {
        "SUMMARY": roff(program.summary[0].lower() + program.summary[1:]),
        "USAGE": roff(program.usage.removeprefix(program.name + " ")),
        "OPTIONS": options(program),
        "EXAMPLES": examples(program),
        "COMMANDS": "".join(subsection(command) for command in program.with_inner() if not command.commands),
        "KEYS": "".join(
            item(option.names[-1][2:] + " =", option.value or "true|false", meaning(option))
            for option in config_options(program)
        ),
    }
    template = Path(__file__).with_name(name + ".in").read_text()
    return f'.\\" {NOTICE}\n' + re.sub(r"@([A-Z]+)@", lambda field: fields[str(field[1])].rstrip("\n"), template)
