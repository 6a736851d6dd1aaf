import pytest

from domains.privacy.service import redact
from substrate.encoder import vector_index
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import visiting


@pytest.mark.usefixtures("encoder")
async def test_a_loaded_index_gives_nothing_that_was_just_redacted(store, provider, monkeypatch):
    # So that the search goes by way of the shortlist.
    monkeypatch.setattr(vector_index, "SHORTLIST", 2)
    async with (
        stepped_world(store, scripted_settings(provider.url, committee={"seats": 3})) as stepped,
        visiting(store) as client,
    ):
        await stepped.take_in("Lower the tax on bread")
        kept = await stepped.take_in("Plant more trees in every park")
        gone = await stepped.take_in("Plant oak trees in the parks")
        await stepped.run_tick()

        async def found(path, **query):
            answer = await client.get(path, params=query)
            return {each["id"] for each in answer.json()["thoughts"]}

        async def searches():
            return [
                await found("/v1/recall", q="urban forest"),
                await found("/v1/thoughts", q="urban forest"),
                await found(f"/v1/thoughts/{kept}/related"),
                await found(f"/v1/thoughts/{gone}/related"),
            ]

        assert await searches() == [{kept, gone}, {kept, gone}, {gone}, {kept}]
        await redact(store.owner, store.folders, gone)
        assert await searches() == [{kept}, {kept}, set(), set()]
