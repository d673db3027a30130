"""Runs each test on every chosen guest, or on those that its `guests` mark names. A guest boots once."""

import sys
from collections.abc import Iterator
from pathlib import Path

import pytest
from harness import MACHINES, Guest


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if "guest_name" in metafunc.fixturenames:
        # pytest keeps a fixture only while its parameter is the very same object.
        names = [sys.intern(name) for name in metafunc.config.getoption("guests").split(",")]
        metafunc.parametrize("guest_name", names, indirect=True, scope="session")


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    def applies(item: pytest.Function) -> bool:
        if "guest_name" not in item.fixturenames:
            return True
        mark = item.get_closest_marker("guests")
        # The amd64 guest is there only for tests that name it.
        return item.callspec.params["guest_name"] in (mark.args if mark else MACHINES.keys() - {"amd64"})

    items[:] = filter(applies, items)


@pytest.fixture(scope="session")
def guest_name(request: pytest.FixtureRequest) -> str:
    return str(getattr(request, "param"))


@pytest.fixture(scope="session")
def booted(guest_name: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Guest]:
    guest = Guest(guest_name, tmp_path_factory.mktemp(guest_name))
    guest.spares_fetching = True
    yield guest
    guest.close()


@pytest.fixture
def bare_guest(booted: Guest) -> Iterator[Guest]:
    """With no daemon running."""
    yield booted
    booted.end("sonded", "workload", "strain")


@pytest.fixture
def guest(bare_guest: Guest) -> Guest:
    bare_guest.serve()
    return bare_guest


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "test.sonde"
