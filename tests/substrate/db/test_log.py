import asyncio
import json

import pytest
from sqlalchemy.exc import DBAPIError

from contract import events
from contract.chain import canonical_bytes, chain_hash
from contract.errors import Conflict
from domains.operations.verify import LogDamaged, verify
from substrate.db import tables as db_tables
from substrate.db.log import appending, now
from substrate.db.provision import provision
from tests.support.stepped_world import stepped_world
from tests.support.store import scripted_settings

ROLES = ("engine", "broker", "api", "owner")
INSERT = "INSERT INTO events (canonical, hash) VALUES (:canonical, :hash)"


async def verified(store, **options):
    async with store.owner.snapshot() as connection:
        return await verify(connection, **options)


async def test_many_writers_leave_one_gapless_chain(store):
    await asyncio.gather(*(store.submit(f"Thought {number}") for number in range(40)))
    assert [event.seq for event in await store.events()] == list(range(1, 41))
    assert (await verified(store)).events == 40


async def test_an_append_that_is_rolled_back_leaves_no_trace(store):
    async def append_and_fail():
        async with appending(store.broker) as log:
            await log.append(events.ModelRecovered(model="a"))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        await append_and_fail()
    await store.submit("The first")
    assert [event.seq for event in await store.events()] == [1]
    assert await store.sql("TABLE model_states") == []


async def test_an_act_with_a_key_happens_once(store):
    async with appending(store.broker) as log:
        await log.append(events.ModelRecovered(model="a"), key="once")
    with pytest.raises(DBAPIError, match="events_key_key"):
        async with appending(store.broker) as log:
            await log.append(events.ModelRecovered(model="b"), key="once")


@pytest.mark.parametrize("role", [*ROLES, "admin"])
async def test_nobody_can_rewrite_the_log(store, role):
    await store.submit("Keep me")
    for statement in ("UPDATE events SET hash = ''", "DELETE FROM events", "TRUNCATE events"):
        with pytest.raises(DBAPIError, match=r"append-only|permission denied"):
            await store.sql(statement, role)


async def test_the_database_refuses_an_event_that_breaks_the_chain(store):
    for seq, previous in ((2, ""), (1, "forged")):
        canonical = canonical_bytes(seq, now(), events.ModelRecovered(model="a"))
        with pytest.raises(DBAPIError, match="does not extend the chain"):
            await store.sql(
                INSERT, "broker", canonical=canonical, hash=chain_hash(previous, canonical)
            )


async def may_append(store, role, event_type, origin="visitor"):
    head = (await store.sql("SELECT seq, hash FROM log_head"))[0]
    event = {"seq": head.seq + 1, "type": event_type, "occurredAt": "2027-01-01T00:00:00Z"}
    canonical = json.dumps(event | {"payload": {"origin": origin}}).encode()
    try:
        await store.sql(INSERT, role, canonical=canonical, hash=chain_hash(head.hash, canonical))
    except DBAPIError as error:
        if "row-level security" not in str(error):
            raise
        return False
    return True


async def test_each_role_appends_only_its_own_events(store):
    allowed = {
        role: {name for name in events.PAYLOAD_TYPES if await may_append(store, role, name)}
        for role in ROLES
    }
    sending = {"thought.injected", "thought.joined", "idea.raised"}
    assert allowed["api"] == sending | {"thought.withdrawn"}
    # The engine logs an owner's signal once its code is checked, and gives a revert's patch.
    relayed = {"task.approved", "task.rejected", "patch.given", "roster.attested"}
    assert allowed["owner"] & allowed["engine"] == relayed | {"mind.killed", "cage.refused"}
    # The broker starts an accepted proposal's workload, and a plan's decisions.
    started = {"workload.asked", "decision.asked"}
    assert allowed["owner"] & allowed["broker"] == started | {"mind.killed", "cage.refused"}
    assert {"vote.cast", "vote.revealed", "call.recorded"} <= allowed["broker"]
    assert {"tick.opened", "idea.graduated"} <= allowed["engine"]
    watchdogs = {"mind.killed", "incident.opened", "incident.closed"}
    failures = {"task.failed", "cage.refused", "work.failed"}
    assert allowed["engine"] & allowed["broker"] == watchdogs | failures
    # The api appends these only while it acts for an account.
    bought = {"order.placed", "idea.hastened", "aside.redacted"}
    assert set().union(*allowed.values()) == set(events.PAYLOAD_TYPES) - bought
    for name in sending:
        assert not await may_append(store, "api", name, origin="owner")


