"""Whatever can change the roster: its files, a patch, and the implementer's edits."""

import json
from contextlib import contextmanager, suppress

from contract.abilities import ability_problem, key_of, parse_skill, parse_tool, source_of
from contract.agent_file import parse_agent_file
from contract.features import FEATURES
from domains.models.questions import implementer, renderer
from domains.roster import checks
from domains.roster.agent_files import read_tree_agents
from domains.roster.drafting import Draft, Impossible, agent_source
from domains.roster.repository import found_repository
from mind.cage import may_write
from substrate.git import patches
from substrate.git.trees import read_tree
from substrate.llm.failures import InvalidReply
from substrate.llm.replies import decoded
from tests.fuzzing.replies import require_storable

_AGENT, _HOOK, _OTHER = "agents/region/ann.md", "agents/region/ann.py", "agents/region/cy.md"
_MAIN, _MODULE = "observatory/renderer.js", "observatory/dots.js"
_FILES = {
    _AGENT: f"""---
contract_version: 1
name: ann
kind: region
description: "Cares for trees: all of them."
hue: 120
tools: [add]
author: Ann
values:
  {FEATURES[0]}: 5
  {FEATURES[1]}: -3
---
You care for trees. You say so briefly.
""",
    _HOOK: "def react(ideas, outcomes, memory):\n    return {i['id']: 1 + 1 for i in ideas}, {}\n",
    "tools/add.py": '''"""Adds two numbers."""
SCHEMA = {"type": "object", "properties": {"a": {"type": "number"}}}
EXAMPLES = [[{"a": 1, "b": -2.5}, -1.5]]
def run(a, b):
    return a + b
''',
    "skills/count/SKILL.md": "---\nname: count\ndescription: Counts.\n---\nCount with care.\n",
    "framings/conversation.md": "Vote as you value.\n",
    _MAIN: 'import { dot } from "./dots.js";\n// Draws.\nexport function start() { dot(`a`); }\n',
    _MODULE: "/* One dot. */\nexport const dot = () => 1, size = 2;\nexport { dot as mark };\n",
}
_FILES[_OTHER] = _FILES[_AGENT].replace("ann", "cy")
_BASE = {path: text.encode() for path, text in _FILES.items()}


@contextmanager
def agent_files(folder):
    def read(path, content):
        if key_of(path):
            if problem := ability_problem(path, content):
                problem.encode()
            else:
                parse = parse_tool if path.startswith("tools") else parse_skill
                parsed = parse(source_of(content))
                require_storable(getattr(parsed, "description", parsed))
            return not problem
        (file,) = read_tree_agents({_AGENT: _BASE[_AGENT], path: content})
        require_storable([file.complaints(), file.agent])
        assert bool(file.agent) != bool(file.problems)
        if file.agent:
            again = parse_agent_file(agent_source(file.agent))
            assert (again.name, again.values) == (file.agent.name, file.agent.values)
        return bool(file.agent)

    paths = [_AGENT, _AGENT, _HOOK, "tools/add.py", "skills/count/SKILL.md"]
    yield read, [(path, _FILES[path]) for path in paths]


@contextmanager
def diffs(folder):
    repository = folder / "roster"
    for path, content in _BASE.items():
        (repository / path).parent.mkdir(parents=True, exist_ok=True)
        (repository / path).write_bytes(content)
    base = read_tree(repository, commit := found_repository(repository))

    def read(part, content):
        edits = patches.edits_of_diff(repository, commit, content)
        assert all(map(may_write, edits))
        _check(base, edits)
        return True

    changes = [{path: content.replace(b".", b"!", 1) + b"\n"} for path, content in _BASE.items()]
    changes += [{_HOOK: None}, {"agents/region/bob.md": _BASE[_AGENT].replace(b"ann", b"bob")}]
    renamed = (
        f"diff --git a/{_MODULE} b/observatory/b.js\nsimilarity index 100%\n"
        f"rename from {_MODULE}\nrename to observatory/b.js\n"
    )
    yield read, [("diff", each) for each in (*(patches.diff_of(base, c) for c in changes), renamed)]


@contextmanager
def edits(folder):
    def read(part, content):
        draft = Draft(_BASE, dict(_BASE))
        with suppress(InvalidReply, Impossible):
            reply = decoded(content.decode(errors="replace"))
            for stage in implementer.plan(0).parse(reply).stages.values():
                if part == "renderer":
                    question = renderer.edit(stage, draft.files, [], 100, 0)
                elif stage.action == "retire_agent":
                    draft.retire(stage.name)
                    continue
                else:
                    question = implementer.edit(stage, draft, 0)
                question.parse(reply)(draft)
            return _check(_BASE, draft.edits)
        return False

    def seed(action, target, part="roster", **reply):
        stage = {"goal": "So.", "action": action, "target": target}
        return part, json.dumps({"stages": [stage]} | reply)

    values = [{"feature": FEATURES[0], "weight": 0}, {"feature": FEATURES[2], "weight": 4}]
    words = {"description": "New.", "persona": "You are new.", "kind": "region"}
    swaps = [{"old": "=> 1", "new": "=> 2"}]
    yield (
        read,
        [
            seed("add_agent", "Bob", values=values, **words),
            seed("set_weights", "ann", values=values),
            seed("set_words", "ann", text="You care for lakes."),
            seed("set_hook", "ann", text=_FILES[_HOOK] + "# So.\n"),
            seed("retire_agent", "ann"),
            seed("set_framing", "conversation", text="Vote well."),
            seed("write_file", "tools/sum.py", text=_FILES["tools/add.py"]),
            seed("write_file", _MODULE, "renderer", how="replace", replacements=swaps),
            seed("write_file", _MODULE, "renderer", how="append", text="// So.\n"),
            seed("write_file", _MAIN, "renderer", how="write", text=_FILES[_MAIN] + "// So.\n"),
        ],
    )


def _check(base, edits):
    """What the product does with any edits. Returns whether they pass."""
    assert patches.unpacked(patches.packed(edits)) == dict(edits)
    complaints = checks.outside_the_cage(edits) or checks.too_much(edits)
    if not complaints:
        require_storable(patches.diff_of(base, edits))
        complaints = checks.orders_to_the_reviewer(base, edits)
        complaints += checks.breaches_of_contract(base, edits)
    require_storable(complaints)
    return not complaints
