"""What holds for every test: a cache of its own, no sanitizer's report, and its place in a parallel run."""

import os
from collections.abc import Iterator
from pathlib import Path

import pytest

# A sanitizer's own exit status is 1, which many tests expect.
SANITIZER_OPTIONS = "exitcode=99:print_stacktrace=1"


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--guests", default="armhf,s390x", help="which of MACHINES in guest/harness.py to boot")
    parser.addoption("--long", action="store_true", help="also the tests that take many minutes")


def pytest_configure() -> None:
    os.environ.pop("DEBUGINFOD_URLS", None)
    # Guests and compiled objects stay in the user's cache, although the tests move that away.
    users_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    os.environ.setdefault("SONDE_CACHE", str(users_cache / "sonde"))
    os.environ.setdefault("CCACHE_DIR", str(users_cache / "ccache"))


def worker_group(item: pytest.Function) -> tuple[int, str]:
    """Tests that share a guest or a module's fixtures go to one worker. The longest groups have the lowest rank."""
    guest = item.callspec.params["guest_name"] if "guest_name" in item.fixturenames else ""
    if item.path.stem == "test_other_builds":  # Its tests share their builds, and some the armhf guest.
        return 0, "armhf"
    if "booted" in item.fixturenames:
        return 0, str(guest)
    if "desk" in item.fixturenames:
        return 1, "desk"
    return 2 if guest else 3, f"{item.path.stem}{guest}"


@pytest.hookimpl(hookwrapper=True)  # type: ignore[misc]
def pytest_collection_modifyitems(config: pytest.Config, items: list[pytest.Function]) -> Iterator[None]:
    items[:] = [item for item in items if config.getoption("long") or not item.get_closest_marker("long")]
    is_parallel = hasattr(config, "workerinput")
    if is_parallel:
        for item in items:
            item.add_marker(pytest.mark.xdist_group(worker_group(item)[1]))
    yield
    if is_parallel:  # The short groups come last, to even out the workers.
        items.sort(key=lambda item: worker_group(item)[0])


def isolate(folder: Path) -> Iterator[Path]:
    """Gives sonde's cache. Reports go to files, since a test may not look at a program's status, or may kill it."""
    with pytest.MonkeyPatch.context() as environment:
        environment.setenv("XDG_CACHE_HOME", str(folder))
        for sanitizer in "ASAN", "UBSAN", "TSAN":
            environment.setenv(f"{sanitizer}_OPTIONS", f"{SANITIZER_OPTIONS}:log_path='{folder}/report'")
        yield folder / "sonde/files"
    if reports := [path.read_text(errors="replace") for path in folder.glob("report.*")]:
        pytest.fail("\n".join(reports), pytrace=False)


@pytest.fixture(scope="session", autouse=True)
def run_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """For the fixtures that outlive a module."""
    yield from isolate(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def module_cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """For those that outlive a test."""
    yield from isolate(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def cache(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """Where fetched files are kept. Those that the user or another test has fetched must not name anything."""
    yield from isolate(tmp_path_factory.mktemp("cache"))
