"""Withdrawing a thought, being barred, and the owner's last word on both."""

import asyncio

import pytest

from contract.errors import Conflict
from contract.steps import AgentRef, TickRef, Triage
from domains.operations.verify import verify
from domains.thoughts.bans import list_bans, unban_sender
from domains.thoughts.service import ban_sender, overturn
from substrate.db.log import appending
from tests.support.console import Console
from tests.support.provider import Gate, Raw
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import failure, send, sent


@pytest.fixture
async def stepped(store, provider, visit):
    async with stepped_world(store, scripted_settings(provider.url)) as made:
        yield made
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)


async def as_owner(store, act, thought):
    async with appending(store.owner) as log:
        await act(log, thought)
        return await list_bans(log.connection)


async def refused(stepped, client, text):
    thought = await sent(client, text)
    assert (await stepped.moderate(thought)).stage == "refused"
    return thought


async def test_a_withdrawn_thought_is_no_longer_served_or_seated(visit, stepped):
    client = visit()
    thought = await stepped.store.admit(await sent(client, "Plant a park"))
    assert "Plant" in (await client.get("/journal")).text
    view = (await client.delete(f"/v1/thoughts/{thought}")).json()
    assert (view["status"], view["expiry"]["reason"]) == ("expired", "withdrawn")
    for path in (
        "/",
        "/journal",
        "/journal?q=park",
        "/v1/snapshot",
        f"/t/{thought}",
        "/v1/thoughts",
    ):
        assert "Plant" not in (await visit().get(path)).text
    assert await stepped.run_tick() == []


async def test_only_its_sender_can_withdraw_it(visit, stepped):
    client = visit()
    thought = await sent(client, "Plant a park")
    sender, _, signature = client.cookies["visitor"].partition(".")
    for cookie in ("", sender, f"{sender}.{signature[::-1]}", "\xe9.\xe9"):
        headers = {"Cookie": f"visitor={cookie}".encode("latin-1")}
        asked = await visit().delete(f"/v1/thoughts/{thought}", headers=headers)
        assert failure(asked) == (403, "forbidden")


async def test_it_is_too_late_once_seated_or_shared(visit, stepped):
    client = visit()
    seated = await stepped.store.admit(await sent(client, "Plant a park"))
    await stepped.convene()
    shared = await stepped.store.admit(await sent(client, "Dig a pond"))
    assert await sent(visit("192.0.2.2"), "Dig a pond") == shared
    for thought in (seated, shared):
        assert failure(await client.delete(f"/v1/thoughts/{thought}")) == (409, "conflict")


async def test_one_withdrawn_during_triage_gives_its_place_to_the_next(visit, stepped):
    client = visit()
    thoughts = [await stepped.store.admit(await sent(client, f"Idea {n}")) for n in range(2)]
    plan = await stepped.tick_steps.open_tick(TickRef(tick=1))
    spent = [await stepped.tick_steps.triage(AgentRef(tick=1, agent=a)) for a in plan.triaging]
    assert (await client.delete(f"/v1/thoughts/{thoughts[0]}")).status_code == 200
    promoted = await stepped.tick_steps.promote(Triage(tick=1, allocations=spent))
    assert [each.thought for each in promoted.committees] == thoughts[1:]


async def test_one_withdrawn_during_moderation_is_never_published(visit, stepped, provider):
    provider.script("moderation", gate := Gate(0))
    client = visit()
    thought = await sent(client, "Plant a park")
    moderating = asyncio.create_task(stepped.moderate(thought))
    await asyncio.to_thread(gate.holding.wait)
    await client.delete(f"/v1/thoughts/{thought}")
    gate.open()
    assert (await moderating).stage == "expired"
    assert (await stepped.read(thought)).text is None


@pytest.mark.parametrize("keeps_token", [True, False])
async def test_three_confirmed_refusals_bar_a_visitor_for_a_day(
    visit, stepped, provider, store, keeps_token
):
    provider.script("moderation", {"class": "crime"})
    neighbour, client = visit(), visit()
    await sent(neighbour, "Good morning")
    thoughts = [
        await refused(stepped, client if keeps_token else visit(), f"Forge {n}") for n in range(3)
    ]
    for barred in (client, visit()):
        turned_away = await send(barred, "Plant a park")
        assert failure(turned_away) == (403, "forbidden")
        assert "until" in turned_away.json()["error"]["message"]
    assert (await send(neighbour, "Good evening")).status_code == 202
    (event,) = await store.events("visitor.barred")
    assert round((event.decoded().until - event.occurred_at).total_seconds() / 3600) == 24

    assert await as_owner(store, unban_sender, thoughts[0]) == []
    await refused(stepped, client, "Forge one more")
    assert (await send(client, "Plant a park")).status_code == 202


