"""The whole mirror, against a real Gitea."""

import json
import re

import pytest

from contract import events as e
from contract.text import Untrusted
from domains.changes import service as changes
from domains.privacy.service import redact
from substrate.db.log import appending
from substrate.forges import gitea
from substrate.forges.quoting import as_code, as_text
from substrate.git.commands import git
from substrate.git.trees import commit_edits, read_tree
from substrate.settings.folders import write_private
from substrate.settings.forges import Gitea
from tests.support import graduates
from tests.support.intercepting import LOST
from tests.support.mirrors import PATH, MirroredWorld
from tests.support.world import eventually

pytestmark = pytest.mark.slow


class Scene(MirroredWorld):
    def __init__(self, store, hosted, clock):
        self.hosted = hosted
        settings = Gitea(url=hosted.url, repository=hosted.repository, token_file="gitea.key")
        super().__init__(store, clock, settings, hosted.token, hosted.requests)

    def statuses(self, commit):
        pages = (self.hosted.call("GET", f"/statuses/{commit}?page={n}") for n in range(1, 8))
        given = sorted((each for page in pages for each in page), key=lambda each: each["id"])
        return {each["context"]: each["status"] for each in given}

    async def is_level(self):
        assert await self.failure() is None
        theirs = read_tree(self.hosted.clone, self.hosted.branches()["trunk"])
        return theirs == read_tree(self.roster, await self.attested())


@pytest.fixture
async def scene(store, hosted, todays_clock):
    await store.found()
    return Scene(store, hosted, todays_clock)


async def test_a_patch_is_one_pull_request_that_is_merged_when_the_log_says(scene, hosted):
    base = await scene.attested()
    thought, commit = await scene.offer("Be brief")
    hosted.once("POST .*/pulls$", LOST)
    await scene.round()
    assert "Gitea did not answer" in await scene.failure()
    # Even if it is not found, Gitea's 409 leads to it.
    hosted.once("GET .*/pulls/trunk/", (404, {}))
    await scene.round()
    (pull,), branch = hosted.every("pulls"), f"task/{thought}-1"
    assert (pull["user"]["login"], "Be brief" in pull["body"]) == ("mind", True)
    assert hosted.branches() == {"trunk": base, branch: commit}
    assert scene.statuses(commit) == {
        f"human42/{check}": "success" for check in (*graduates.CHECKS, "review")
    }
    assert await scene.round() == []

    hosted.push(commit_edits(hosted.clone, commit, {PATH: b"Pushed on Gitea."}, "Meddle"), branch)
    await scene.merge(thought, commit)
    await scene.round()
    assert "not the approved commit" in await scene.failure()
    await scene.round()
    assert await scene.failure() is None
    assert [each["merged"] for each in hosted.every("pulls")] == [True]
    assert hosted.branches() == {"trunk": commit}

    await scene.append(e.RosterAttested(commit=(own := await scene.commit("The owner's words."))))
    await scene.round()
    assert hosted.branches() == {"trunk": own}
    assert await scene.round() == []


async def test_a_pull_request_waits_until_gitea_has_noted_the_first_push(scene, hosted):
    serve, looks = hosted.serve, []

    def slow_to_notice(method, path, *rest):
        is_empty = len(looks) < 3
        if "/pulls" in path and is_empty:
            return 404, {}
        status, body, headers = serve(method, path, *rest)
        if path.endswith(hosted.repository):
            looks.append(path)
            body = json.loads(body) | ({"empty": True} if is_empty else {})
        return status, body, headers

    hosted.serve = slow_to_notice
    await scene.offer("Be brief")
    await scene.round()
    assert await scene.failure() is None
    assert len(hosted.every("pulls")) == 1


@pytest.mark.long
async def test_a_patch_lands_whichever_ways_of_merging_are_allowed(scene, hosted):
    hosted.call("PATCH", "", has_pull_requests=True, allow_fast_forward_only_merge=False)
    await scene.merge(*await scene.offer("First"))
    await scene.round()
    assert await scene.is_level()
    # The default branch now has a merge commit, so the owner's edit needs a pull request.
    for words in ("Second", "Third"):
        await scene.append(e.RosterAttested(commit=await scene.commit(words)))
        await scene.round()
        assert await scene.is_level()
    assert [each["merged"] for each in hosted.every("pulls")] == [True] * 3

    hosted.push(hosted.branches()["human42/attested"], "trunk")
    hosted.call("PATCH", "", has_pull_requests=True, allow_merge_commits=False)
    await scene.merge(*await scene.offer("Fourth"))
    await scene.round()
    assert await scene.is_level()
    assert [each["state"] for each in hosted.every("pulls")] == ["closed"] * 4


