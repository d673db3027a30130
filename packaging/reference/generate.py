"""Writes the command reference, the man pages and the shells' completion. scripts/reference runs it."""

from bash_completion import bash_completion
from man_pages import man_page
from reference_page import reference_page
from tables import PROJECT, load
from zsh_completion import zsh_completion


def generated_files() -> dict[str, str]:
    sonde, sonded = load("sonde"), load("sonded")
    files = {"docs/commands.md": reference_page(sonde, sonded)}
    for page, program in ("sonde.1", sonde), ("sonded.8", sonded), ("sonded.conf.5", sonded):
        files[f"packaging/man/{page}"] = man_page(page, program)
    for program in sonde, sonded:
        files[f"packaging/completion/{program.name}"] = bash_completion(program)
        files[f"packaging/completion/_{program.name}"] = zsh_completion(program)
    return files


if __name__ == "__main__":
    for name, text in generated_files().items():
        (PROJECT / name).parent.mkdir(exist_ok=True)
        (PROJECT / name).write_text(text, encoding="utf-8")
