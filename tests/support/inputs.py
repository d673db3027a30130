"""The kept recordings, and the outside files that a checkout may have beside it."""

import os
import subprocess
from pathlib import Path

import pytest
from runner import PROJECT

KEPT = PROJECT / "tests/recordings/v1"
SHARED = Path(os.environ.get("SONDE_SHARED", PROJECT.parent / "shared"))


def shared_file(name: str) -> Path:
    """Skips the test without it."""
    if not (SHARED / name).exists():
        pytest.skip(f"{SHARED / name} is absent")
    return SHARED / name


def unpacked(path: Path, folder: Path) -> Path:
    """The file itself or, if it is compressed, its content as a file in the folder."""
    if path.suffix != ".zst":
        return path
    subprocess.run(["zstd", "-qd", path, "-o", folder / path.stem], check=True)
    return folder / path.stem


def unpack_sysroot(arch: str, folder: Path) -> None:
    """The programs of fixtures/ARCH-stacks.perf.data."""
    subprocess.run(["tar", "-C", folder, "-xf", shared_file(f"fixtures/{arch}-stacks-sysroot.tar.zst")], check=True)


def prepared(name: str, folder: Path) -> list[object]:
    """The arguments that read a kept recording or a shared file, with none of this machine's programs."""
    root = folder / "root"
    root.mkdir()
    path = unpacked(shared_file(name), folder) if "/" in name else KEPT / f"{name}.sonde"
    if path.name.endswith("-stacks.perf.data"):
        unpack_sysroot(path.name.removesuffix("-stacks.perf.data"), root)
    return [path, "--sysroot", root]
