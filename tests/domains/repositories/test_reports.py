"""Digests, incidents and `doctor`, against a real Gitea."""

import re
from datetime import timedelta

import pytest

from contract import events as e
from contract.errors import Human42Error
from domains.repositories import reports
from domains.repositories.access import try_access
from domains.repositories.wording import DIGEST_BRANCH
from domains.world import service as holds
from substrate.db.log import appending, now
from substrate.git.commands import git_line
from substrate.settings.forges import Repository
from tests.support.intercepting import LOST
from tests.support.outside import saved
from tests.support.repositories import listing

pytestmark = pytest.mark.slow

WEEK_SECONDS = 7 * 86_400


async def open_fault(store, subject):
    async with appending(store.broker) as log:
        await log.append(e.IncidentOpened(kind="outage", subject=subject, since=now()))
        return {"kind": "outage", "subject": subject, "since": now(), "incident": log.seq}


async def close_fault(store, fault):
    async with appending(store.broker) as log:
        await log.append(e.IncidentClosed(**fault))


async def test_each_weeks_digest_is_one_commit_beside_the_base(scene, hosted):
    await scene.store.submit("Words that may be redacted")
    await open_fault(scene.store, "runner")
    assert await scene.round(WEEK_SECONDS) == []
    scene.entry["digest"] = True
    hosted.once("POST .*/git-receive-pack", LOST)
    await scene.round(0)
    assert "could not push" in await scene.failure()
    await scene.round(60)
    await scene.round(WEEK_SECONDS)
    assert (await scene.round(0), await scene.failure()) == ([], None)

    tip = hosted.branches()[DIGEST_BRANCH]
    paths = git_line(hosted.clone, "ls-tree", "-r", "--name-only", tip).split()
    assert [bool(re.fullmatch(r"digests/[\d-]{10}\.md", path)) for path in paths] == [True, True]
    assert git_line(hosted.clone, "rev-list", "--count", tip) == "2"
    history = git_line(hosted.clone, "log", "-p", tip)
    assert ("Thoughts: 1 received" in history, "Words" in history) == (True, False)
    assert hosted.every("issues") == []


async def test_each_fault_is_one_issue_that_closes_when_it_ends(scene, hosted, monkeypatch):
    store = scene.store
    await close_fault(store, await open_fault(store, "engine"))
    scene.entry["incidents"] = True
    await holds.pause(store.owner, None, timedelta(days=9))
    assert await scene.round() == []
    fault = await open_fault(store, "models")
    hosted.once("POST .*/issues", LOST)
    for _ in range(2):
        await scene.round()
    assert await scene.round() == []
    (issue,) = hosted.every("issues")
    assert (issue["title"], issue["state"]) == ("The models are down", "open")

    await close_fault(store, fault)
    monkeypatch.setattr(reports, "ISSUES_A_DAY", 2)
    for subject in ("runner", "broker"):
        await close_fault(store, await open_fault(store, subject))
    await scene.round()
    issues = hosted.every("issues")
    assert [each["state"] for each in issues] == ["closed"] * 2
    assert re.search(r"could not reach its models.*Ended: .*, after", issues[0]["body"], re.DOTALL)
    await scene.round(86_400)
    assert hosted.every("issues")[2]["title"] == "The broker is down"
    assert await scene.round() == []


async def test_doctor_names_what_a_repository_lacks_and_writes_nothing(scene, hosted):
    home = scene.store.folders.home

    async def found(*scopes, **keys):
        if scopes:
            keys["token_file"] = saved(home, "other.key", hosted.new_token(*scopes))
        try:
            return await try_access(Repository(**listing(hosted, home, **keys)), home)
        except Human42Error as error:
            return str(error)

    assert (await found(incidents=True)).startswith(f"mind can read trunk of {hosted.repository}")
    assert "has no branch main" in await found(base="main")
    assert "no such repository" in await found(repository="first/absent")
    assert "of the repository 'site' is missing" in await found(token_file="absent.key")
    assert "mind may not push" in await found("read:repository", "read:user")
    assert "/issues" in await found("write:repository", "read:user", incidents=True)
    hosted.call("PATCH", "", has_issues=False)
    assert "takes no issues" in await found(incidents=True)
    hosted.call("PUT", "/collaborators/mind", permission="read")
    assert "mind may not push" in await found()
    assert not [each for each in hosted.requests if "receive-pack" in each]
