"""Suggestions about the display, and answers about what it showed."""

import asyncio

import pytest

from contract.chain import ballot_id
from domains.observatory.answers import ANSWERS_PER_ADDRESS
from substrate.renderer.files import stock_id
from tests.support.console import BROWSER
from tests.support.market import hidden_in
from tests.support.provider import vote
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import failure, send, visiting

TALLIES = "SELECT renderer, correct, wrong, unsure FROM answer_tallies"


async def test_a_suggestion_is_a_change_to_the_observatory_under_a_visitors_limits(visit, store):
    client = visit(intake={"visitor_waiting": 1})

    async def suggest(words):
        form = hidden_in(await client.get("/"), "/suggest") | {"fix": words}
        return await client.post("/suggest", data=form, headers=BROWSER)

    thought = (
        await client.get("/v1/thoughts/" + (await suggest("Bigger")).headers["location"][3:])
    ).json()
    assert (thought["kind"], thought["about"], thought["stage"]) == (
        "change",
        "observatory",
        "moderating",
    )
    refused = await suggest("Brighter <b>")
    assert refused.status_code == 429
    assert '<details class="more" open>' in refused.text
    assert "Brighter &lt;b&gt;</textarea>" in refused.text


async def test_a_suggestion_stays_one_whatever_the_assessor_makes_of_it(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as room:
        client, words = visiting(store), "Who is winning?"
        plain = (await send(client, words)).json()["id"]
        body = {"text": words, "about": "observatory"}
        stated = (await client.post("/v1/thoughts", json=body)).json()["id"]
        for thought in (plain, stated):
            await room.pool(thought)
        views = [await room.read(thought) for thought in (plain, stated)]
    assert [(v.kind, v.about) for v in views] == [("question", None), ("change", "observatory")]
    mixed = await client.post("/v1/thoughts", json=body | {"kind": "question"})
    assert failure(mixed) == (400, "invalid_request")


@pytest.fixture
async def ballots(store, provider):
    """By the stance that all its seats took. The last is still sealed."""
    settings = scripted_settings(provider.url, committee={"seats": 3, "rounds": 0})
    found = {}
    async with stepped_world(store, settings) as room:
        for stance in (8, -8, 0, None):
            provider.script("vote", vote(stance))
            thought = await store.pool(f"Thought {stance}")
            await (room.convene() if stance is None else room.run_tick())
            found[stance] = ballot_id(room.tick, thought)
    return found


def answer(store, address, ballot, side, renderer=None, **options):
    body = {"renderer": renderer or stock_id(), "ballot": ballot, "side": side}
    return visiting(store, address).post("/v1/answers", json=body, **options)


async def test_answers_are_marked_by_the_server_and_leave_only_sums(store, ballots):
    logged = len(await store.events())
    given = [(8, "for"), (-8, "against"), (-8, "for"), (8, "unsure")]
    for number, (stance, side) in enumerate(given):
        reply = await answer(store, f"192.0.2.{number}", ballots[stance], side)
        assert (reply.status_code, reply.headers.get("set-cookie")) == (204, None)
    assert (await answer(store, "192.0.2.9", ballots[8], "for", "stock")).status_code == 204
    for ballot in (ballots[0], ballots[None], "1/\x00"):
        assert failure(await answer(store, "192.0.2.9", ballot, "for")) == (400, "invalid_request")
    forged = await answer(
        store, "192.0.2.9", ballots[8], "for", headers={"origin": "http://a.test"}
    )
    assert forged.status_code == 403

    assert await store.sql(TALLIES) == [(stock_id(), 2, 1, 1)]
    assert len(await store.events()) == logged
    told = (await visiting(store).get("/v1/legibility")).json()
    assert told == {"renderer": stock_id(), "signals": {}, "answers": 4}


async def test_one_network_adds_only_a_few_answers_however_fast_it_sends(store, ballots):
    crowd = (answer(store, f"2001:db8::{n}", ballots[8], "against") for n in range(8))
    assert {reply.status_code for reply in await asyncio.gather(*crowd)} == {204}
    assert await store.sql(TALLIES) == [(stock_id(), 0, ANSWERS_PER_ADDRESS, 0)]
