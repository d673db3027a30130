"""Completion for zsh: a function for each command, around a call of _arguments (zshcompsys(1))."""

import re
import shlex

from tables import NOTICE, Command, Option

ACTIONS = {
    "file": "_files",
    "folder": "_files -/",
    "host": '{compset -P "ssh://(*@|)"; _hosts}',
    "nothing": " ",
}


def escaped(text: str, special: str) -> str:
    return re.sub(f"([\\\\{re.escape(special)}])", r"\\\1", text)


def value_spec(option: Option, message: str) -> str:
    action = f"({' '.join(option.choices)})" if option.choices else ACTIONS[option.kind]
    return f":{escaped(message, ':')}:{action}"


def option_specs(option: Option) -> list[str]:
    start = "*" if option.repeated else f"({' '.join(option.names)})"
    end = f"[{escaped(option.help, '[]')}]" + (value_spec(option, option.value) if option.value else "")
    return [
        start + name + (("=" if name.startswith("--") else "+") if option.value else "") + end for name in option.names
    ]


def function_name(command: Command) -> str:
    return "_" + command.name.replace(" ", "_") + "_words"


def function(command: Command, help_option: Option) -> str:
    options = command.options + ([] if help_option in command.options else [help_option])
    specs = [spec for option in options for spec in option_specs(option)]
    specs += [("*" if a.repeated else "") + value_spec(a, a.help) for a in command.arguments]
    before, after = [], []
    if command.runs_a_command:
        # sonde's command runs on another machine, whose programs are not known here.
        rest = (
            "shift dashes words; (( CURRENT -= dashes )); _normal" if command.name == "sonded" else "_message command"
        )
        before = ["local dashes=$words[(i)--]", f"if (( dashes < CURRENT )); then {rest}; return; fi"]
    if command.commands:
        specs += [": :->command", "*:: :->inner"]
        before = ["local context state state_descr line failed", "local -A opt_args", "local -a commands=("]
        before += ["  " + shlex.quote(f"{inner.word}:{inner.summary}") for inner in command.commands] + [")"]
        after = [
            "case $state in",
            "  command) _describe command commands ;;",
            f"  inner) _call_function failed _{command.name.replace(' ', '_')}_${{line[1]}}_words && return failed ;;",
            "esac",
        ]
    call = " \\\n    ".join(["_arguments -S", *map(shlex.quote, specs)]) + (" && return" if after else "")
    return f"{function_name(command)}() {{\n" + "".join(f"  {line}\n" for line in [*before, call, *after]) + "}\n"


def zsh_completion(program: Command) -> str:
    (help_option,) = [option for option in program.options if "--help" in option.names]
    functions = [function(command, help_option) for command in program.with_inner()]
    return "\n".join([f"#compdef {program.name}\n# {NOTICE}\n", *functions, f'{function_name(program)} "$@"\n'])
