from contextlib import AsyncExitStack

import pytest

from tests.support.store import scripted_settings
from tests.support.task_driver import staff
from tests.support.workloads import repository, workshop

LINES = "".join(f"line {n}\n" for n in range(1, 21))


@pytest.fixture
def project(tmp_path):
    files = {"notes.txt": LINES, "sum.sh": "echo $(($1 - $2))\n", ".gitignore": "build/\n"}
    return repository(tmp_path / "project", files)


@pytest.fixture
async def open_shop(store, temporal, provider, bubblewrap):
    async with AsyncExitStack() as stack:

        async def make(**given):
            given = {"models": staff("implementer")} | given
            settings = scripted_settings(provider.url, **given)
            return await stack.enter_async_context(workshop(store, temporal, settings))

        yield make


@pytest.fixture
async def shop(open_shop):
    return await open_shop()