async def test_unmoderated_text_is_hidden_from_the_api_and_the_engine(store):
    await store.submit("Not yet read")
    seen = {role: len(await store.sql("TABLE texts", role)) for role in ROLES}
    assert seen == {"engine": 0, "broker": 1, "api": 0, "owner": 1}


async def test_the_log_holds_no_text(store):
    await store.found()
    await store.pool("Paint the bridge vermilion")
    log = json.dumps([event.wire() for event in await store.events()])
    for (body,) in await store.sql("SELECT body FROM texts"):
        assert json.dumps(body)[1:-1] not in log


async def test_the_queries_and_the_migrations_agree_on_the_columns(store):
    rows = await store.sql(
        "SELECT table_name, column_name FROM information_schema.columns "
        "WHERE table_schema = 'public'"
    )
    described = {
        (table.name, c.name) for table in db_tables.events.metadata.tables.values() for c in table.c
    }
    assert described - set(map(tuple, rows)) == set()


async def test_provisioning_again_keeps_the_world(store):
    await store.submit("Still here")
    assert await provision(store.admin_url, "secret") == store.logins
    assert (await verified(store)).events == 1


async def test_a_database_from_a_newer_release_is_left_alone(store):
    await store.sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(Conflict, match="newer Human42"):
        await provision(store.admin_url, "secret")


@pytest.mark.parametrize(
    ("tampering", "said"),
    [
        ("UPDATE events SET canonical = canonical || ' ' WHERE seq = 5", "Event 5 does not match"),
        ("DELETE FROM events WHERE seq = 5", "Event 5 is missing"),
        ("DELETE FROM events WHERE seq = (SELECT seq FROM log_head)", "its head is at"),
        ("UPDATE events SET agent = 'nobody' WHERE seq = 5", "Event 5 is filed under"),
        ("UPDATE texts SET body = 'Sell the park' WHERE origin = 'owner'", "its digest"),
        ("DELETE FROM texts WHERE origin = 'owner'", "A text of event .* is missing"),
        ("UPDATE thoughts SET stage = 'abandoned'", "The table 'thoughts'"),
    ],
)
async def test_verify_names_the_damage(store, provider, tampering, said):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await store.pool("Plant a park")
        await stepped.run_tick()
    assert (await verified(store, rebuild=True)).votes == 9
    await store.sql("ALTER TABLE events DISABLE TRIGGER refuse_rewrite")
    await store.sql(tampering)
    with pytest.raises(LogDamaged, match=said):
        await verified(store, rebuild=True)


async def test_verify_catches_a_vote_that_was_changed_under_its_seal(store, provider):
    async with stepped_world(store, scripted_settings(provider.url)) as stepped:
        await store.pool("Plant a park")
        seats = await stepped.convene()
        for seat in seats:
            await stepped.seat_steps.vote(seat)
        await store.sql("UPDATE sealed_votes SET stance = -6 WHERE agent = :a", a=seats[0].agent)
        await stepped.close(seats)
    with pytest.raises(LogDamaged, match="not those that were cast"):
        await verified(store)


async def test_a_connection_that_the_server_closed_meanwhile_is_replaced_unnoticed(store):
    ((pid,),) = await store.sql("SELECT pg_backend_pid()", "api")
    await store.sql("SELECT pg_terminate_backend(:pid, 60000)", pid=pid)
    assert await store.sql("SELECT pg_backend_pid()", "api") != [(pid,)]
