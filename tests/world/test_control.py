"""Stopping a real world, and what it tells its owner meanwhile."""

import asyncio
import json
from datetime import timedelta

import pytest
import tomlkit
from grpc.aio import AioRpcError

from domains.changes.service import give_patch
from domains.world import service as world_service
from substrate.db.database import Database
from substrate.gate.authority import Authority
from substrate.gate.client import Blobs, open_channel
from substrate.gate.identity import Identity
from substrate.kill_switch import kill_switch_file
from tests.support.browser import CHROMIUM, assert_accessible, chromium
from tests.support.identity import IdentityProvider
from tests.support.load import small_roster
from tests.support.outside import WebService, saved
from tests.support.provider import Gate
from tests.support.task_driver import AMYGDALA, diff
from tests.support.world import NO_LIMITS, World, eventually, scripted_config

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def outside():
    with WebService() as service:
        yield service


@pytest.fixture(scope="module")
def idp():
    with IdentityProvider() as provider:
        yield provider


@pytest.fixture(scope="module")
def world(shared_provider, outside, idp, tmp_path_factory):
    home = tmp_path_factory.mktemp("world")
    small_roster(home)
    told = f"""
[committee]
seats = 3
rounds = 0

[roster]
least = 3

[watchdog]
look_seconds = 0.5
outage_seconds = 12

[messages]
look_seconds = 0.2

[heartbeat]
seconds = 0.2
url_file = "{saved(home, "beat", f"{outside.url}/beat/s3cret")}"

[[channels]]
name = "phone"
url_file = "{saved(home, "phone", f"json://127.0.0.1:{outside.port}/phone/s3cret")}"
"""
    config = scripted_config(shared_provider, concurrency=1) + told
    config += tomlkit.dumps({"identity": idp.settings(home)})
    with World(home, config, **NO_LIMITS) as running:
        yield running


def beats_on(outside, count=10):
    """Lets the world run for a while, by its own clock."""
    before = len(outside.at("/beat"))
    eventually(lambda: len(outside.at("/beat")) >= before + count)


def hooks_that_ran(world):
    return [len(each["payload"]["hooks"]) for each in world.events(type="tick.triaged")]


def test_a_kill_in_mid_ballot_stops_the_calls_and_costs_no_seat(world, shared_provider, outside):
    shared_provider.script("vote", gate := Gate(1), "Plant a park")
    thought = world.send("Plant a park")
    eventually(gate.holding.is_set)
    assert world.command("kill")["logged"]
    made = len(shared_provider.calls)
    gate.open()
    waiting = world.send("Dig a pond")
    eventually(lambda: "The mind is stopped" in outside.titles("/phone"))
    beats_on(outside)
    assert len(shared_provider.calls) == made
    assert [world.thought(each)["wait"]["hindrance"] for each in (thought, waiting)] == ["held"] * 2

    world.command("resume")
    assert [len(world.ended(each)["votes"]) for each in (thought, waiting)] == [3, 3]
    assert len(shared_provider.calls_about("Plant a park", "vote")) == 3
    assert "activity failed" not in world.logs()
    assert "s3cret" not in world.logs() + json.dumps(world.events())


def test_a_paused_queue_holds_only_its_own_work(world):
    world.command("pause", "--queue", "runner", "--for", "1h")
    assert world.ended(world.send("Think without hooks"))["status"] == "graduated"
    assert (hooks_that_ran(world)[0] > 0, hooks_that_ran(world)[-1]) == (True, 0)


def test_kill_names_its_world_and_needs_nothing_of_it(tmp_path):
    world = World(tmp_path / "unborn", "this is [not TOML")
    assert world.command("kill")["logged"] is False
    assert kill_switch_file(world.folders).exists()
    (world.home / "config.toml").write_text("")
    world.command("resume")
    assert not kill_switch_file(world.folders).exists()
    world.environment["HUMAN42_HOME"] = str(tmp_path / "mistyped")
    refused = world.run("kill")
    assert (refused.returncode, "There is no world in" in refused.stderr) == (1, True)


