"""A gateway in the test's own process, on the test's database."""

import asyncio
from contextlib import asynccontextmanager
from dataclasses import dataclass

from contract.steps import DecisionRef
from domains.chat.gateway import Gateway
from domains.decisions.queries import open_decisions
from domains.decisions.steps import DecisionSteps
from domains.decisions.tools import RecordedTools
from domains.operations.notifications import Notifier
from tests.support.stepped_world import see_through, stepped_world
from tests.support.store import scripted_settings
from workers.loops import Loop, looping

_ALL_POSTED = """
    SELECT count(*) FROM chat_outbox WHERE state = 'waiting' AND view IN ('words', 'asked')
    HAVING count(*) = 0
"""


@dataclass
class Chat:
    platform: object
    settings: object
    stepped: object

    @asynccontextmanager
    async def running(self, *, until="listening"):
        store = self.stepped.store
        await store.sql("DELETE FROM chat_connections")
        (account,) = self.settings.chat.accounts
        gateway = Gateway(store.broker, account, self.settings, store.folders)
        async with looping(Loop(gateway.serve_chat, 0.05)):
            await self.rows("SELECT 1 FROM chat_connections WHERE state = :state", state=until)
            yield self
            # Or else the next run would post again what this one had yet to record.
            await self.rows(_ALL_POSTED)

    async def rows(self, query, **values):
        """Waits until it has some."""
        async with asyncio.timeout(30):
            while not (found := await self.stepped.store.sql(query, **values)):
                await asyncio.sleep(0.02)
        return found

    async def post(self, words, *, number=1):
        """Waits for that many posts with the words, and returns the last."""
        for _ in range(1500):
            if len(found := [p for p in self.platform.posts if words in p.text]) >= number:
                return found[number - 1]
            await asyncio.sleep(0.02)
        raise AssertionError(f"{words!r} is not in {[p.text for p in self.platform.posts]}")

    async def settled(self):
        """All that the owner has sent is answered by the time that this later message is."""
        asked = sum("Your id is" in post.text for post in self.platform.posts)
        self.platform.say("!id")
        await self.post("Your id is", number=asked + 1)

    async def decide(self):
        store = self.stepped.store
        steps = DecisionSteps(store.broker, self.stepped.broker, outside=RecordedTools())
        async with store.broker.autocommit() as connection:
            waiting = await open_decisions(connection)
        for decision in waiting:
            await see_through(steps, DecisionRef(decision=decision))

    async def report(self):
        store = self.stepped.store
        await Notifier(store.broker, self.settings, store.folders.home).report()


@asynccontextmanager
async def chat_on(platform, store, provider, account=None, **sections):
    given = {
        "chat": {platform.name: platform.settings(store.folders.home, **account or {})},
        "committee": {"seats": 3, "rounds": 0},
        "messages": {"look_seconds": 0.1},
    }
    settings = scripted_settings(provider.url, **given | sections)
    async with stepped_world(store, settings) as stepped:
        yield Chat(platform, settings, stepped)


async def thought_texts(store):
    rows = await store.sql(
        "SELECT body FROM thoughts JOIN texts ON texts.id = text_id ORDER BY seq"
    )
    return [row.body for row in rows]