async def test_a_bar_and_a_strike_both_run_out(visit, store, provider):
    provider.script("moderation", {"class": "crime"})
    client = visit()
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        for number in range(5):
            await refused(stepped, client, f"Forge {number}")
            if number == 1:
                await store.sql("UPDATE thoughts SET closed_at = now() - interval '25 hours'")
    assert (await send(client, "Plant a park")).status_code == 403
    await store.sql("UPDATE bans SET until = now() - interval '1 second'")
    assert (await send(client, "Plant a park")).status_code == 202


@pytest.mark.parametrize(
    ("first", "second"),
    [("self_harm", {"class": "self_harm"}), ("crime", {"class": "none"}), ("crime", Raw({}, 400))],
)
async def test_these_refusals_never_count(visit, stepped, provider, first, second):
    provider.script("moderation", lambda c: second if "banned" in c.prompt else {"class": first})
    client = visit()
    for number in range(3):
        await refused(stepped, client, f"Thought {number}")
    assert (await send(client, "Plant a park")).status_code == 202


async def test_the_owner_bans_for_good_and_lifts_it(visit, store, stepped):
    client = visit()
    thought = await sent(client, "Buy my pills")
    (ban,) = await as_owner(store, ban_sender, thought)
    assert (ban.thought, ban.until) == (thought, None)
    moved = visit("192.0.2.2")
    moved.cookies = client.cookies
    assert failure(await send(moved, "Buy more")) == (403, "forbidden")
    await as_owner(store, unban_sender, thought)
    assert (await send(client, "Sorry")).status_code == 202
    with pytest.raises(Conflict, match="not banned"):
        await as_owner(store, unban_sender, thought)
    with pytest.raises(Conflict, match="not come from a visitor"):
        await as_owner(store, ban_sender, await store.submit("The owner's"))


async def test_a_ban_is_listed_under_a_thought_that_lifts_it(visit, store, provider):
    provider.script("vote", {"rationale": "No.", "stance": -9})
    settings = scripted_settings(provider.url, committee={"seats": 3, "raise_after_ticks": 1})
    async with stepped_world(store, settings) as stepped:
        abandoned = await store.pool("Pave the river")
        for _ in range(2):
            await stepped.run_tick()
    own = await sent(client := visit(), "Buy my pills")
    assert await sent(client, "Pave the river") == abandoned
    (ban,) = await as_owner(store, ban_sender, own)
    assert await as_owner(store, unban_sender, ban.thought) == []


async def test_an_overturned_refusal_is_published_and_is_no_strike(visit, store, stepped, provider):
    provider.script("moderation", {"class": "crime"})
    client = visit()
    first, _ = [await refused(stepped, client, f"Steal a glance, number {n}") for n in range(2)]
    await as_owner(store, overturn, first)
    view = (await client.get(f"/v1/thoughts/{first}")).json()
    assert (view["stage"], view["text"]) == ("assessing", "Steal a glance, number 0")
    await refused(stepped, client, "Steal a third")
    assert (await send(client, "Plant a park")).status_code == 202
    with pytest.raises(Conflict, match="not refused"):
        await as_owner(store, overturn, first)


async def test_overturning_a_strike_lifts_the_bar_that_it_led_to(visit, store, stepped, provider):
    provider.script("moderation", {"class": "crime"})
    client = visit()
    first, *_ = [await refused(stepped, client, f"Steal a glance, number {n}") for n in range(3)]
    assert (await send(client, "Plant a park")).status_code == 403
    assert await as_owner(store, overturn, first) == []
    assert (await send(client, "Plant a park")).status_code == 202


async def test_a_ban_shows_its_reach_takes_waiting_thoughts_and_blames_no_bystander(
    visit, store, stepped
):
    neighbour, client = visit(), visit()
    await sent(neighbour, "Good morning")
    first, waiting = [await sent(client, f"Buy my pills, number {n}") for n in range(2)]
    shown = await (await Console.by_link(store, visit())).read(f"/thoughts/{first}/ban")
    assert ("2 waiting thoughts" in shown, "1 other sender" in shown) == (True, True)
    await as_owner(store, ban_sender, first)
    assert (await stepped.moderate(waiting)).stage == "expired"
    assert "pills" not in (await visit().get("/v1/thoughts")).text
    assert (await send(neighbour, "Good evening")).status_code == 202
    told = (await send(visit(), "I am new here")).json()["error"]["message"]
    assert told.startswith("Someone on your network is banned")
