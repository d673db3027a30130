"""A real compiler's program with samples at chosen instructions, for `annotate` and `types`."""

import json
import re
import subprocess
from pathlib import Path
from typing import Any

from made_samples import Map, instructions, place, tool, write_samples
from runner import build_id, sonde

SOURCE = """\
struct stats { int hits; char kind; long long total; };
struct table { int size; unsigned dirty : 1, level : 7; char name[60]; struct stats stats; int* last; };
static inline int hits_of(struct table* t) { return t->stats.hits ^ 5; }  // \x1b[31m
__attribute__((noipa)) int leaf(int n) { return n * 3; }
__attribute__((noipa)) int size_of(struct table* t) { return t->size; }
__attribute__((noipa)) int walk(struct table* t, int n) {
  int sum = 0;
  do sum += leaf(hits_of(t)); while (--n);
  return sum;
}
int shared;
int other(struct table*);
__attribute__((noipa)) static int twin(struct table* t) { return t->size + shared; }
int main(void) { return walk(0, 1) + size_of(0) + twin(0) + other(0); }
"""
OTHER = """\
struct stats { int hits; char kind; long long total; };
struct table { int size; unsigned dirty : 1, level : 7; char name[60]; struct stats stats; int* last; };
__attribute__((noipa)) static int twin(struct table* t) { return t->size - 1; }
int other(struct table* t) { return twin(t) + 1; }
"""


class AnnotatedProgram:
    """It is /app on the device. Its file offsets are its addresses."""

    def __init__(self, folder: Path, arch: str = "arm", *flags: str, sources: dict[str, str] | None = None) -> None:
        self.folder, self.arch, self.path = folder, arch, place(folder / "root/app")
        sources = sources or {"a.c": SOURCE, "b.c": OTHER}
        for name, text in sources.items():
            (folder / name).write_text(text)
        tool("gcc", "-O2", "-g", "-Wl,--build-id", *flags, *sources, "-o", self.path, arch=arch, cwd=folder)
        self.map = Map("/app", build_id(self.path))
        # objdump counts the padding after a function as its own.
        sized = re.findall(r"(?m)^(\w+) (\w+) [tT] ", tool("nm", "-S", self.path, arch=arch))
        bodies = [(int(start, 16) & ~(arch == "arm"), int(size, 16)) for start, size in sized]
        labels = instructions(self.path, arch, "-C").items()
        self.labels = {at: label for at, label in labels if any(0 <= at - start < size for start, size in bodies)}

    def code(self, *functions: str) -> list[int]:
        return [at for at, label in self.labels.items() if label in functions]

    def sample(self, addresses: list[int]) -> "AnnotatedProgram":
        write_samples(self.folder / "perf.data", self.map, addresses)
        return self

    def run(self, command: str, *options: object, status: int = 0) -> subprocess.CompletedProcess[str]:
        return sonde(command, self.folder / "perf.data", *options, "--sysroot", self.path.parent, status=status)

    def json(self, command: str, *options: object) -> Any:
        return json.loads(self.run(command, *options, "--json").stdout)

    def annotated(self, symbol: str, *options: object) -> dict[int, Any]:
        (function,) = self.json("annotate", symbol, *options)["functions"]
        return {int(each["address"], 16): each for each in function["instructions"]}
