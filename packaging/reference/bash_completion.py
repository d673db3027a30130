"""Completion for bash: the code of completion.bash.in, with a program's tables as the arms of a `case`."""

from pathlib import Path

from tables import NOTICE, Command, Option


def offer(option: Option) -> str:
    return ",".join([option.kind, *option.choices]) if option.value else "flag"


def arm(command: Command) -> str:
    options = {name: offer(option) for option in command.options for name in option.names}
    options |= {"-h": "flag", "--help": "flag"}
    arguments = [offer(argument) for argument in command.arguments]
    if not (command.arguments and command.arguments[-1].repeated):
        arguments.append("nothing")
    lines = [
        f"commands='{' '.join(inner.word for inner in command.commands)}'",
        f"arguments=({' '.join(map(repr, arguments))}) runs_a_command={str(command.runs_a_command).lower()}",
        "options=(" + " ".join(f"[{name}]='{kind}'" for name, kind in options.items()) + ")",
    ]
    return f"    '{command.name}')\n" + "".join(f"      {line}\n" for line in [*lines, ";;"])


def bash_completion(program: Command) -> str:
    template = Path(__file__).with_name("completion.bash.in").read_text()
    arms = "".join(map(arm, program.with_inner()))
    return f"# shellcheck shell=bash\n# {NOTICE}\n\n" + template.replace("@PROGRAM@", program.name).replace(
        "@ARMS@\n", arms
    )
