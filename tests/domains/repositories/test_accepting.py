"""The owner's side, and the whole way on GitHub's stand-in."""

from datetime import timedelta

import pytest

from contract.errors import Conflict, InvalidRequest
from domains.privacy.service import redact
from domains.world import service as holds
from substrate.db.log import appending
from substrate.git.commands import git
from tests.support import graduates
from tests.support.console import Console, words
from tests.support.github import REPOSITORY, TOKEN, GitHub
from tests.support.intercepting import LOST
from tests.support.outside import saved
from tests.support.repositories import ListedWorld, first_commit
from tests.support.visits import visiting


@pytest.fixture
def github(tmp_path):
    standing_in = GitHub(tmp_path / "github")
    git(standing_in.bare, "update-ref", "refs/heads/trunk", first_commit(standing_in.bare))
    yield standing_in
    standing_in.stop()


@pytest.fixture
def scene(store, clock, github):
    entry = {"name": "site", "forge": "github", "repository": REPOSITORY}
    entry |= {"url": github.url, "api_url": github.url, "network": True}
    entry["token_file"] = saved(store.folders.home, "forge.key", TOKEN)
    return ListedWorld(store, clock, entry, github.bare, github.requests)


async def test_a_proposal_accepted_at_the_console_becomes_a_pull_request(scene, github):
    store, base = scene.store, github.tip()
    await store.found(scene.settings)
    async with appending(store.admin) as log:
        thought = await graduates.graduated(log, "proposal", "Greet the world")
    console = await Console.by_link(store, visiting(store, repositories=[scene.entry]))
    assert "Accept for site" in await console.read("/approvals")
    page = await console.press(f"/approvals/{thought}/approve", on="/approvals", repository="site")
    assert f"Proposal {thought} site Its workload is about to start" in words(page)
    await scene.round()
    assert await store.sql("SELECT network, thought FROM workloads") == [(True, thought)]

    await scene.end_workload("completed")
    await holds.pause(store.owner, None, timedelta(minutes=15))
    assert await scene.round() == []
    github.once("POST .*/pulls", LOST)
    for _ in range(2):
        await scene.round()
    (pull,) = github.items
    assert (pull["base"], github.tip(f"{pull['head']}^"), github.tip()) == ("trunk", base, base)
    page = await console.client.get("/owner/approvals")
    assert f'href="{github.url}/{REPOSITORY}/pull/1"' in page.text
    await redact(store.owner, store.folders, thought)
    await scene.round()
    assert (pull["title"], pull["state"], github.tip(pull["head"])) == ("Redacted", "closed", None)
    assert not [each for each in github.requests if "merge" in each]


async def test_what_cannot_go_to_a_repository_is_refused_and_stays_as_it_was(scene):
    store = scene.store
    await store.found()
    ((attested,),) = await store.sql("SELECT attested_commit FROM world")
    async with appending(store.admin) as log:
        proposal = await graduates.graduated(log, "proposal")
        change = await graduates.graduated(log, "change")
        await graduates.offered(log, change, attested, attested)
    with pytest.raises(Conflict, match="No model is the implementer"):
        await scene.accept(thought=proposal)
    with pytest.raises(InvalidRequest, match="only a proposal"):
        await scene.accept(thought=change)
    scene.entry["name"] = "sites"
    with pytest.raises(InvalidRequest, match="or use 'sites'"):
        await scene.accept(thought=proposal)
    assert await store.events("proposal.accepted", "task.approved") == []
    assert await store.sql("SELECT thought FROM pull_requests") == []


async def test_a_name_that_is_given_to_another_repository_sends_nothing_there(scene):
    await scene.store.found(scene.settings)
    await scene.accept()
    scene.entry["repository"] = "ada/other"
    assert await scene.round() == []
    assert "missing from the settings" in (await scene.latest()).message
