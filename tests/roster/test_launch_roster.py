from itertools import combinations
from typing import get_args

import numpy as np
import pytest

from contract.features import FEATURES
from contract.vocabulary import AgentKind
from domains.roster.agent_files import read_agent_files
from domains.roster.repository import LAUNCH_ROSTER

FILES = read_agent_files([LAUNCH_ROSTER])
AGENTS = [file.agent for file in FILES]


def direction(*agents):
    weights = np.array([[agent.values.get(name, 0) for name in FEATURES] for agent in agents])
    mean = (weights / np.linalg.norm(weights, axis=1, keepdims=True)).mean(axis=0)
    return mean / np.linalg.norm(mean)


def test_about_a_hundred_agents_of_every_kind_load():
    assert [line for file in FILES for line in file.complaints()] == []
    assert 95 <= len(AGENTS) <= 110
    for kind in get_args(AgentKind):
        assert sum(agent.kind == kind for agent in AGENTS) >= 10


def test_no_two_agents_value_nearly_the_same():
    directions = {agent.name: direction(agent) for agent in AGENTS}
    twins = [(a, b) for a, b in combinations(directions, 2) if directions[a] @ directions[b] > 0.9]
    assert twins == []


@pytest.mark.parametrize("feature", FEATURES)
def test_every_feature_has_champions_and_opponents(feature):
    weights = [agent.values.get(feature, 0) for agent in AGENTS]
    assert max(weights) >= 3
    assert min(weights) <= -3


def test_the_kinds_disagree():
    kinds = {k: direction(*(a for a in AGENTS if a.kind == k)) for k in get_args(AgentKind)}
    assert max(kinds[a] @ kinds[b] for a, b in combinations(kinds, 2)) < 0.7
    assert kinds["habit-good"] @ kinds["habit-bad"] < -0.3


def test_personas_are_short_and_not_from_a_template():
    personas = [agent.persona.unquoted.split() for agent in AGENTS]
    assert max(map(len, personas)) <= 80
    assert len({tuple(words[:4]) for words in personas}) == len(AGENTS)
