"""The owner's console, driven through its forms."""

import re
from dataclasses import replace

import pytest
from fastapi import APIRouter

from api.owner import routes
from contract import events
from domains.operations.notifications import Notifier
from domains.operations.verify import verify
from domains.privacy.tombstone_cache import remembered_tombstones
from domains.world.pause_guard import PauseGuard
from domains.world.queries import read_world_id
from substrate.db.log import appending
from substrate.kill_switch import clear_kill_switch, killed_at
from tests.support.console import Console, csrf_in, words
from tests.support.task_driver import task_driver
from tests.support.visits import send

HOSTILE = '<script>alert(1)</script> "><img src=x> {{ 7*7 }}'


@pytest.fixture
async def console(visit, store, tmp_path):
    store.folders = replace(store.folders, cache=tmp_path / "cache")
    return await Console.by_link(store, visit(temporal_ui_url="http://ui.test"))


async def since_signing_in(store):
    types = [event.type for event in await store.events()]
    return types[types.index("owner.signedIn") + 1 :]


async def test_no_route_serves_loopback_or_another_site(console, visit, store):
    routers = [each.router for each in vars(routes).values() if hasattr(each, "router")]
    assert all(isinstance(each, APIRouter) for each in routers)
    guarded = [
        (method, re.sub(r"\{[\w:]+\}", "x", route.path))
        for router in routers
        for route in router.routes
        for method in route.methods
        if route.path != "/owner/callback"
    ]
    assert {("POST", "/owner/kill"), ("GET", "/owner/thoughts")} <= set(guarded)
    local, own = visit("127.0.0.1"), csrf_in(await console.client.get("/owner"))
    elsewhere = await Console.by_link(store, visit())
    of_another_session = csrf_in(await elsewhere.client.get("/owner"))
    for method, path in guarded:
        assert (await local.request(method, path)).status_code == 401, path
        forgeries = [
            (own, {"Origin": "https://elsewhere.example"}),
            (own, {"Sec-Fetch-Site": "same-site"}),
        ]
        # Temporal's UI checks a token of its own.
        if not path.startswith("/owner/temporal"):
            forgeries += [("", {}), (of_another_session, {})]
        for csrf, headers in forgeries if method == "POST" else ():
            forged = await console.client.post(path, data={"csrf": csrf}, headers=headers)
            assert forged.status_code == 403, (path, headers)
    assert await since_signing_in(store) == ["owner.signedIn"]
    assert (await console.client.get("/owner")).headers["cache-control"] == "private, no-store"

    await console.press("/sign-out", everywhere="yes")
    assert (await elsewhere.client.get("/owner")).status_code == 401
    assert (await since_signing_in(store))[-1] == "owner.signedOut"


async def test_an_address_that_cannot_be_temporals_is_not_found(visit, store):
    console = await Console.by_link(store, visit(temporal_ui_upstream="http://ui.test"))
    assert (await console.client.get("/owner/temporal/%00")).status_code == 404


async def test_the_owner_holds_the_mind_and_the_public_is_told(console, visit, store):
    async def held(queue):
        return bool(await PauseGuard(store.broker, store.folders).holding(queue))

    public = visit()
    await store.wake()
    assert "Nothing is wrong now" in words(await public.get("/incidents"))
    assert "not a length of time" in words(await console.press("/pause", **{"for": "soon"}))
    paused = await console.press("/pause", queue="broker", **{"for": "2h"})
    assert "The owner paused the broker queue. That ends on" in words(paused)
    assert (await held("broker"), await held("engine")) == (True, False)
    thought = (await send(public, "Plant a park")).json()["id"]
    assert (await public.get(f"/v1/thoughts/{thought}")).json()["wait"]["hindrance"] == "held"
    await console.press("/resume", queue="broker")
    assert not await held("broker")

    assert "Pace Thinking in full" in await console.read()
    assert "Pace Held by its owner" in words(await console.press("/kill"))
    assert (await console.post("/resume")).status_code == 409
    assert killed_at(store.folders)
    clear_kill_switch(store.folders)
    assert await held("runner")
    assert "The mind is paused" in words(await visit().get("/"))
    for path in ("/status", "/incidents"):
        assert "The owner stopped the mind. It has been so since" in words(await public.get(path))
    listed = (await public.get("/v1/incidents")).json()["incidents"]
    assert [(each["kind"], each["open"]) for each in listed] == [
        ("killed", True),
        ("paused", False),
    ]
    assert (await public.get("/v1/status")).json()["incidents"] == listed[:1]
    acts = ["mind.paused", "thought.injected", "mind.resumed", "mind.killed"]
    assert await since_signing_in(store) == acts
    async with store.owner.snapshot() as connection:
        await verify(connection, rebuild=True)