@pytest.mark.long
async def test_a_pull_request_follows_its_task_and_nothing_comes_back(scene, hosted, monkeypatch):
    thought, _ = await scene.offer("Be brief")
    await scene.round()
    _, commit = await scene.offer("Be briefer", thought)
    await scene.round()
    assert hosted.branches()[f"task/{thought}-1"] == commit
    async with appending(scene.store.owner) as log:
        await changes.reject(log, thought, "Too curt.")
    await scene.round()
    (pull,) = hosted.every("pulls")
    assert (pull["state"], pull["merged"], list(hosted.branches())) == ("closed", False, ["trunk"])
    assert "Too curt." in pull["body"]
    await redact(scene.store.owner, scene.store.folders, thought)
    await scene.round()
    (pull,) = hosted.every("pulls")
    assert (pull["title"], pull["body"]) == ("Redacted", f"<!-- human42 {thought}-1 -->")

    foreign = commit_edits(hosted.clone, "trunk", {PATH: b"Made on Gitea."}, "Meddle")
    hosted.push(foreign, "trunk")
    await scene.append(e.RosterAttested(commit=await scene.commit("Made at home.")))
    with monkeypatch.context() as impatient:
        impatient.setattr(gitea, "_LOOK_SECONDS", 0)
        await scene.round()
    assert "Gitea could not merge" in await scene.failure()
    assert hosted.branches()["trunk"] == foreign
    looked = git(scene.roster, "cat-file", "--batch-check", given=foreign.encode())
    assert looked.endswith(b"missing\n")
    hosted.push(hosted.branches()["human42/attested"], "trunk")
    await scene.round()
    assert await scene.is_level()


async def test_each_proposal_is_one_issue_until_it_ends(scene, hosted):
    accepted, declined, redacted, deleted, _ = [
        await scene.graduate("proposal", words) for words in "VWXYZ"
    ]
    hosted.call("POST", "/issues", title="Forged", body=f"<!-- human42 {accepted}-1 -->")
    hosted.once("POST .*/issues", LOST)
    await scene.round()
    # The others then push the lost one off the first page, which holds three.
    hosted.once("GET .*/issues", (403, {}))
    await scene.round()
    await scene.round()
    ours = hosted.every("issues")[1:]
    assert [re.findall("“(.)”", each["body"]) for each in ours] == [[each] for each in "VWXYZ"]

    hosted.call("DELETE", f"/issues/{ours[3]['number']}")
    async with appending(scene.store.owner) as log:
        await changes.approve(log, accepted)
        await changes.approve(log, deleted)
        await changes.reject(log, declined, "")
    await redact(scene.store.owner, scene.store.folders, redacted)
    await scene.round()
    forged, *ours = hosted.every("issues")
    assert [each["state"] for each in (forged, *ours)] == ["open", *["closed"] * 3, "open"]
    assert (ours[2]["title"], "X" in ours[2]["body"]) == ("Redacted", False)
    await scene.round(after_seconds=14 * 86_400)
    assert hosted.every("issues")[-1]["state"] == "closed"
    assert (await scene.round(), await scene.failure()) == ([], None)


@pytest.mark.long
async def test_a_token_that_will_not_do_is_named_and_never_shown(scene, hosted, caplog):
    for token, told in [
        ("0" * 40, "Gitea does not accept the token"),
        (hosted.new_token("read:repository"), "could not push to Gitea"),
    ]:
        write_private(scene.token_file, token)
        await scene.round()
        assert told in (failure := await scene.failure())
        assert token not in caplog.text + failure
    write_private(scene.token_file, hosted.token)
    await scene.round()
    assert await scene.is_level()


async def test_gitea_finds_no_link_or_mention_in_other_peoples_words(scene, hosted):
    await scene.round()
    issue = hosted.call("POST", "/issues", title="Unrelated")["number"]
    commit, repository = hosted.branches()["trunk"], hosted.repository
    lures = [
        *("@first", f"#{issue}", f"!{issue}", f"{repository}#{issue}", f"{repository}!{issue}"),
        *(commit, commit[:7], f"{repository}@{commit}", "ada@example.test", "[[page]]"),
        *("https://example.test", "[a](b)", "![a](b)", '<a href="b">a</a>'),
    ]
    for lure in lures:
        assert "<a " in hosted.rendered(f"See {lure} now"), lure
    words = Untrusted("\n```\n\n".join(f"Closes {lure} now" for lure in lures) + "\n````\n# Out")
    for quoted in (as_text(words), as_code(words)):
        assert not re.search("<(a|img|h1)", hosted.rendered(quoted))
        hosted.call("POST", "/issues", title="Quoting", body=quoted)
    assert not hosted.call("GET", f"/issues/{issue}/timeline")
    hosted.call("POST", "/issues", title="Not quoting", body=f"See !{issue} now")
    eventually(lambda: hosted.call("GET", f"/issues/{issue}/timeline"))
