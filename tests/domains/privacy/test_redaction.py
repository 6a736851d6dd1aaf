import asyncio

import pytest
from sqlalchemy.exc import DBAPIError

from contract.decisions import NewDecision
from contract.errors import NotFound
from contract.steps import AgentRef, DecisionRef, DecisionTurn, TickRef, Triage
from contract.text import Untrusted
from domains.decisions import service as decisions_service
from domains.decisions.queries import list_decisions, read_decision
from domains.decisions.steps import DecisionSteps
from domains.operations.verify import LogDamaged, verify
from domains.privacy.service import redact
from domains.privacy.tombstone_cache import remember_tombstones
from domains.thoughts.intake import Submission, submit_as_agent
from substrate.db.log import appending
from substrate.settings.folders import Folders
from tests.support.brokers import until
from tests.support.provider import Gate, echoing
from tests.support.snapshots import restored, snapshot_writer, tables_that_say
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings
from tests.support.visits import visiting

NAME = "Ottoline"
SECRET = f"Give {NAME} a bench"


@pytest.fixture
async def stepped(store, provider):
    provider.script("remark", echoing(NAME))
    provider.script("vote", echoing(NAME))
    async with stepped_world(
        store, scripted_settings(provider.url, committee={"seats": 3})
    ) as made:
        yield made


async def remembered(store, words):
    """All alike, so that each recalls the others."""
    thought = await store.pool(words)
    await store.sql("INSERT INTO memories (thought, vector) VALUES (:id, 'v')", id=thought)
    return thought


async def assert_gone(store):
    assert await tables_that_say(store.admin_url, NAME) == set()
    async with store.owner.snapshot() as connection:
        assert (await verify(connection, rebuild=True)).rebuilt


async def test_the_words_go_from_everything_that_had_read_them(store, stepped):
    thought = await remembered(store, SECRET)
    await stepped.run_tick()
    later = await remembered(store, "Plant a park")
    seats = await stepped.convene()
    await stepped.converse(seats, 1)
    await stepped.seat_steps.vote(seats[0])
    quotes = [row.text_id for row in await store.sql("TABLE thoughts") if row.id == thought]
    async with appending(store.broker) as log:
        dreamt = Submission(Untrusted(f"Two benches for {NAME}"), quotes=quotes)
        dream = await submit_as_agent(log, dreamt, "daydream")
    assert await tables_that_say(store.admin_url, NAME) == {"texts", "calls", "sealed_votes"}

    done = await redact(store.owner, store.folders, f" {thought.upper()} ")
    assert (done.closed, done.daydreams) == (False, (dream,))
    for seat in seats:
        await stepped.seat_steps.vote(seat)
    await stepped.close(seats)
    await assert_gone(store)
    assert await store.sql("SELECT thought FROM memories") == [(later,)]
    assert await store.sql("SELECT thought FROM receipts WHERE fingerprint <> ''") == [(later,)]
    first, second = await stepped.read(thought), await stepped.read(later)
    assert (first.status, first.text, len(first.votes)) == ("graduated", None, 3)
    assert (second.status, second.text.unquoted) == ("graduated", "Plant a park")
    assert [bool(each.rationale) for each in second.votes] == [False, True, True]
    pages = [f"/t/{each}{end}" for each in (thought, later, dream) for end in ("", "/share.png")]
    for path in (*pages, "/", "/journal", "/status", f"/agents/{seats[0].agent}", "/v1/thoughts"):
        page = await visiting(store).get(path)
        assert page.status_code == 200, path
        assert b"Does not match" not in page.content
    assert not (await redact(store.owner, store.folders, thought)).changed
    assert len(await store.events("thought.redacted")) == 2


@pytest.mark.parametrize("votes_before", [0, 2])
async def test_a_sitting_committee_ends_and_replies_in_flight_are_not_kept(
    store, provider, stepped, votes_before
):
    thought = await store.pool(SECRET)
    seats = await stepped.convene()
    for seat in seats[:votes_before]:
        await stepped.seat_steps.vote(seat)
    provider.script("vote", gate := Gate(0, echoing(NAME)))
    voting = asyncio.create_task(stepped.seat_steps.vote(seats[-1]))
    await until(gate.holding.is_set)
    assert (await redact(store.owner, store.folders, thought)).closed
    gate.open()
    assert (await voting).act == "late"
    assert {each.act for each in await stepped.converse(seats, 1)} == {"late"}
    await stepped.close(seats)
    assert (await stepped.read(thought)).expiry.reason == "redacted"
    assert await stepped.run_tick() == []
    await assert_gone(store)


