"""Builds real programs, lays out what a guest runs and what the host reads, and boots the guest."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from harness import Guest
from runner import PROJECT

HERE = Path(__file__).resolve().parent
PROGRAMS = ("busybox", "lua", "ninja", "sqlite", "zstd")
VARIANTS = ("O2-thumb", "Os-thumb", "O2-arm", "Os-arm")
OTHER_TOOLCHAINS = {"cmark": "O2-arm", "gofmt": "O2-arm", "lua_musl": "O2-thumb"}  # Each has one build.
MUSL = "opt/lib/musl/libc.so"
TRIPLETS = {"armhf": "arm-linux-gnueabihf", "amd64": "x86_64-linux-gnu"}
EVERY_INSTRUCTION = "-icount shift=2"  # Without it, QEMU takes interrupts only between its translated blocks.


def say(text: str) -> None:
    print(f"==> {text}", file=sys.stderr, flush=True)


def output(*command: object, env: dict[str, str] | None = None) -> str:
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, text=True, check=True, env=env).stdout


def script_library(commands: str, *arguments: object) -> str:
    """Runs shell commands that use scripts/lib.sh."""
    return output(
        "bash", "-euo", "pipefail", "-c", f'. "$0"; {commands}', PROJECT / "scripts/lib.sh", *arguments
    ).strip()


def debian_files(arch: str, name: str, *packages: str) -> Path:
    """The folder that holds these packages, fetched once."""
    fetch = """dest=$cache/bench/$1-$2
        [ -d "$dest" ] || { say "fetching $2 for $1"; unpack_foreign "$1" "$dest.part" "${@:3}"; mv "$dest"{.part,}; }
        echo "$dest" """
    return Path(script_library(fetch, arch, name, *packages))


def copy(source: Path, destination: Path) -> None:
    destination.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, destination)


def guest_root(arch: str) -> Path:
    return Path(output(PROJECT / "tests/guest/prepare", arch).strip()) / "root"


def install_programs(arch: str, packages: Path, opt: Path, *names: str) -> None:
    """Copies programs out of unpacked packages, with the libraries that they need and the guest's root lacks."""
    triplet = TRIPLETS[arch]
    present = guest_root(arch) / "lib" / triplet
    available = {file.name: file for lib in ("lib", "usr/lib") for file in (packages / lib / triplet).iterdir()}
    waiting = [packages / "usr/bin" / name for name in names]
    for program in waiting:
        copy(program, opt / "programs" / program.name)
    while waiting:
        for name in re.findall(r"NEEDED.*\[(.*)\]", output("readelf", "-d", waiting.pop())):
            if not (opt / "lib" / name).exists() and not (present / name).exists():
                copy(available[name], opt / "lib" / name)
                waiting.append(available[name])


def debug_file(sysroot: Path, elf: Path) -> Path:
    (build_id,) = re.findall(r"Build ID: (\w+)", output("readelf", "-n", elf))
    return sysroot / f"usr/lib/debug/.build-id/{build_id[:2]}/{build_id[2:]}.debug"


def build_manifest(libraries: int = 20, sources: int = 40, headers: int = 200) -> str:
    """A ninja file shaped like a C project's."""
    lines = [
        "rule cc\n  command = cc -MD -MF $out.d $flags -c $in -o $out\n  description = CC $out",
        "rule ar\n  command = ar rcs $out $in",
        *(f"build include/part{header}.h: phony" for header in range(headers)),
    ]
    for library in range(libraries):
        stems = [f"lib{library}/unit{source}" for source in range(sources)]
        for index, stem in enumerate(stems):
            included = " ".join(f"src/../include/part{(library + index * n) % headers}.h" for n in range(1, 12))
            lines.append(f"build src/{stem}.c: phony\nbuild out/{stem}.o: cc src/{stem}.c | {included}")
            lines.append(f"  flags = -O2 -Iinclude -Isrc/lib{library} -DUNIT={index}")
        lines.append(f"build out/lib{library}.a: ar " + " ".join(f"out/{stem}.o" for stem in stems))
    return "\n".join(lines) + "\n"


def install_loads(opt: Path) -> None:
    loads = shutil.copytree(HERE / "loads", opt / "loads")
    sources = sorted(Path(script_library("debian_source sqlite3")).glob("src/*.c"))
    (loads / "text").write_bytes(b"".join(file.read_bytes() for file in sources)[:800_000])
    manuals = sorted(Path(script_library("debian_source libzstd")).rglob("*.md"))
    (loads / "manual.md").write_bytes(b"".join(file.read_bytes() for file in manuals))
    for package in ("parser", "printer", "scanner"):  # Go is installed if gofmt was built.
        for file in Path("/usr/lib/go/src/go", package).glob("*.go"):
            copy(file, loads / "go" / package / file.name)
    (loads / "build.ninja").write_text(build_manifest())


