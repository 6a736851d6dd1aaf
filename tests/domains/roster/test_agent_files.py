import shutil

import pytest

from domains.roster.agent_files import read_agent_files
from domains.roster.repository import LAUNCH_ROSTER

CLEAN = """---
contract_version: 1
name: lookout
kind: habit-good
description: Looks twice.
hue: 12
values:
  safety_risk: -9
  reversibility: 4
---
You look before
you leap.
"""


@pytest.fixture
def read(tmp_path):
    def reading(content):
        path = tmp_path / "lookout.md"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_agent_files([path])[0]

    return reading


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "\n\n" + CLEAN + "\n\n",
        CLEAN.replace("\n", "  \n"),
        CLEAN.replace("  safety", "\tsafety").replace("  rev", "\trev"),
        CLEAN.replace("name: lookout", "Name: Lookout").replace("habit-good", "Habit Good"),
        CLEAN.replace("safety_risk", "Safety-Risk"),
        CLEAN.replace("12", '"12"').replace("-9", "'\u22129'").replace(": 4", ": +4.0"),
        CLEAN.replace("  reversibility: 4", "  reversibility: 4 # a comment\n  cost: 0"),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_agent(read, saved):
    clean = read(CLEAN).agent
    assert clean.values == {"safety_risk": -9, "reversibility": 4}
    assert read(saved).agent == clean


@pytest.mark.parametrize(
    ("old", "new", "line", "said"),
    [
        ("Looks twice.", "Motto: look twice", 5, "double quotes"),
        ("hue: 12", "hue: 12\nsize: 40", 7, "cannot declare its size"),
        ("hue: 12", "hue: 12\nstanding: 9999", 7, "cannot declare its standing"),
        ("hue: 12", "hue: 12\nseat: 1", 7, "cannot declare its seat"),
        ("hue: 12", "hue: 12\nauthr: me", 7, "Did you mean 'author'?"),
        ("safety_risk", "safty_risk", 8, "Did you mean 'safety_risk'?"),
        ("  reversibility", "reversibility", 9, "Indent it under 'values'"),
        ("habit-good", "habbit-good", 4, "Did you mean 'habit-good'?"),
        ("-9", "-11", 8, "from -10 to 10"),
        ("-9", "0.5", 8, "whole number"),
        ("hue: 12", "hue: 360", 6, "from 0 to 359"),
        ("hue: 12", "hue:12", 6, "not valid YAML"),
        ("hue: 12\n", "", 1, "'hue' is missing"),
        ("hue: 12", "hue: 12\nhue: 13", 7, "also given on line 6"),
        ("name: lookout", "name: Owner", 3, "reserved"),
        ("name: lookout", "name: ../up", 3, "not a valid name"),
        ("contract_version: 1", "contract_version: 2", 2, "reads version 1"),
        ("You look before\nyou leap.", "", 11, "persona is missing"),
        ("you leap.", "and on " * 300, 11, "between 1 and 1,200"),
        ("---\nYou", "You", 1, "never ends"),
        ("---\ncontract", "# Lookout\n---\ncontract", 1, "does not start with front matter"),
        ("hue: 12", "hue: [12]", 6, "list or a nested group"),
        ("hue: 12", "hue: " + "[" * 5000, 1, "nested too deeply"),
        ("hue: 12", "hue: 1\x002", 6, "control character"),
        ("you leap.", "x" * 20_000, 1, "over 16,384 bytes"),
    ],
)
def test_a_fault_is_named_with_its_line_and_remedy(read, old, new, line, said):
    result = read(CLEAN.replace(old, new))
    assert result.agent is None
    (complaint,) = result.complaints()
    assert complaint.startswith(f"{result.path}:{line}: ")
    assert said in complaint


def test_another_encoding_is_named(read):
    assert "Save it as UTF-8" in read(CLEAN.encode("utf-16")).complaints()[0]


def test_a_name_cannot_be_taken_twice(tmp_path):
    for name in ("a.md", "b.md"):
        (tmp_path / name).write_text(CLEAN)
    first, second = read_agent_files([tmp_path])
    assert first.agent
    assert "already taken" in second.complaints()[0]


async def test_one_bad_file_is_named_and_all_the_others_load(store):
    agents = store.folders.roster / "agents"
    shutil.copytree(LAUNCH_ROSTER, agents)
    total = len(list(agents.rglob("*.md")))
    bad = agents / "region" / "amygdala.md"
    lines = bad.read_text().splitlines()
    bad.write_text("\n".join([*lines[:4], "description: Motto: look twice", *lines[5:]]))

    (left_out,) = await store.found(kinds=())

    assert left_out.complaints() == [
        "agents/region/amygdala.md:5: The value holds a colon. "
        "Put the whole value in double quotes."
    ]
    assert len(await store.events("agent.admitted")) == total - 1
