"""A real world that keeps thinking, on a scripted provider that talks as much as a model does."""

import random
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import cache
from pathlib import Path
from typing import Any, Final

from domains.roster.repository import LAUNCH_ROSTER
from tests.support.load import send_many
from tests.support.provider import Call, Provider, vote
from tests.support.world import World, eventually, scripted_config

# The framings ask for one or two sentences.
SPEECH_WORDS: Final = 40
REPLY_SECONDS: Final = (0.2, 2)
_THOUGHT_WORDS: Final = 12


def talkative_provider() -> Provider:
    def remark(call: Call) -> dict[str, Any]:
        text = _prose(_after_a_pause(call), SPEECH_WORDS)
        return {"move": "statement", "to": "everyone", "text": text}

    def ballot(call: Call) -> dict[str, Any]:
        chance = _after_a_pause(call)
        return vote(chance.randint(-6, 9), _prose(chance, SPEECH_WORDS))

    provider = Provider()
    provider.script("remark", remark)
    provider.script("vote", ballot)
    return provider


@asynccontextmanager
async def lively_world(
    home: Path, provider: Provider, thoughts: int, **settings: object
) -> AsyncIterator[World]:
    """Yields once a committee sits. The rest of the thoughts keep the world busy."""
    with World(home, scripted_config(provider), **settings) as world:
        texts = (f"{n}. {_prose(random.Random(n), _THOUGHT_WORDS)}" for n in range(thoughts))
        await send_many(world, texts)
        eventually(lambda: world.get("/v1/snapshot")["state"]["committees"], every=0.5)
        yield world


def _after_a_pause(call: Call) -> random.Random:
    chance = random.Random(call.prompt)
    time.sleep(chance.uniform(*REPLY_SECONDS))
    return chance


def _prose(chance: random.Random, length: int) -> str:
    """Real English, since one phrase said over and over would compress to nothing."""
    start = chance.randrange(len(_words()) - length)
    return " ".join(_words()[start : start + length])


@cache
def _words() -> list[str]:
    personas = (
        path.read_text().split("---", 2)[-1] for path in sorted(LAUNCH_ROSTER.rglob("*.md"))
    )
    return re.findall(r"[A-Za-z',.]+", " ".join(personas))
