import asyncio
import re
import time

import pytest
from pydantic import ValidationError

from contract import events as e
from contract.text import Untrusted
from domains.changes import service as changes
from domains.privacy.service import redact
from human42.cli.checks.setup import check_token
from substrate.db.log import appending
from substrate.forges.quoting import as_text
from substrate.git.commands import git
from substrate.git.trees import commit_edits, read_tree
from substrate.settings import schema
from substrate.settings.folders import write_private
from tests.support import graduates
from tests.support.github import BASIC, REPOSITORY, TOKEN, GitHub
from tests.support.intercepting import LOST
from tests.support.mirrors import PATH, MirroredWorld
from tests.support.task_driver import task_driver
from workers.broker import mirror_chore


class Scene(MirroredWorld):
    def __init__(self, store, github, clock):
        self.github, url = github, github.url
        settings = schema.GitHub(
            repository=REPOSITORY, token_file="github.key", api_url=url, git_url=url
        )
        super().__init__(store, clock, settings, TOKEN, github.requests)

    async def is_level(self):
        ours = read_tree(self.roster, await self.attested())
        return read_tree(self.github.bare, "trunk") == ours and not await self.failure()


@pytest.fixture
def scene(store, clock, tmp_path):
    github = GitHub(tmp_path / "github")
    yield Scene(store, github, clock)
    github.stop()


async def test_a_real_task_is_a_pull_request_that_is_merged_when_the_log_says(
    scene, provider, monkeypatch
):
    commands, start = [], asyncio.create_subprocess_exec
    monkeypatch.setattr(
        asyncio, "create_subprocess_exec", lambda *a, **k: commands.extend(a) or start(*a, **k)
    )
    github = scene.github
    async with task_driver(scene.store, provider) as mind:
        thought, task = await mind.patched("Calm the amygdala", "urgency: 3", "urgency: 1")
        await scene.round()
        (pull,), commit = github.items, task.patch.commit
        assert (github.tip(), github.tip(f"task/{thought}-1")) == (task.patch.base, commit)
        assert "Calm the amygdala" in pull["body"]
        passed = {f"human42/{check}": "success" for check in task.patch.checks}
        assert github.statuses[commit] == passed | {"human42/review": "pending"}
        assert await scene.round() == []
        await mind.approve(thought)
    await scene.round()
    assert (pull["merged_by"], github.tip("trunk^2")) == ("merge", commit)
    assert github.statuses[commit]["human42/review"] == "success"
    assert not github.tip(f"task/{thought}-1")

    await scene.append(e.RosterAttested(commit=await scene.commit("The owner's own words.")))
    await scene.round()
    assert await scene.is_level()
    assert await scene.round() == []
    assert "push" in commands
    assert not [part for part in commands if TOKEN in part or BASIC in part]
    assert TOKEN not in (scene.roster / ".git" / "config").read_text()


async def test_lost_answers_and_refused_merges_end_in_one_merged_pull_request_each(scene):
    github = scene.github
    await scene.store.found()
    github.once("POST .*/pulls", LOST)
    thought, commit = await scene.offer("First")
    await scene.round()
    assert "did not answer" in await scene.failure()
    # The listing lags, so only the 422 tells that it is there.
    github.once("GET .*/pulls$", (200, []))
    await scene.round()
    assert (len(github.items), github.statuses[commit]["human42/review"]) == (1, "success")

    foreign = commit_edits(github.bare, commit, {PATH: b"Pushed on GitHub."}, "Meddle")
    git(github.bare, "update-ref", f"refs/heads/task/{thought}-1", foreign)
    await scene.merge(thought, commit)
    await scene.round()
    assert "not the approved commit" in await scene.failure()
    github.once("PUT", LOST)
    await scene.round()
    assert github.holds(commit)
    assert not github.holds(foreign)

    # Both are offered and merged before GitHub hears of either.
    for words in ("Second", "Third"):
        await scene.merge(*await scene.offer(words))
    github.once("PUT", (405, {"message": "Merge commits are not allowed on this repository."}))
    assert f"PUT /repos/{REPOSITORY}/pulls/1/merge" not in await scene.round()
    assert [(each["merged"], each.get("merged_by")) for each in github.items] == [
        (True, "merge"),
        (True, None),
        (True, "merge"),
    ]
    assert await scene.is_level()


async def test_a_pull_request_follows_its_task_and_nothing_comes_back(scene):
    github = scene.github
    await scene.store.found()
    thought, _ = await scene.offer("Be brief")
    await scene.round()
    _, commit = await scene.offer("Be briefer", thought)
    await scene.round()
    (pull,) = github.items
    assert github.tip(pull["head"]) == commit
    assert len(github.statuses[commit]) == len(graduates.CHECKS) + 1
    async with appending(scene.store.owner) as log:
        await changes.reject(log, thought, "Too curt.")
    await scene.round()
    assert (pull["state"], github.tip(pull["head"])) == ("closed", None)
    assert all(words in pull["body"] for words in ("Be brief", "Too curt.", "@\u200bgrace"))
    await redact(scene.store.owner, scene.store.folders, thought)
    await scene.round()
    assert (pull["title"], pull["body"]) == ("Redacted", f"<!-- human42 {thought}-1 -->")

    foreign = commit_edits(github.bare, github.tip(), {PATH: b"Made on GitHub."}, "Meddle")
    git(github.bare, "update-ref", "refs/heads/trunk", foreign)
    await scene.append(e.RosterAttested(commit=await scene.commit("Made at home.")))
    await scene.graduate("proposal", "Plant a park")
    await scene.round()
    assert "could not merge" in await scene.failure()
    assert (github.tip(), len(github.items)) == (foreign, 2)
    assert git(scene.roster, "cat-file", "--batch-check", given=foreign.encode()).endswith(
        b"missing\n"
    )
    git(github.bare, "update-ref", "refs/heads/trunk", "human42/attested")
    await scene.round()
    assert await scene.is_level()


