"""Packs a test's few calls, which a world would do only to a day-old thousand."""

PACK = "SELECT pack_calls('infinity', :calls, :bytes, -1)"


async def pack_every_call(store):
    """Five to a pack, so that subjects both share packs and lie across them."""
    assert await store.sql("SELECT 1 FROM calls WHERE logged")
    for calls in range(5, 0, -1):
        while await store.sql(PACK, "broker", calls=calls, bytes=10**7) != [(0,)]:
            pass
    assert await store.sql("SELECT 1 FROM calls WHERE logged") == []
