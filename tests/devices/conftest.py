from collections.abc import Iterator
from pathlib import Path

import pytest
from inputs import KEPT
from simulation import Bench, lengthen


@pytest.fixture
def bench(tmp_path: Path) -> Iterator[Bench]:
    with Bench(tmp_path) as running:
        yield running


@pytest.fixture
def path(tmp_path: Path) -> Path:
    (tmp_path / "files").mkdir()
    return tmp_path / "files/test.sonde"


@pytest.fixture(scope="session")
def long_recording(tmp_path_factory: pytest.TempPathFactory) -> Path:
    """About 2 MB, in a thousand frames."""
    return lengthen(KEPT / "armhf.sonde", tmp_path_factory.mktemp("long") / "long.sonde", 1000)
