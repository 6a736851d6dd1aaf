import asyncio
import sys
import threading

import psutil
import pytest

from contract.errors import InvalidRequest
from substrate.settings.sources import Source
from substrate.sources.items import SourceFailed
from substrate.sources.polling import poll_apart, poll_here
from tests.support.brokers import until
from tests.support.sources import Feed, texts


class Silent(Feed):
    def __init__(self):
        super().__init__()
        self.released = threading.Event()

    def answer(self, asked):
        self.taken.append(asked)
        self.released.wait()
        return 200, {}, ""


def pollers():
    children = psutil.Process().children()
    living = (each for each in children if each.status() != psutil.STATUS_ZOMBIE)
    return [each for each in living if "substrate.sources.polling" in each.cmdline()]


async def test_items_and_failures_come_back_from_the_other_process(tmp_path):
    with Feed("Plant a pärk") as feed:
        source = Source(**feed.source())
        assert texts((await poll_apart(source, tmp_path, None)).items) == ["Plant a pärk"]
        feed.status, feed.headers = 429, {"Retry-After": 77}
        with pytest.raises(SourceFailed, match="answered 429") as raised:
            await poll_apart(source, tmp_path, None)
    assert raised.value.wait_seconds == 77


async def test_a_poll_that_is_late_or_cancelled_leaves_no_process(tmp_path):
    with Silent() as feed:
        source = Source(**feed.source())
        with pytest.raises(SourceFailed, match="too much time"):
            await poll_apart(source, tmp_path, None, seconds=0.05)
        feed.taken.clear()
        polling = asyncio.create_task(poll_apart(source, tmp_path, None))
        await until(lambda: feed.taken)
        assert len(pollers()) == 1
        polling.cancel()
        await asyncio.wait([polling])
        assert pollers() == []
        feed.released.set()


def test_a_missing_library_comes_with_its_install_command(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "feedparser", None)
    with Feed() as feed, pytest.raises(InvalidRequest) as raised:
        poll_here(Source(**feed.source()), tmp_path, None)
    assert raised.value.remedy == (
        f"Run: {sys.executable} -m pip install 'human42[sources]' "
        "(with pipx: pipx runpip human42 install 'human42[sources]')"
    )
