"""The programs' command tables, as the native build prints them."""

import json
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

PROJECT = Path(__file__).resolve().parents[2]
PRINTERS = {
    "sonde": PROJECT / "build/native/reference/host_tables",
    "sonded": PROJECT / "build/native/reference/daemon_tables",
}
NOTICE = "Made by scripts/reference from the programs' option tables. Edit those, not this file."


@dataclass(frozen=True)
class Option:
    names: list[str]  # The long one is last. A positional argument has none.
    value: str  # Empty for a flag.
    help: str
    required: bool
    repeated: bool

    @property
    def label(self) -> str:
        return f"{', '.join(self.names)} {self.value}".strip()

    @property
    def choices(self) -> list[str]:
        """From a value such as light|dense, or a help text that ends in a list of them."""
        if re.fullmatch(r"[a-z|]+", self.value):
            return self.value.split("|")
        text = self.help.replace(" (the default)", "")
        listed = re.search(r"(?:^One of |, of |: )([a-z.]+(?:(?:, ?| or | and )[a-z.]+)+)$", text)
        return re.split(r", ?| or | and ", listed[1]) if listed and self.value else []

    @property
    def kind(self) -> str:
        """What a shell offers for the value: choice, file, folder, host or nothing."""
        if self.choices:
            return "choice"
        if self.value in ("FILE", "OUT", "BEFORE", "JSON|DIR"):
            return "file"
        return {"DIR": "folder", "TARGET": "host", "HOST:PORT": "host"}.get(self.value, "nothing")


@dataclass(frozen=True)
class Command:
    name: str  # With the program's: "sonde pmu list".
    summary: str
    examples: list[str]
    arguments: list[Option]
    options: list[Option]
    runs_a_command: bool  # After "--".
    command_line_only: list[str]
    commands: list["Command"]

    @property
    def word(self) -> str:
        return self.name.split()[-1]

    @property
    def usage(self) -> str:
        if self.commands:
            return f"{self.name} COMMAND ..."
        words = [self.name]
        for argument in self.arguments:
            word = argument.value + ("..." if argument.repeated else "")
            words.append(word if argument.required else f"[{word}]")
        words += [f"{option.names[0]} {option.value}" for option in self.options if option.required]
        words += ["[OPTIONS]"] if any(not option.required for option in self.options) else []
        return " ".join(words + (["[-- COMMAND...]"] if self.runs_a_command else []))

    def with_inner(self) -> list["Command"]:
        """This command and all below it, in the order of the help."""
        return [self, *(inner for command in self.commands for inner in command.with_inner())]


def option_of(row: dict[str, Any]) -> Option:
    names = [name for name in row["names"].split(",") if name.startswith("-")]
    # Those that repeat are all marked in one way.
    text = row["help"].removesuffix(" (repeatable)")
    return Option(names, row["value"], text, row["required"], row["repeated"])


def load(program: str) -> Command:
    by_name: dict[str, Command] = {}
    for table in json.loads(subprocess.run([PRINTERS[program]], stdout=subprocess.PIPE, check=True).stdout):
        name = f"{program} {table['name']}" if by_name else program
        options = [option_of(row) for row in table["options"]]
        by_name[name] = Command(
            name,
            table["summary"],
            [line.strip() for line in table["example"].splitlines()],
            [option for option in options if not option.names],
            [option for option in options if option.names],
            table["runs_a_command"],
            table["command_line_only"],
            [],
        )
        if name != program:
            by_name[name.rpartition(" ")[0]].commands.append(by_name[name])
    return by_name[program]
