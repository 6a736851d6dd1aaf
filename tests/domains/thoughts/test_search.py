import pytest

from domains.thoughts.queries import list_thoughts
from substrate.db.log import appending
from tests.support import graduates

_REMARKS = """INSERT INTO texts
SELECT :word || n, :thought, 'agent', :visibility, :word, '', '{}'
FROM generate_series(1, 1001) n"""


@pytest.mark.parametrize("since", [0, 20], ids=["lately", "long ago"])
async def test_a_common_word_finds_the_newest_that_mention_it_in_public(store, since):
    await store.found()
    async with appending(store.admin) as log:
        oldest, old, new, hidden = [
            await graduates.pooled(log, words=words)
            for words in ("Otters", "Herons", "Otters", "Ice")
        ]
        for _ in range(since):
            await graduates.pooled(log)
    await store.sql(_REMARKS, word="otter", thought=old, visibility="public")
    await store.sql(_REMARKS, word="otters", thought=hidden, visibility="hidden")

    async def found(database, before=None):
        async with database.snapshot() as connection:
            listed = await list_thoughts(
                connection, "", status=None, before=before, limit=2, words="otter"
            )
        return [each.id for each in listed.thoughts], listed.next_before

    for database in (store.api, store.owner):
        first, before = await found(database)
        assert first == [new, old]
        assert await found(database, before) == ([oldest], None)
