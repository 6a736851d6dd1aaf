"""What people type: a workload's plan, the settings, and messages in chat."""

import json
import tomllib
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import tomlkit

from contract.text import Untrusted
from domains.chat.parsing import kind_of, question_and_options
from domains.workloads.plans import as_written, read_plan
from substrate.chat.adapter import Inbound
from substrate.settings.loading import settings_of
from substrate.settings.registry import omissions, parameters, shortcomings
from tests.fuzzing.replies import require_storable

FIXTURES = Path(__file__).parents[2] / "fixtures"


@contextmanager
def plans(folder):
    def read(part, content):
        require_storable(plan := read_plan(content))
        assert len(plan.needs) == len(plan.stages) + 1
        assert (
            read_plan(json.dumps(as_written(plan), ensure_ascii=False).encode()).needs == plan.needs
        )
        return True

    decision = {"question": "Which?", "options": ["Tea", "Coffee"], "expect": ["Tea"]}
    stages = [
        {"id": "a", "run": "make"},
        {"id": 2, "needs": "a", "infer": "Sum it up."},
        {"id": "c", "needs": ["a", 2], "decide": decision},
        {"id": "d", "needs": ["c"], "implement": "Mend it."},
        {"id": "e", "decide": "Shall we?"},
    ]
    yield (
        read,
        [("plan", json.dumps({"stages": stages[:n], "verify": ["make"]})) for n in (1, 3, 5)],
    )


@contextmanager
def settings(folder):
    def read(part, content):
        config = content.decode(errors="replace")
        if part == "tree":
            try:
                config = tomlkit.dumps(json.loads(config))
                config.encode()
            except Exception:
                return False
        given = settings_of(config, folder / "config.toml")
        require_storable(parameters(given).wire())
        omissions(given), shortcomings(given)
        return True

    recorded = (FIXTURES / "v1" / "config.toml").read_text()
    more = {
        "seed": 7,
        "budget": {"monthly_usd": "20", "daily_usd": 1.5, "shares": {"intake": 5}},
        "observatory": {"port": 80, "public_url": "https://mind.example/"},
        "database_url": "postgresql://ann@localhost:5432/mind",
        "snapshots": {"folder": "copies"},
        "committee": {"seats": 5},
    }
    trees = [("tree", json.dumps(each)) for each in (tomllib.loads(recorded), more)]
    yield read, [("text", recorded), *trees]


@contextmanager
def chat(folder):
    def read(part, content):
        text, at = Untrusted(content.decode(errors="replace")), datetime(2031, 1, 1, tzinfo=UTC)
        found = kind_of(Inbound("k", "r", "a", True, at, "m", text, is_reaction=part == "reaction"))
        require_storable(found and question_and_options(found[1]))
        return bool(found)

    said = ["/ask Tea or coffee?\n- Tea\n2) Coffee", "!pause: 2h", "pause for 1h 30m", "Kill."]
    yield read, [("reaction", "👍🏽"), *(("message", each) for each in said)]
