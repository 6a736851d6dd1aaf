import re

import pytest

from tests.support.repositories import ListedWorld, first_commit, listing

# All that may ever be written to a listed repository. No merge is among it.
ALLOWED = r"GET .*|POST .*/(git-(upload|receive)-pack|pulls|issues)|PATCH .*/(pulls|issues)/\d+"


@pytest.fixture
async def scene(store, hosted, todays_clock):
    """On a real Gitea. Whatever a test does, nothing of ours may move a branch of the owner's."""
    hosted.push(first_commit(hosted.clone), "trunk")
    hosted.branches()
    entry = listing(hosted, store.folders.home, verify="make test")
    world = ListedWorld(store, todays_clock, entry, hosted.clone, hosted.requests)
    await store.found(world.settings)
    yield world
    theirs = {name: tip for name, tip in hosted.branches().items() if "human42/" not in name}
    assert theirs == {name: tip for name, tip in hosted.pushed.items() if "human42/" not in name}
    assert not any(each["merged"] for each in hosted.every("pulls"))
    for request in hosted.requests:
        assert re.fullmatch(f"{ALLOWED}|DELETE .*/branches/human42/.*", request)