async def test_each_proposal_is_one_issue_until_it_ends(scene):
    github = scene.github
    await scene.store.found()
    accepted, declined, redacted, _ = [await scene.graduate("proposal", w) for w in "WXYZ"]
    forged = github.add("mallory", body=f"<!-- human42 {accepted}-1 -->")
    github.once("POST .*/issues", LOST)
    await scene.round()
    for _ in range(100):
        github.add(body=None)
    await scene.round()
    ours = [each for each in github.items if "title" in each]
    assert [re.findall("“(.)”", each["body"]) for each in ours] == [["W"], ["X"], ["Y"], ["Z"]]

    async with appending(scene.store.owner) as log:
        await changes.approve(log, accepted)
        await changes.reject(log, declined, "")
    await redact(scene.store.owner, scene.store.folders, redacted)
    await scene.round()
    assert [each.get("state_reason") for each in ours] == ["completed", *["not_planned"] * 2, None]
    assert (ours[2]["title"], "Y" in ours[2]["body"]) == ("Redacted", False)
    await scene.round(after_seconds=14 * 86_400)
    assert "lapsed" in ours[3]["body"]
    assert ({each["state"] for each in ours}, forged["state"]) == ({"closed"}, "open")
    assert await scene.round() == []


async def test_two_brokers_open_one_issue(scene):
    await scene.store.found()
    await scene.round()
    await scene.graduate("proposal", "Plant a park")
    await asyncio.gather(scene.round(), scene.round())
    assert len(scene.github.items) == 1


async def test_it_waits_as_long_as_github_asks_and_tells_the_doctor_why(scene, caplog):
    github = scene.github
    await scene.store.found()
    spent = {"x-ratelimit-remaining": 0, "x-ratelimit-reset": int(time.time()) + 3000}
    for reply, too_soon, told in [
        ((429, {}, {"retry-after": 900}), 899, "limiting"),
        ((403, {}, spent), 2000, "limiting"),
        ((403, {"message": "You have exceeded a secondary rate limit."}), 59, "limiting"),
        ((502, b"<html>"), 9, "502"),
        ((301, {}, {"location": f"{github.url}/elsewhere"}), 9, "moved"),
    ]:
        github.once("GET", reply)
        assert len(await scene.round(after_seconds=3600)) == 1
        assert told in await scene.failure()
        assert await scene.round(after_seconds=too_soon) == []

    github.once("info/refs", (500, TOKEN.encode(), {"content-type": "text/plain"}))
    await scene.round()
    assert "could not push" in (failure := await scene.failure())
    write_private(scene.token_file, f"{TOKEN}-expired")
    await scene.round()
    assert "does not accept the token" in await scene.failure()
    assert TOKEN not in caplog.text + failure + await scene.failure()

    write_private(scene.token_file, TOKEN)
    scene.token_file.chmod(0o644)
    assert await scene.round() == []
    assert "chmod 600" in check_token(scene.settings.access, scene.store.folders).message
    scene.token_file.chmod(0o600)

    scene.clock.advance(hours=1)
    store = scene.store
    await mirror_chore(store.broker, schema.Settings(), store.folders)()
    assert not github.tip()
    await mirror_chore(store.broker, schema.Settings(github=scene.settings), store.folders)()
    assert not await scene.failure()
    assert await scene.is_level()


@pytest.mark.parametrize(
    "words",
    [
        "Ask @grace and @org/team",
        "See !5, ada/mind!6 and 0123456789abcdef",
        "Closes #1, fixes ada/mind#2 and resolves GH-3",
        "Fixes https://example.test/ada/mind/issues/4, see www.example.test",
        "&#64;grace <img src=x> ![a](b)\n\n# Heading <!-- human42 x-1 -->",
    ],
)
def test_other_peoples_words_mention_close_and_link_nothing(words):
    shown = as_text(Untrusted(words))
    assert not re.search(r"(?<!\\)[<\[&]|\n", shown)
    rendered = re.sub(r"\\(.)", r"\1", shown)
    assert not re.search(r"[@#/]\w|GH-\d|www\.|!\d|[0-9a-f]{7}", rendered)
    assert rendered.replace("\u200b", "") == f"“{' '.join(words.split())}”"


@pytest.mark.parametrize(
    "wrong",
    [
        {"repository": "https://example.test/ada/mind"},
        {"repository": "ada/.."},
        {"repository": "ada/mind.git"},
        {"api_url": "http://example.test"},
        {"git_url": "http://example.test"},
    ],
)
def test_a_setting_that_would_send_the_token_astray_is_refused(wrong):
    with pytest.raises(ValidationError):
        schema.GitHub(**{"repository": REPOSITORY, "token_file": "github.key"} | wrong)
