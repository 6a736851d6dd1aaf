import json
import socket

import pytest

from contract.features import FEATURES
from contract.hooks import idea_as_seen, outcome_as_seen
from domains.roster.agent_files import read_agent_files
from domains.roster.hook_calls import NO_MEMORY, HookFaulted, run_hook
from domains.roster.repository import LAUNCH_ROSTER
from domains.roster.trial import try_agents
from substrate.runners.interpreter import Interpreter

HOOKED = {f.agent.name: f.agent for f in read_agent_files([LAUNCH_ROSTER]) if f.agent.hook}
EXTREME = dict.fromkeys(FEATURES, 900)
VIEW = {"ideas": [idea_as_seen(7, 4000, EXTREME)], "outcomes": []}


@pytest.fixture
async def sandbox():
    async with Interpreter() as made:
        yield made


def hook(body):
    return "def react(ideas, outcomes, memory):\n    " + body.replace("\n", "\n    ")


@pytest.mark.parametrize(
    ("body", "fault"),
    [
        ("while True:\n    pass", "time"),
        ("kept = []\nwhile True:\n    kept.append('x' * 100000)", "memory"),
        ("return react(ideas, outcomes, memory)", "error"),
        ("open({file!r}, 'w').write('out')", "error"),
        ("import socket\nsocket.create_connection({address!r})", "error"),
        ("import os\nreturn [len(os.environ['PATH'])]", "error"),
        ("return 'yes'", "result"),
        ("return [1, 2]", "result"),
        ("return [True]", "result"),
        ("return [float('nan')]", "result"),
        ("memory['all'] = 'x' * 5000\nreturn [0]", "result"),
    ],
)
async def test_a_bad_hook_faults_and_harms_nothing_else(sandbox, tmp_path, body, fault):
    with socket.create_server(("127.0.0.1", 0)) as server:
        source = hook(body.format(file=str(tmp_path / "out"), address=server.getsockname()))
        with pytest.raises(HookFaulted) as raised:
            await run_hook(sandbox, source, VIEW)
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
    assert (raised.value.fault, list(tmp_path.iterdir())) == (fault, [])
    assert (await run_hook(sandbox, hook("return [99]"), VIEW)).moves_milli == (3000,)


async def test_a_hook_has_no_clock_or_entropy_to_differ_by(sandbox):
    source = hook("import random\nimport time\nmemory['t'] = time.time()\nreturn [random.random()]")
    assert await run_hook(sandbox, source, VIEW) == await run_hook(sandbox, source, VIEW)


async def moves(sandbox, agent, *ticks):
    memory, made = NO_MEMORY, []
    for outcomes in ticks:
        reacted = await run_hook(
            sandbox, HOOKED[agent].hook.unquoted, VIEW | {"outcomes": outcomes}, memory
        )
        memory, made = reacted.memory, [*made, *reacted.moves_milli]
    assert json.loads(memory)
    return made


async def test_the_launch_hooks_show_their_characters(sandbox):
    assert len(HOOKED) >= 8
    assert await try_agents(HOOKED.values(), sandbox) == []
    won, lost = (
        [outcome_as_seen(1, o, m, s, EXTREME)]
        for o, m, s in (("graduated", 5000, -4), ("abandoned", -4000, 6))
    )
    calm, wary, *_, later = await moves(sandbox, "amygdala", [], won, *[[]] * 8)
    assert wary < calm == later == 0
    assert await moves(sandbox, "sunk-cost", [], [], []) == [0, 500, 1000]
    assert await moves(sandbox, "boredom", [], [], []) == [0, -500, -1000]
    assert await moves(sandbox, "sleeping-on-it", [], []) == [-2000, 0]
    for agent, sign in {
        "spite": -1,
        "gambling": 1,
        "hope": 1,
        "rumination": 1,
        "hippocampus": -1,
    }.items():
        before, after = await moves(sandbox, agent, [], lost)
        assert before == 0 < sign * after
