"""The owner edits the renderer of a running world, and rolls it back."""

import pytest

from substrate.renderer.files import stock_id
from tests.support.world import eventually

pytestmark = pytest.mark.slow
SHEET = "observatory/styles/own.css"


def test_an_edit_is_served_with_a_warning_and_rolled_back_even_while_the_world_is_paused(world):
    def served():
        return world.get("/v1/snapshot")["state"]["world"]["renderer"]

    (world.folders.roster / SHEET).write_text("body { order: 1 }\n")
    assert "no browser has tried it" in " ".join(world.run("agents", "apply").stdout.split())
    eventually(lambda: served() != stock_id())
    status = world.command("renderer", "status")
    assert (status["renderer"], status["changed"], status["heldBack"]) == (served(), [SHEET], [])

    world.command("pause")
    assert world.command("renderer", "rollback")["renderer"] == stock_id()
    eventually(lambda: served() == stock_id())
    assert "no earlier renderer" in world.run("renderer", "rollback").stderr
