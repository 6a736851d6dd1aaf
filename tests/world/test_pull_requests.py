"""From a visitor's proposal to a pull request, with a real sandbox and a real Gitea."""

import pytest

from substrate.git.commands import git
from tests.support.load import small_roster
from tests.support.repositories import first_commit, listing
from tests.support.world import (
    NO_LIMITS,
    World,
    eventually,
    scripted_config,
    scripted_model,
    section,
)

pytestmark = pytest.mark.slow

IMPLEMENTER = scripted_model("implementer", context_tokens=32_000)


async def test_an_accepted_proposal_is_written_verified_and_offered(
    provider, hosted, bubblewrap, tmp_path
):
    hosted.push(base := first_commit(hosted.clone), "trunk")
    writing = {"action": "write", "path": "greeting.txt", "new_text": "Hello, world\n"}
    turns = iter([writing])
    provider.script("implement", lambda call: next(turns, {"action": "finish"}))
    small_roster(home := tmp_path / "world")
    entry = listing(hosted, home, verify=["grep -n world greeting.txt"])
    config = scripted_config(provider) + IMPLEMENTER + section("[repositories]", entry)
    with World(home, config, committee__seats=3, roster__least=3, **NO_LIMITS) as world:
        thought = world.send("Greet the whole world", kind="proposal")
        eventually(lambda: world.thought(thought).get("proposal", {}).get("status") == "queued")
        assert "or use 'site'" in world.run("approve", thought, "--repo", "sight").stderr
        assert (
            world.command("approve", thought, "--repo", "site")["pullRequest"]["repository"]
            == "site"
        )
        eventually(lambda: world.events(type="pull_request.opened,pull_request.failed"), 240)
        (listed,) = world.command("repositories")["pullRequests"]
        assert listed["state"] == "open", listed
        assert listed["url"] in world.run("repositories").stdout
        checked = " ".join(world.run("doctor").stdout.split())
        assert "repository ok site: mind can read trunk" in checked
        assert hosted.token not in world.logs()

    (pull,), branch = hosted.every("pulls"), f"human42/proposal-{thought}-1"
    assert (pull["state"], pull["head"]["ref"]) == ("open", branch)
    assert all(said in pull["body"] for said in ("Greet the whole world", "1:Hello, world"))
    assert hosted.branches()["trunk"] == base
    assert git(hosted.clone, "show", f"{branch}:greeting.txt") == b"Hello, world\n"
