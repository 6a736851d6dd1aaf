from contextlib import AsyncExitStack

import pytest

from domains.chat import gateway, poster
from domains.roster.loading import read_attested_commit
from substrate.chat.pace import Pace
from substrate.db.log import appending
from tests.support import graduates
from tests.support.chat.running import chat_on
from tests.support.chat.synapse import Matrix, synapse
from tests.support.chat.telegram import Telegram


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    """The pace has a test of its own."""

    async def at_once(*_):
        pass

    monkeypatch.setattr(Pace, "wait", at_once)
    monkeypatch.setattr(gateway, "_LONGEST_REST_SECONDS", 0)
    monkeypatch.setattr(poster, "_LOOK_SECONDS", 0.05)
    monkeypatch.setattr(poster, "_RETRY_SECONDS", 0.05)


@pytest.fixture(scope="package")
def homeserver():
    with synapse() as url:
        yield url


@pytest.fixture
def platform(request):
    """Telegram, unless the test names another by indirect parameters."""
    if (kind := getattr(request, "param", Telegram)) is Matrix:
        yield Matrix(request.getfixturevalue("homeserver"))
    else:
        with kind() as running:
            yield running


@pytest.fixture
async def make_chat(platform, store, provider):
    async with AsyncExitStack() as stack:
        yield lambda **given: stack.enter_async_context(chat_on(platform, store, provider, **given))


@pytest.fixture
async def chat(make_chat):
    async with (await make_chat()).running() as running:
        yield running


@pytest.fixture
def offer(store):
    """Offers a commit for approval, as a new change or in place of that thought's last."""

    async def offering(commit, thought=None, words="", review=""):
        async with appending(store.admin) as log:
            thought = thought or await graduates.graduated(log, "change", words)
            base = await read_attested_commit(log.connection)
            await graduates.offered(log, thought, base, commit, review)
        return thought

    return offering
