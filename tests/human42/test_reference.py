from pathlib import Path

import jsonschema
import pytest
import yaml

from contract.agent_schema import SCHEMA
from domains.roster.agent_files import read_agent_files
from domains.roster.repository import LAUNCH_ROSTER
from domains.roster.trial import try_agents
from human42.reference.__main__ import generated
from substrate.runners.interpreter import Interpreter

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize("name", generated())
def test_the_generated_pages_are_current(name):
    assert (DOCS / name).read_text() == generated()[name], "run `make reference`"


async def test_the_worked_examples_are_valid():
    agents = [file.agent for file in read_agent_files([DOCS / "examples"])]
    assert sorted(agent.kind for agent in agents) == ["default-mode", "habit-good", "region"]
    async with Interpreter() as sandbox:
        assert await try_agents(agents, sandbox) == []


def test_the_schema_takes_every_launch_agent_and_no_declared_size():
    validator = jsonschema.Draft202012Validator(SCHEMA)
    for path in LAUNCH_ROSTER.rglob("*.md"):
        validator.validate(fields := yaml.safe_load(path.read_text().split("---")[1]))
    assert not validator.is_valid(fields | {"size": 9})
