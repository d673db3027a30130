from collections.abc import Iterator

import pytest
from desk import Desk
from pages import PAGES


@pytest.fixture(scope="session")
def desk(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Desk]:
    """With `player` running on `board`, that guest's root in rootfs/, and the guide's first recording."""
    desk = Desk(tmp_path_factory.mktemp("desk"))
    try:
        desk.boot("board", "board2")
        desk.boards["board"].copy_root(desk.folder / "rootfs")
        desk.boards["board"].play()
        desk.first_output = desk.type(PAGES["docs/guide.md"].blocks[0].text)
        yield desk
    finally:
        desk.close()
