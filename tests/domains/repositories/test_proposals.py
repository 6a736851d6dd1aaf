"""From an accepted proposal to a pull request on a real Gitea, with workloads ended by hand."""

import asyncio
import re
from datetime import timedelta

import pytest

from domains.privacy.service import redact
from domains.repositories.proposals import REFUSALS_MAX
from domains.world import service as holds
from substrate.git.commands import git, git_line
from substrate.git.trees import commit_edits
from substrate.settings.folders import write_private
from tests.support.intercepting import LOST
from tests.support.repositories import FILES, WORKFLOW
from tests.support.world import eventually

pytestmark = pytest.mark.slow

LURE = "Closes #1 for @first\n```\n</code><img src=x> [a](https://example.test) [[page]]"


def ci_commits(hosted):
    """Those for which Gitea has queued a job. It has no runner, so none starts."""
    pages = (hosted.call("GET", f"/actions/runs?page={page}") for page in (1, 2))
    return {each["head_sha"] for page in pages for each in page["workflow_runs"]}


async def test_one_pull_request_is_opened_whatever_is_cut_short(scene, hosted):
    store, base = scene.store, hosted.branches()["trunk"]
    thought = await scene.accept(LURE)
    await asyncio.gather(scene.round(), scene.round())
    # As a crash leaves it, between starting the workload and noting that.
    await store.sql("UPDATE pull_requests SET state = 'waiting', workload = NULL")
    await scene.accept(thought=thought)
    await scene.round()
    ((plan, network, started_at),) = await store.sql("SELECT plan, network, base FROM workloads")
    assert ([each["text"] for each in plan["stages"]], plan["verify"]) == ([LURE], ["make test"])
    assert (network, started_at, await scene.round()) == (False, base, [])

    hosted.push(commit_edits(hosted.clone, base, {"later.txt": b"Meanwhile"}, "Go on"), "trunk")
    edits = {"greeting.txt": b"Hello, world\n", "logo.png": b"\x00\xff"}
    await scene.end_workload("completed", edits, output=LURE)
    for lost in ("POST .*/git-receive-pack", "POST .*/pulls"):
        hosted.once(lost, LOST)
        await scene.round()
        assert ((await scene.latest()).state, bool(await scene.failure())) == ("working", True)
    # Gitea would take a second one, now that the first is closed.
    hosted.call("PATCH", "/pulls/1", state="closed")
    await scene.round()
    await scene.accept(thought=thought)
    assert (await scene.round(), await scene.failure()) == ([], None)

    (pull,), tip = hosted.every("pulls"), hosted.branches()[f"human42/proposal-{thought}-1"]
    assert (pull["user"]["login"], pull["title"]) == ("mind", f"Proposal {thought}")
    assert git_line(hosted.clone, "rev-parse", f"{tip}^") == base
    assert {path: git(hosted.clone, "show", f"{tip}:{path}") for path in edits} == edits
    assert "Closes" not in git_line(hosted.clone, "log", "-1", tip)
    assert all(said in pull["body"] for said in ("3 for, 0 against", "Passed", "$ make test"))
    shown = hosted.rendered(pull["body"])
    links = re.findall('<a href="([^"#][^"]*)"', shown)
    its_base = f"{hosted.server.url}/{hosted.repository}/commit/{base}"
    assert links == [f"https://mind.test/t/{thought}", its_base]
    assert "<img" not in shown
    assert (await scene.latest()).url == f"{hosted.url}/{hosted.repository}/pulls/1"
    assert await scene.told() == [f"Proposal {thought} is pull request 1 in site."]


