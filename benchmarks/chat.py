"""From a chat command to its acknowledgement, beside a bot that answers and stores nothing."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

from benchmarks.report import figure, ratio
from substrate.chat.adapter import Adapter, Inbound, Outbound
from substrate.chat.blocks import Block
from substrate.chat.connecting import connected
from substrate.settings.chat import Chat
from tests.support.chat.synapse import Matrix, synapse
from tests.support.chat.worlds import answers, chat_config, stand_ins, until_answering
from tests.support.load import small_roster
from tests.support.provider import Provider
from tests.support.world import World, eventually, scripted_config

ROUNDS = 5
COMMANDS = ("!status", "!think Plant {} trees", "!ask Should we plant {} trees?", "!pause 1s")
AT_MOST_MS = 1000
# So that the platforms' pace of one message a second delays nothing.
_REST_SECONDS = 1


class Echo:
    def __init__(self, adapter: Adapter) -> None:
        self._adapter = adapter

    async def keep(
        self, messages: Sequence[Inbound], positions: Mapping[str, str] | None = None
    ) -> None:
        for each in messages:
            answer = Outbound(each.key, each.room, [Block("text", "Noted.")], each.message)
            await self._adapter.send(answer)

    async def position(self, name: str) -> None:
        return None


async def chat(home: Path) -> None:
    small_roster(home)
    async with AsyncExitStack() as stack:
        homeserver = stack.enter_context(synapse())
        ours, bare = ([*stack.enter_context(stand_ins()), Matrix(homeserver)] for _ in range(2))
        for platform in bare:
            given = {platform.name: platform.settings(home / "bare")}
            (account,) = Chat.model_validate(given).accounts
            adapter = await stack.enter_async_context(connected(account, home / "bare"))
            stack.callback(asyncio.create_task(adapter.listen(Echo(adapter))).cancel)
        config = scripted_config(Provider()) + chat_config(home, ours)
        stack.callback((world := World(home, config)).stop)
        await asyncio.to_thread(world.start)
        await asyncio.to_thread(_measure, world, ours, bare)


def _measure(world: World, ours: Sequence[Any], bare: Sequence[Any]) -> None:
    until_answering(ours, world)
    took: dict[Any, list[float]] = defaultdict(list)
    for number in range(ROUNDS * len(COMMANDS)):
        for pair in zip(ours, bare, strict=True):
            for platform in pair:
                command = COMMANDS[number % len(COMMANDS)].format(f"{number} {platform.name}")
                took[platform].append(_milliseconds(platform, command))
            time.sleep(_REST_SECONDS)
    for platform, baseline in zip(ours, bare, strict=True):
        figure(platform.name, took[platform], " ms", AT_MOST_MS)
        figure("  a bot that stores nothing", took[baseline], " ms")
        ratio("  against that", took[platform], took[baseline])


def _milliseconds(platform: Any, command: str) -> float:
    began, message = time.time(), platform.say(command)
    # Looking would take the cores from what is timed, and each post has its own time.
    time.sleep(0.3)
    return 1000 * (eventually(lambda: answers(platform, message))[0].at - began)
