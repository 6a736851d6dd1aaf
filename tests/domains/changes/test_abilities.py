"""A tool or a skill of the mind's own takes the same way in as an agent, and stays in the cage."""

import json

import pytest

from contract.abilities import key_of
from domains.privacy import service as privacy
from domains.roster import checks
from domains.roster.abilities import abilities_in, try_tools
from domains.roster.repository import LAUNCH_ROSTER
from substrate.git.trees import read_working_tree
from substrate.runners.interpreter import Interpreter
from tests.support.task_driver import AMYGDALA, diff, task_driver

TOOL = '''"""Doubles a quokka."""
SCHEMA = {"type": "object", "properties": {"n": {"type": "number"}}}
EXAMPLES = [({"n": 2}, 4)]
def run(n):
    return 2 * n
'''
SKILL = (
    "---\nname: pause\ndescription: Use it when rushed.\nlicense: MIT\n---\nCount to ten wombats.\n"
)


async def offered(mind, files, names="tools: [double]\nskills: pause"):
    thought, before = (
        await mind.graduate(f"Equip the amygdala {len(str(files))}"),
        (await mind.files())[AMYGDALA],
    )
    naming = diff(AMYGDALA, before, before.replace("values:", f"{names}\nvalues:"))
    await mind.give(thought, naming + "".join(diff(path, "", text) for path, text in files.items()))
    return thought, await mind.carry_on(thought)


async def test_a_merged_tool_and_skill_serve_the_agent_that_names_them_until_they_are_redacted(
    store, provider, bubblewrap
):
    def calls(call):
        may = "The tool double" in call.prompt and "used double" not in call.prompt
        return {"tool": "double" if may else "none", "arguments": json.dumps({"n": 21})}

    provider.script("tool", calls)
    async with task_driver(store, provider, "reviewer") as mind:
        thought, task = await offered(
            mind, {"tools/double.py": TOOL, "skills/pause/SKILL.md": SKILL}
        )
        assert task.status == "awaiting_approval"
        await mind.approve(thought)
        await mind.room.tick_steps.catch_up()
        provider.calls.clear()
        decided = await mind.room.decide(
            "Which?", options=["A", "B"], panel=["amygdala", "insula"], tools=True
        )
        assert [(use["agent"], use["result"]) for use in decided["toolUses"]] == [
            ("amygdala", "42")
        ]
        for words in ("wombats", "quokka"):
            assert {call.agent for call in provider.calls if words in call.prompt} == {"amygdala"}
        await privacy.redact(store.owner, store.folders, thought)
        await mind.room.tick_steps.catch_up()
        assert not any(map(key_of, await mind.files()))
    for table in ("calls", "texts", "questions"):
        assert (
            await store.sql(f"SELECT 1 FROM {table} AS each WHERE each::text ~ 'wombats|quokka'")
            == []
        )


@pytest.mark.parametrize(
    "body",
    [
        "return 3 * n",
        "return len(open('/etc/passwd').read()) * 0 + 4",
        "import socket\n    return 4",
        "while True:\n        pass",
    ],
)
async def test_a_tool_whose_example_is_wrong_or_reaches_out_is_set_back(
    store, provider, bubblewrap, body
):
    async with task_driver(store, provider) as mind:
        _, task = await offered(
            mind, {"tools/double.py": TOOL.replace("return 2 * n", body)}, "tools: double"
        )
    assert task.status == "unstaffed"
    (complaint,) = await store.sql(
        "SELECT body FROM texts WHERE body LIKE 'Example 1 of tools/double.py%'"
    )
    assert "root" not in complaint.body


@pytest.mark.parametrize(
    ("path", "text", "complaint"),
    [
        ("tools/search.py", TOOL, "name is taken"),
        ("tools/a.py", TOOL.replace("EXAMPLES", "OTHERS"), "EXAMPLES is missing"),
        ("tools/a.py", TOOL.replace("4)]", "print(4))]"), "not plain data"),
        ("tools/a.py", TOOL.replace("def run", "def walk"), "nothing to call"),
        ("tools/a.py", TOOL + "# \u202e", "invisible"),
        ("skills/other/SKILL.md", SKILL, "not its folder's"),
        ("skills/pause/SKILL.md", SKILL.partition("Count")[0], "instructions are missing"),
        ("skills/pause/scripts/run.py", TOOL, "is not an agent's file"),
        ("tools/../workers/a.py", TOOL, "is not an agent's file"),
        ("tools/__init__.py", TOOL, "is not an agent's file"),
    ],
)
def test_a_file_that_breaks_the_contract_is_named(path, text, complaint):
    edits = {path: text.encode()}
    (said,) = checks.outside_the_cage(edits) or checks.breaches_of_contract({}, edits)
    assert complaint in said


async def test_what_is_shipped_passes_its_checks_and_an_agent_cannot_name_what_is_not_there():
    shipped = read_working_tree(LAUNCH_ROSTER.parent)
    assert checks.breaches_of_contract({}, shipped) == []
    assert len(abilities_in({})) == 3
    async with Interpreter() as interpreter:
        assert await try_tools(shipped, interpreter) == []
    naming = {
        AMYGDALA: shipped[AMYGDALA].replace(
            b"values:", b"tools:\n  - Total-Cost\n  - magic\nvalues:"
        )
    }
    assert checks.breaches_of_contract(shipped, naming) == [
        "amygdala names tools/magic, which is not in the roster."
    ]