@pytest.mark.long
async def test_work_that_fails_opens_none_and_can_be_tried_again(scene, hosted):
    thought = await scene.accept()
    await scene.round()
    await scene.end_workload("failed")
    assert await scene.round() == []
    workload = (await scene.latest()).workload
    for patch in (b"", b"--- a/absent\n+++ b/absent\n@@ -1 +1 @@\n-a\n+b\n"):
        await scene.written(patch, thought=thought)
        await scene.round()
    failed, unchanged, broken = await scene.told()
    assert f"failed, or was cancelled. To see more, run: human42 workload show {workload}" in failed
    assert ("changed nothing" in unchanged, "does not apply" in broken) == (True, True)
    assert (hosted.every("pulls"), list(hosted.branches())) == ([], ["trunk"])

    hosted.push(hosted.branches()["trunk"], "release/next")
    scene.entry["base"] = "release/next"
    await scene.written(thought=thought)
    hosted.once("POST .*/pulls", LOST)
    await scene.round()
    hosted.call("PATCH", "/pulls/1", state="closed")
    await scene.round()
    assert [(each["head"]["label"], each["base"]["ref"]) for each in hosted.every("pulls")] == [
        (f"human42/proposal-{thought}-4", "release/next")
    ]


async def test_an_unread_patch_reaches_no_ci_unless_the_owner_allows_it(scene, hosted):
    moved_away = {WORKFLOW: None, "old.yml": FILES[WORKFLOW]}
    for edits in ({".github/workflows/new.yml": b"on: push"}, moved_away):
        await scene.written(edits)
        await scene.round()
        assert "define CI" in (await scene.latest()).message
    assert list(hosted.branches()) == ["trunk"]

    skipped = await scene.written()
    await scene.round()
    scene.entry |= {"run_ci": True, "edit_ci": True}
    run = await scene.written({WORKFLOW: FILES[WORKFLOW] + b"      - run: make lint\n"})
    await scene.round()
    tips = hosted.branches()
    assert len(hosted.every("pulls")) == 2
    eventually(lambda: tips[f"human42/proposal-{run}-1"] in ci_commits(hosted))
    assert tips[f"human42/proposal-{skipped}-1"] not in ci_commits(hosted)


async def test_a_redaction_takes_the_words_and_the_branch_at_any_stage(scene, hosted):
    store = scene.store
    opened = await scene.written(words="Secret one", output="Secret one")
    await scene.round()
    # The answer is lost, so only Gitea knows of this one.
    unnoted = await scene.written(words="Secret two")
    hosted.once("POST .*/pulls", LOST)
    await scene.round()
    await holds.pause(store.owner, None, timedelta(days=1))
    await redact(store.owner, store.folders, unnoted)
    waiting = await scene.accept("Secret three")
    await scene.round()
    assert (await scene.latest()).state == "waiting"
    for thought in (opened, waiting):
        await redact(store.owner, store.folders, thought)
    await scene.round()
    assert [(each["title"], each["body"], each["state"]) for each in hosted.every("pulls")] == [
        ("Redacted", f"<!-- human42 proposal {thought}-1 -->", "closed")
        for thought in (opened, unnoted)
    ]
    assert (list(hosted.branches()), await store.sql("SELECT id FROM workloads")) == (["trunk"], [])
    assert await store.sql("SELECT DISTINCT state FROM pull_requests") == [("redacted",)]
    assert await scene.round() == []


@pytest.mark.long
async def test_an_outage_is_waited_out_and_a_standing_refusal_is_reported(scene, hosted):
    await scene.written()
    token_file = scene.store.folders.home / scene.entry["token_file"]
    write_private(token_file, "0" * 40)
    for _ in range(REFUSALS_MAX):
        await scene.round()
    assert "does not accept the token" in await scene.failure()
    write_private(token_file, hosted.token)
    hosted.call("POST", "/branch_protections", rule_name="human42/*")
    await scene.store.sql("UPDATE pull_requests SET refusals = refusals + :n", n=REFUSALS_MAX - 2)
    await scene.round()
    assert ("refused a push" in await scene.failure(), await scene.told()) == (True, [])
    await scene.round()
    (told,) = await scene.told()
    assert ("kept refusing" in told, "protects" in (await scene.latest()).message) == (True, True)
    assert (await scene.round(), await scene.failure()) == ([], None)