async def patch_against_a_held_runner(world, thought):
    before = (world.folders.roster / AMYGDALA).read_text()
    patch = diff(AMYGDALA, before, before.replace("You react", "<img src=x> You react")).encode()
    async with Database(world.address.owner_database_url) as database:
        await world_service.pause(database, "runner", timedelta(hours=1))
        await give_patch(database, world.folders.roster, thought, patch)
    idea = (await world.temporal()).get_workflow_handle(f"idea-{thought}")
    async for event in idea.fetch_history_events(wait_new_event=True):
        if event.WhichOneof("attributes").startswith(("activity_task_fail", "activity_task_timed")):
            break
    runner = Identity.read(Authority(world.folders.certs).folder_of("local-runner"))
    async with open_channel(world.address.gate_address, runner) as channel:
        with pytest.raises(AioRpcError, match="paused the runner queue"):
            await Blobs(channel).confirm_start(b"")


@pytest.mark.skipif(not CHROMIUM, reason="the browser tests need Chromium on the PATH")
def test_a_held_patch_is_merged_from_a_phone_with_the_identity_provider_down(world, idp, outside):
    thought = world.send("Calm the amygdala " + "W" * 200, kind="change")
    eventually(lambda: world.thought(thought).get("task", {}).get("status") == "unstaffed")
    asyncio.run(patch_against_a_held_runner(world, thought))
    assert world.thought(thought)["task"]["stage"] == "checking"
    with chromium() as browser:
        phone = {"width": 360, "height": 700}
        page = browser.new_context(base_url=str(world.http.base_url), viewport=phone).new_page()
        page.goto("/owner")
        idp.stop()
        assert_accessible(page)
        link = page.get_by_role("link", name="The Mind in Temporal").get_attribute("href")
        assert link == "/owner/temporal/namespaces/default/workflows/mind"
        page.get_by_role("button", name="Resume runner").click()
        free = world.send("Carry on without it")
        eventually(lambda: "A patch waits for your approval" in outside.titles("/phone"))
        for path in ("thoughts", "incidents", "../incidents", "approvals"):
            assert page.goto(f"/owner/{path}").ok
            assert_accessible(page)
        page.get_by_role("button", name="Approve").click()
    eventually(lambda: "A patch is merged" in outside.titles("/phone"))
    assert world.ended(free)["status"] == "graduated"
    assert outside.titles("/phone").count("A patch waits for your approval") == 1


def test_a_kill_with_every_server_down_lasts_through_a_restart(world, shared_provider, outside):
    assert world.command("messages", "--test")["deliveries"][0]["state"] == "delivered"
    with world.frozen("postgres", "temporal"):
        assert world.command("kill")["logged"] is False
    made = len(shared_provider.calls)
    thought = world.send("Build a bridge")
    world.kill_everything()
    assert "The owner stopped the mind" in world.start().printed
    beats_on(outside)
    assert "killed" in [each["kind"] for each in world.command("status")["incidents"]]
    assert "The owner has stopped the mind" in world.run("models", "check").stderr
    assert len(shared_provider.calls) == made

    world.command("resume")
    world.command("pause", "--for", "2s")
    assert world.ended(thought)["status"] == "graduated"
    assert hooks_that_ran(world)[-1] > 0


def test_the_loss_of_temporal_is_an_incident_that_closes_by_itself(world, outside):
    # A slow restart in an earlier test may have been an outage too.
    eventually(lambda: not world.get("/v1/status")["incidents"])
    earlier = len(outside.titles("/phone"))
    with world.frozen("temporal"):
        eventually(lambda: "The engine is down" in outside.titles("/phone")[earlier:])
        assert "outage" in [each["kind"] for each in world.get("/v1/status")["incidents"]]
    eventually(lambda: "The engine is back" in outside.titles("/phone")[earlier:])
    beats_on(outside, 1)
    assert world.command("incidents")["faultySeconds"] > 0
    assert "open for" in world.command("digest")["text"]
    world.command("verify", "--rebuild")