async def test_a_waiting_thought_goes_no_further(store, provider, stepped):
    unread, pooled = await store.submit(f"{SECRET} now"), await store.pool(SECRET)
    plan = await stepped.tick_steps.open_tick(TickRef(tick=1))
    spent = [await stepped.tick_steps.triage(AgentRef(tick=1, agent=a)) for a in plan.triaging]
    await asyncio.gather(
        redact(store.owner, store.folders, unread), redact(store.owner, store.folders, pooled)
    )
    assert (await stepped.tick_steps.promote(Triage(tick=1, allocations=spent))).committees == ()
    assert (await stepped.moderate(unread)).stage == "expired"
    assert provider.calls == []
    await assert_gone(store)


async def test_a_question_that_is_redacted_while_it_is_screened_is_sent_no_further(
    store, provider, stepped
):
    async with appending(store.owner) as log:
        asked = await decisions_service.ask(log.connection, NewDecision(question=NAME), "a visitor")
    provider.script("moderation", gate := Gate(0))
    deciding = DecisionSteps(store.broker, stepped.broker)
    convening = asyncio.create_task(deciding.convene(DecisionRef(decision=asked)))
    await until(gate.holding.is_set)
    await redact(store.owner, store.folders, asked)
    gate.open()
    assert (await convening).seats == 0
    assert [call.purpose for call in provider.calls] == ["moderation"]
    await assert_gone(store)


async def test_a_decision_goes_whether_it_is_closed_or_open(store, stepped):
    context = [{"name": f"{NAME}.txt", "text": SECRET}]
    closed = (await stepped.decide(f"{SECRET}?", context=context))["id"]
    async with appending(store.owner) as log:
        ref = DecisionRef(
            decision=await decisions_service.ask(log.connection, NewDecision(question=f"{NAME}?"))
        )
    assert [
        (await redact(store.owner, store.folders, each)).closed for each in (closed, ref.decision)
    ] == [0, 1]
    deciding = DecisionSteps(store.broker, stepped.broker)
    assert (await deciding.convene(ref)).seats == 0
    assert (await deciding.score(DecisionTurn(**ref.wire(), seat=0))).act == "blocked"
    await deciding.decide(ref)
    await assert_gone(store)
    async with store.owner.snapshot() as connection:
        assert not (await list_decisions(connection, "", asker=None, limit=9)).decisions
        with pytest.raises(NotFound, match="redacted"):
            await read_decision(connection, closed, "")


async def test_nothing_is_erased_or_excused_without_a_tombstone(store):
    thought = await store.submit(SECRET)
    with pytest.raises(NotFound):
        await redact(store.owner, store.folders, "nothing")
    with pytest.raises(DBAPIError, match="no tombstone"):
        await store.sql("SELECT erase(:id)", "owner", id=thought)
    await store.sql("INSERT INTO erased SELECT id, thought FROM texts")
    await store.sql("DELETE FROM texts")
    with pytest.raises(LogDamaged, match="is missing"):
        async with store.owner.snapshot() as connection:
            await verify(connection)


async def test_an_older_snapshot_does_not_bring_the_words_back(store, stepped, tmp_path):
    thought, older, shipping = await store.pool(SECRET), tmp_path / "older", snapshot_writer(store)
    await stepped.run_tick()
    before = (await shipping.ship(also_to=older)).manifest
    await redact(store.owner, store.folders, thought)
    after = (await shipping.ship()).manifest
    assert [piece.name for piece in after.pieces] == [after.last.name] != [before.last.name]

    assert await tables_that_say((await restored(store, older))[1], NAME)
    told, url, _ = await restored(store, older, newer=[store.folders.snapshots])
    assert (told.redacted, await tables_that_say(url, NAME)) == ((thought,), set())
    remember_tombstones(Folders(tmp_path, tmp_path / "cache"), after.world, after.tombstones)
    assert await tables_that_say((await restored(store, older))[1], NAME) == set()
