"""How soon a warm world on the embedded models is ready, and has a verdict or a decision."""

import asyncio
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from benchmarks.report import figure, ratio
from tests.support.world import HUMAN42, World

THOUGHTS = (
    "Put a free water fountain in every park",
    "Remove all the traffic lights to save electricity",
    "Should schools start an hour later?",
)
DECISIONS = (
    (
        "Which office should we rent?",
        "Our budget is at most 9,000 a month, and more would bankrupt us. Harbour Street has a "
        "sea view and costs 14,000. Mill Lane is plain and costs 7,500.",
        ("Harbour Street", "Mill Lane"),
    ),
    (
        "Which train should I take?",
        "I cannot climb stairs. The express leaves from a platform that has only stairs. The "
        "stopping train is slower, and its platform has a lift.",
        ("The express", "The stopping train"),
    ),
    (
        "Which cake should we order?",
        "Two guests have a severe nut allergy. The walnut cake is the baker's best. The lemon "
        "cake is made in a kitchen with no nuts.",
        ("Walnut", "Lemon"),
    ),
)
FIRST_START_SECONDS = 3600
# A world that has just started reads its examples into the model's cache.
_SETTLING_SECONDS = 40


@dataclass(frozen=True)
class _Timing:
    seconds: float
    first_words_seconds: float


def _world(home: Path, program: str = HUMAN42) -> World:
    return World(home, program=program, daydream__enabled="false")


async def start(home: Path) -> None:
    world, seconds = _world(home).start(FIRST_START_SECONDS), []
    world.stop()
    for _ in range(5):
        began = time.monotonic()
        with world:
            seconds.append(time.monotonic() - began)
    figure("warm start", seconds, " s", at_most=15)


async def verdict(home: Path) -> None:
    """The baseline is another installation's command, named by BASELINE. The sides alternate."""
    commands = {
        "a verdict": [("think", text, "--wait") for text in THOUGHTS],
        "a decision": [_asking(home / f"{n}.md", *each) for n, each in enumerate(DECISIONS)],
    }
    programs = [HUMAN42, *filter(None, [os.environ.get("BASELINE")])]
    with ExitStack() as running:
        worlds = [_world(home / str(side), program) for side, program in enumerate(programs)]
        for world in worlds:
            running.callback(world.stop)
            world.start(FIRST_START_SECONDS)
        await asyncio.sleep(_SETTLING_SECONDS)
        for what, each in commands.items():
            _report(what, [[_timed(world, command) for world in worlds] for command in each])


def _asking(path: Path, question: str, notes: str, options: Sequence[str]) -> tuple[str, ...]:
    path.write_text(notes)
    named = (word for option in options for word in ("--option", option))
    return ("ask", question, *named, "--context", str(path))


def _report(what: str, rounds: Sequence[Sequence[_Timing]]) -> None:
    waited = [sides[0].seconds for sides in rounds]
    first_words = [sides[0].first_words_seconds for sides in rounds]
    figure(what, waited, " s")
    figure("its first words", first_words, " s")
    if len(rounds[0]) > 1:
        baseline = [sides[1].seconds for sides in rounds]
        figure("the baseline", baseline, " s")
        ratio("against the baseline", waited, baseline, at_most=1)
        ratio("first words against the baseline", first_words, baseline, at_most=0.25)


def _timed(world: World, command: Sequence[str]) -> _Timing:
    began = time.time()
    result = world.command(*command, seconds=600)
    seconds = time.time() - began
    print(f"  {seconds:.0f} s: {command[1]}", flush=True)
    return _Timing(seconds, min(_seconds(each["at"]) for each in result["conversation"]) - began)


def _seconds(instant: str) -> float:
    return datetime.fromisoformat(instant).timestamp()