async def test_a_thought_is_allowed_its_sender_banned_and_its_words_removed(console, visit, store):
    visitor = visit()
    thought = (await send(visitor, HOSTILE)).json()["id"]
    async with appending(store.broker) as log:
        await log.append(events.ThoughtRefused(thought=thought, moderator="m", prohibited="crime"))
    for path in ("/owner/thoughts", f"/owner/redact/{thought}"):
        page = await console.client.get(path)
        assert (HOSTILE in words(page), "<script>" in page.text) == (True, False)
    listing = await console.client.get("/owner/thoughts", params={"q": f"/t/{thought}"})
    assert f'"http://ui.test/namespaces/default/workflows/idea-{thought}"' in listing.text

    await console.press(f"/thoughts/{thought}/overturn", on="/thoughts")
    assert (await visitor.get(f"/v1/thoughts/{thought}")).json()["text"] == HOSTILE
    banning = f"/thoughts/{thought}/ban"
    assert (await console.post(banning)).status_code == 400
    await console.press(banning, on=banning, sure="yes")
    assert (await send(visitor, "Again")).status_code == 403
    await console.press(f"/thoughts/{thought}/unban", on="/thoughts")
    assert (await console.post(f"/redact/{thought}")).status_code == 400
    gone = await console.press(f"/redact/{thought}", on=f"/redact/{thought}", sure="yes")
    assert ("The words are gone" in words(gone), "alert(1)" in gone.text) == (True, False)
    async with store.owner.autocommit() as connection:
        assert remembered_tombstones(store.folders, await read_world_id(connection)) >= {thought}

    decision = (await console.press("/ask", question="Shall we move?")).url.path[3:]
    assert "Shall we move?" in await console.read(f"/redact/{decision}")
    await console.post(f"/redact/{decision}", sure="yes")
    assert "Shall we move?" not in await console.read()
    assert (await since_signing_in(store))[2:] == [
        *("thought.overturned", "visitor.banned", "thought.withdrawn", "visitor.unbanned"),
        *("thought.redacted", "decision.asked", "decision.redacted"),
    ]


async def test_an_agent_and_a_provider_are_brought_back(console, store):
    async with appending(store.engine) as log:
        await log.append(events.AgentQuarantined(agent="amygdala", reason="hook_faults"))
        await log.append(events.AgentQuarantined(agent="insula", reason="invalid"))
    async with appending(store.broker) as log:
        await log.append(events.ProviderSuspended(provider="scripted", call="c"))
    assert "amygdala Quarantined: its hook failed" in await console.read("/roster")
    for name in ("insula", "thalamus"):
        assert (await console.post(f"/roster/{name}/revive")).status_code == 409
    await console.press("/roster/amygdala/revive", on="/roster")
    await store.found()
    assert "amygdala Quarantined" not in await console.read("/roster")

    resumed = await console.press("/spend/resume", on="/spend", provider="scripted")
    assert "in use again" in words(resumed)
    assert "in use again" not in await console.read("/spend")
    assert "billed more" not in words(resumed)
    await store.sql("INSERT INTO unstated_spending (since) VALUES (now())")
    assert "not an amount" in words(await console.post("/spend/state", dollars="lots"))
    assert "$12.50 of" in words(await console.post("/spend/state", dollars="12.50"))


async def test_a_patch_is_announced_read_and_approved_only_as_it_was_shown(
    console, store, provider
):
    async with task_driver(store, provider) as mind:
        first, task = await mind.patched("Calm it", "You react", f"{HOSTILE} You react")
        proposal = await mind.graduate("Plant a park", "proposal")
        await mind.carry_on(proposal)
        await Notifier(store.broker, mind.settings, store.folders.home).report()
        asks = await store.sql(
            "SELECT title, body FROM messages WHERE kind = 'ask' ORDER BY number"
        )
        assert [title for title, _ in asks] == [
            "A patch waits for your approval",
            "A proposal waits for your answer",
        ]
        assert "1 patch waits for you 1 proposal waits for you" in await console.read()
        page = await console.client.get("/owner/approvals")
        assert await mind.code(first) in words(page)
        assert (f"+{HOSTILE} You react" in words(page), "<script>" in page.text) == (True, False)
        assert f'value="{task.patch.commit}"' in page.text

        approving = f"/approvals/{first}/approve"
        for commit, status in (("", 400), ("0" * 40, 409)):
            assert (await console.post(approving, commit=commit)).status_code == status
        assert await store.events("task.approved") == []
        await console.press(approving, on="/approvals", commit=task.patch.commit)
        assert (await mind.carry_on(first)).status == "merged"
        await console.press(f"/approvals/{proposal}/reject", on="/approvals", reason="No room.")
        declined = await mind.carry_on(proposal)
        assert (declined.status, declined.reason.unquoted) == ("declined", "No room.")
        assert "Nothing is waiting" in await console.read("/approvals")
