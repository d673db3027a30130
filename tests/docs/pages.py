"""The project's Markdown pages, as headings, prose and fenced blocks."""

import re
import shlex
import textwrap
from dataclasses import dataclass

from runner import PROJECT


FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.M | re.S)
HEADING = re.compile(r"^#+ (.*)", re.M)


@dataclass(frozen=True)
class Block:
    place: str
    heading: str
    language: str
    text: str

    @property
    def is_for_device(self) -> bool:
        return self.text.startswith("# On the device")

    def commands(self) -> list[list[str]]:
        """The words of each simple command, without redirections and leading assignments."""
        text = re.sub(r"(^|\s)#.*", "", self.text.replace("\\\n", ""), flags=re.M)
        while inner := re.search(r"\$\(([^()]*)\)", text):
            text = f"{inner[1]}\n{text[: inner.start()]}OUTPUT{text[inner.end() :]}"
        lexer = shlex.shlex(text, posix=True, punctuation_chars="();<>|&\n")
        lexer.whitespace, lexer.whitespace_split, lexer.commenters = " ", True, ""
        found: list[list[str]] = [[]]
        for word in lexer:
            if word in ("<", ">", ">>"):
                next(lexer)
            elif re.fullmatch(r"[();|&\n]+", word):
                found.append([])
            elif found[-1] or not re.match(r"\w+=", word):
                found[-1].append(word)
        return [words for words in found if words]


class Page:
    def __init__(self, name: str) -> None:
        self.name = name
        self.path = PROJECT / name
        text = self.path.read_text()
        self.prose = FENCED.sub("", text)
        assert "```" not in self.prose, f"{name} has a block that is not closed"
        self.blocks = []
        for block in FENCED.finditer(text):
            before = text[: block.start()]
            line = before.count("\n") + 1
            heading = HEADING.findall(FENCED.sub("", before))[-1]
            self.blocks.append(Block(f"{name}:{line}", heading, block[2], textwrap.dedent(block[3])))

    def anchors(self) -> set[str]:
        """As GitHub makes them: a repeated heading gets a number."""
        plain = [re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in HEADING.findall(self.prose)]
        return {f"{each}-{plain[:i].count(each)}" if each in plain[:i] else each for i, each in enumerate(plain)}

    def links(self) -> list[str]:
        return re.findall(r"\]\(([^)]+)\)", re.sub(r"`[^`]*`", "", self.prose))

    def code_spans(self) -> list[str]:
        return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", self.prose)]


PAGES = {
    name: Page(name)
    for pattern in ("*.md", "docs/*.md", "packaging/**/*.md")
    for name in sorted(str(path.relative_to(PROJECT)) for path in PROJECT.glob(pattern))
}
# test_guide.py runs every block of these, as written.
WALKED = ("README.md", "docs/guide.md")
