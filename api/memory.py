"""Finds thoughts by their meaning. Until the encoder has been downloaded, words alone match."""

from collections.abc import Mapping, Sequence

from contract.addresses import page_url
from contract.text import cleaned
from contract.views import Recollection, Recollections
from domains.thoughts.memory import (
    MemoryIndex,
    first_remembered,
    public_among,
    verdicts_that_mention,
)
from domains.thoughts.queries import find_thought
from mind.brief import Remembered
from substrate.db.database import Database
from substrate.encoder.embedder import Embedder
from substrate.settings.folders import Folders

# A few words of search lie further from a sentence than one sentence does from another.
SEARCH_MILLI = 350


class Memory:
    """The routes' search of past thoughts."""

    def __init__(self, database: Database, folders: Folders, site: str) -> None:
        self._database = database
        self._site = site
        self._embedder = Embedder(folders.encoder)
        self._index = MemoryIndex()

    async def akin(self, words: str) -> list[str]:
        """Only thoughts that anyone may read."""
        near = await self._near(words)
        async with self._database.autocommit() as connection:
            return await public_among(connection, list(near))

    async def recall(self, words: str, limit: int) -> Recollections:
        near = await self._near(words)
        async with self._database.autocommit() as connection:
            found = await first_remembered(connection, list(near), limit, decided=True)
            if len(found) < limit:
                worded = await verdicts_that_mention(connection, words, limit + len(found))
                others = [thought for thought in worded if thought not in near]
                found += await first_remembered(
                    connection, others, limit - len(found), decided=True
                )
        return self._described(found, near)

    async def related(self, thought: str, limit: int) -> Recollections:
        async with self._database.autocommit() as connection:
            thought = (await find_thought(connection, thought)).id
            public = await public_among(connection, [thought])
            near = await self._index.akin_to(connection, thought) if public else {}
            found = await first_remembered(connection, list(near), limit)
        return self._described(found, near)

    async def _near(self, words: str) -> dict[str, int]:
        """These have yet to pass the gate."""
        text = cleaned(words)
        if not text or (vector := await self._embedder.embed(text)) is None:
            return {}
        async with self._database.autocommit() as connection:
            return await self._index.nearest(connection, vector, SEARCH_MILLI)

    def _described(self, found: Sequence[Remembered], near: Mapping[str, int]) -> Recollections:
        return Recollections(
            thoughts=[
                Recollection(
                    id=each.thought,
                    url=page_url(self._site, each.thought),
                    text=each.text,
                    stage=each.stage,
                    verdict=each.verdict,
                    similarity_milli=near.get(each.thought),
                )
                for each in found
            ]
        )
