"""While a ballot is open, nothing outside the broker can learn a stance or a rationale."""

import json
import re

import pytest
from sqlalchemy import text

from substrate.db.database import Database
from tests.support.provider import Gate, vote
from tests.support.searches import in_database, in_temporal
from tests.support.world import eventually

pytestmark = pytest.mark.slow

THOUGHT = "Rename the harbour xylophone"
RATIONALE = "Because of the marzipan lighthouse"
SEALED_TABLES = {"calls", "call_packs", "ballots", "sealed_votes", "decision_acts"}


def leaks(seen):
    return re.findall(r"marzipan|\bstance\W+-?\d|\bforecast\W+-?\d", seen)


def on_routes(world, thought):
    paths = ["/v1/status", "/v1/thoughts", f"/v1/thoughts/{thought}", "/v1/agents", "/v1/events"]
    paths += ["/v1/snapshot", "/", f"/t/{thought}", "/journal", "/status"]
    paths += [
        f"/agents/{seat['agent']}" for seat in world.thought(thought)["committees"][0]["seats"]
    ]
    return "\n".join(world.http.get(path).raise_for_status().text for path in paths)


def from_commands(world, thought):
    commands = [["show", thought], ["show", thought, "--json"], ["events", "--json"], ["events"]]
    commands += [["status"], ["verify", "--json"], ["doctor"]]
    return "\n".join(world.run(*command).stdout for command in commands)


async def test_an_open_ballot_gives_nothing_away(world, shared_provider):
    # An invalid reply is a sealed thing too, and is the likeliest to end up in an error message.
    replies = iter([vote("N/A", RATIONALE)])
    gate = Gate(9, lambda call: next(replies, vote(-7, RATIONALE)))
    shared_provider.script("vote", gate)
    thought = world.send(THOUGHT)
    eventually(lambda: len(world.events(type="vote.cast")) == 8)

    histories = await in_temporal(world)
    assert '"act":"voted"' in histories
    assert leaks(histories) == []
    assert leaks(on_routes(world, thought) + from_commands(world, thought) + world.logs()) == []
    assert "votes" not in world.thought(thought)
    assert world.get("/v1/thoughts", q="marzipan")["thoughts"] == []
    for url in (world.login("engine"), world.login("api"), world.address.owner_database_url):
        rows, refused = await in_database(url)
        assert THOUGHT in rows
        assert leaks(rows) == []
        assert refused >= SEALED_TABLES

    gate.open()
    assert [each["stance"] for each in world.ended(thought)["votes"]] == [-7] * 9
    # The same searches do find a vote once it is public.
    assert leaks(on_routes(world, thought))
    assert leaks(from_commands(world, thought))
    assert leaks((await in_database(world.login("api")))[0])
    everything = await in_temporal(world) + world.logs()
    assert leaks(everything) == []
    assert "xylophone" not in everything
    assert "So says" not in everything


async def test_a_failure_that_quotes_a_sealed_row_is_not_repeated(world, shared_provider):
    async def alter(change):
        async with Database(world.admin_url) as database, database.transaction() as sql:
            await sql.execute(text(f"ALTER TABLE sealed_votes {change}"))

    await alter("ADD CONSTRAINT fault CHECK (stance <> 3)")
    shared_provider.script("vote", vote(3, RATIONALE))
    thought = world.send("Trip over a constraint")
    eventually(lambda: "IntegrityError" in world.logs())
    assert leaks(await in_temporal(world) + world.logs()) == []
    await alter("DROP CONSTRAINT fault")
    assert world.ended(thought)["status"] == "graduated"
    histories = await in_temporal(world)
    assert "IntegrityError" in histories
    assert leaks(histories) == []
    assert len(shared_provider.calls_about("Trip over a constraint", "vote")) == 9
    assert all(
        json.loads(line) for line in (world.folders.logs / "broker.log").read_text().splitlines()
    )
