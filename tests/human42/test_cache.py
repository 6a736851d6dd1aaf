import asyncio
import io

from rich.console import Console

from human42.stack.cache import fill_once
from human42.stack.progress import Progress


async def test_of_two_that_want_a_folder_one_fills_it_and_the_other_says_that_it_waits(tmp_path):
    fills, said = [], io.StringIO()

    async def fill():
        fills.append(None)
        await asyncio.sleep(0.2)

    progress = Progress(Console(file=said))
    await asyncio.gather(*(fill_once(tmp_path / "model", fill, progress) for _ in range(2)))
    assert (len(fills), said.getvalue().count("Waiting for another")) == (1, 1)
