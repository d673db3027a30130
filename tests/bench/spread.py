"""Tells whether samples fall on every instruction, or only where QEMU starts a translated block."""

import re
from pathlib import Path

from lab import output

CONDITION = "(?:eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le)?"
# "ADDRESS: MNEMONIC OPERANDS" for each instruction that can leave a block, and the next line's address.
BRANCH = re.compile(
    rf"^ *\w+:\t(?:(?:b|bl|blx|bx|cbn?z|tb[bh]|svc){CONDITION}(?:\.[nw])?\t(?:r\d, )?(?P<target>[0-9a-f]+(?= <))?"
    r"|\S+\tpc,|(?:pop|ldm)\S*\t.*pc\}).*\n(?= *(?P<next>[0-9a-f]+):)?",
    re.MULTILINE,
)
FUNCTION = re.compile(r"^([0-9a-f]+) <.*>:$", re.MULTILINE)
AFTER_DATA = re.compile(r"\t\.(?:word|short|byte)\t.*\n(?= *([0-9a-f]+):)")  # As after a switch's table.


def block_starts(objdump: str, program: Path) -> frozenset[int]:
    """By objdump: functions, the targets of branches, and whatever follows a branch."""
    listing = output(objdump, "-d", "--no-show-raw-insn", program)
    starts = FUNCTION.findall(listing) + AFTER_DATA.findall(listing)
    for branch in BRANCH.finditer(listing):
        starts += filter(None, branch.group("target", "next"))
    return frozenset(int(start, 16) for start in starts)
