"""Packs a test's few calls, which a world would do only to a day-old thousand."""

import lzma
from datetime import timedelta

from domains.operations.snapshots.archive_files import read_members
from domains.operations.snapshots.archiving import move_calls
from domains.operations.snapshots.places import Folder
from substrate.db.log import now
from tests.support.provider import echoing
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

PACK = "SELECT pack_calls('infinity', :calls, :bytes, -1)"


def repeating_world(store, provider, word):
    """Its three seats repeat the word whenever they are shown it."""
    provider.script("remark", echoing(word))
    provider.script("vote", echoing(word))
    return stepped_world(store, scripted_settings(provider.url, committee={"seats": 3}))


async def pack_every_call(store):
    """Five to a pack, so that subjects both share packs and lie across them."""
    assert await store.sql("SELECT 1 FROM calls WHERE logged")
    for calls in range(5, 0, -1):
        while await store.sql(PACK, "broker", calls=calls, bytes=10**7) != [(0,)]:
            pass
    assert await store.sql("SELECT 1 FROM calls WHERE logged") == []


async def every_call(store):
    rows = await store.sql("SELECT id, to_jsonb(all_calls) - 'pack' FROM all_calls", "broker")
    assert len(dict(rows)) == len(rows)
    return dict(rows)


async def debated(stepped, words, *, recalls=False):
    thought = await stepped.store.submit(words)
    await stepped.moderate(thought)
    await stepped.store.sql("UPDATE thoughts SET stage = 'moderating' WHERE id = :id", id=thought)
    await stepped.store.admit(thought)
    if recalls:
        await stepped.store.sql("INSERT INTO memories VALUES (DEFAULT, :id, 'v')", id=thought)
    await stepped.run_tick(rounds=1)
    return thought


async def archive_every_pack(store):
    """Two to a file, and then any that is left."""
    folder, later = Folder(store.folders.archive), now() + timedelta(days=1)
    for packs in (2, 1):
        while await move_calls(store.broker, folder, later, packs):
            pass
    assert await store.sql("SELECT 1 FROM call_packs WHERE archive IS NULL") == []


def files_that_say(folder, words):
    """Those of the archive's files, wherever they lie."""
    return {
        path.name
        for path in folder.glob("*.archive.zip")
        for name, member in read_members(Folder(folder), path.name).items()
        if name.startswith("calls/") and words.encode() in lzma.decompress(member)
    }
