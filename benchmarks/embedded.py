"""How soon a warm world on the embedded models is ready, and how soon it has a verdict."""

import time
from datetime import datetime
from pathlib import Path

from benchmarks.report import figure
from tests.support.world import World

THOUGHTS = (
    "Put a free water fountain in every park",
    "Remove all the traffic lights to save electricity",
    "Should schools start an hour later?",
    "Let people borrow tools from the library",
    "Ban cars from the city centre",
)
FIRST_START_SECONDS = 3600


def _warmed(home: Path) -> World:
    world = World(home).start(FIRST_START_SECONDS)
    world.stop()
    return world


async def start(home: Path) -> None:
    world, seconds = _warmed(home), []
    for _ in range(5):
        began = time.monotonic()
        with world:
            seconds.append(time.monotonic() - began)
    figure("warm start", seconds, " s", at_most=15)


async def verdict(home: Path) -> None:
    waited, ratios = [], []
    with _warmed(home) as world:
        for text in THOUGHTS:
            began = time.monotonic()
            thought = world.command("think", text, "--wait", seconds=600)
            waited.append(time.monotonic() - began)
            calls = [
                e["payload"] for e in world.events(type="call.recorded", thought=thought["id"])
            ]
            in_models = sum(
                _seconds(call["returnedAt"]) - _seconds(call["issuedAt"]) for call in calls
            )
            ratios.append(waited[-1] / in_models)
            print(f"  {thought['status']} in {waited[-1]:.0f} s: {text}", flush=True)
    figure("thought to verdict", waited, " s", at_most=45)
    figure("as a multiple of the time inside its model calls", ratios, "x")


def _seconds(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()