@dataclass(frozen=True)
class Lab:
    """The work folder of one architecture. A program's name here is PROGRAM-VARIANT."""

    arch: str
    folder: Path

    @property
    def stripped(self) -> Path:
        """A sysroot with the files as the device has them."""
        return self.folder / "stripped"

    @property
    def debug(self) -> Path:
        """A sysroot with the same files, and their debug files by build ID."""
        return self.folder / "debug"

    def program(self, name: str) -> Path:
        return self.folder / "programs" / name

    def recording(self, name: str, suffix: str = "sonde") -> Path:
        return self.folder / "recordings" / f"{name}.{suffix}"

    def tool(self, name: str) -> str:
        return f"{TRIPLETS[self.arch]}-{name}"

    def sealed_environment(self) -> dict[str, str]:
        """Leaves a reader no cache, settings or debuginfod server: only the sysroot that it is given."""
        home = self.folder / "empty"
        shutil.rmtree(home, ignore_errors=True)
        home.mkdir()
        return {"PATH": os.environ["PATH"], "HOME": str(home)}

    def ship(self, built: Path, shipped: Path) -> None:
        shipped.parent.mkdir(parents=True, exist_ok=True)
        output(self.tool("strip"), "-R", ".comment", "-R", ".note", "-o", shipped, built)
        copy(built, debug_file(self.debug, shipped))

    def install(self, names: list[str]) -> None:
        root = guest_root(self.arch)
        libraries = Path("lib") / TRIPLETS[self.arch]
        for library in ("libc.so.6", "libm.so.6", "libgcc_s.so.1", next((root / libraries).glob("ld-linux*")).name):
            copy(root / libraries / library, self.stripped / libraries / library)
        libstdcxx = debian_files(self.arch, "libstdc++", "--alone", "libstdc++6") / "usr" / libraries / "libstdc++.so.6"
        copy(libstdcxx, self.stripped / "opt/lib" / libstdcxx.name)
        (self.stripped / "opt/programs").mkdir(exist_ok=True)
        for name in names:
            built = Path(output(HERE / "build-program", *name.split("-", 1)).strip())
            copy(built, self.program(name))
            self.ship(built, self.stripped / "opt/programs" / name)
            if (libc := built.with_name(f"{name}.libc")).exists():
                self.ship(libc, self.stripped / MUSL)
        shutil.copytree(self.stripped, self.debug, dirs_exist_ok=True)

        libc_debug = debian_files(self.arch, "libc6-dbg", "--alone", "libc6-dbg")
        for file in (self.stripped / libraries).iterdir():
            if file.name == "libgcc_s.so.1":  # Its debug file, like libstdc++'s, is not in Debian's main archive.
                continue
            if not debug_file(libc_debug, file).exists():
                sys.exit(f"libc6-dbg does not fit the guest's {file.name}; remove {root.parent} and {libc_debug}")
            copy(debug_file(libc_debug, file), debug_file(self.debug, file))

    @contextmanager
    def guest(self) -> Iterator[Guest]:
        share = self.folder / "guest"
        shutil.rmtree(share, ignore_errors=True)
        shutil.copytree(self.stripped / "opt", share / "opt")
        install_programs(self.arch, debian_files(self.arch, "perf", "linux-perf"), share / "opt", "perf")
        install_loads(share / "opt")
        self.recording("any").parent.mkdir(exist_ok=True)

        say(f"booting the {self.arch} guest")
        os.environ.update(GUEST_CPUS="1", QEMU_ARGS=EVERY_INSTRUCTION)
        guest = Guest(self.arch, share)
        guest.spares_fetching = True
        try:
            yield guest
        finally:
            guest.close()
            shutil.rmtree(share)


# Starts a guest's script: the libraries that its root lacks, and an empty folder to work in.
FRESH_START = "export LD_LIBRARY_PATH=/opt/lib; rm -rf /tmp/load; mkdir /tmp/load; cd /tmp/load"


def load_command(name: str) -> str:
    return f"sh -e /opt/loads/{name.split('-')[0]}.sh /opt/programs/{name} >/tmp/load/output"


def record_with_perf(guest: Guest, options: str, command: str, path: Path) -> None:
    guest.run(
        f"""{FRESH_START}
        /opt/programs/perf record -N -F 999 --call-graph dwarf,8192 {options} -o /tmp/perf.data -- {command}
        mv /tmp/perf.data /w/"""
    )
    shutil.move(guest.work / "perf.data", path)
