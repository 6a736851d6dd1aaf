"""Private decisions that use tools and are redacted while the world is being broken."""

import itertools
import json
from collections import Counter

from tests.chaos.neighbours import TOOL_KEY
from tests.chaos.requests import as_owner, obey, request
from tests.support.provider import number_from

_OPEN_MAX = 2
_REDACT_EVERY = 3
# What each call gives when it works.
_TOOLS = {
    "calculate": ({"python": "6 * 7"}, "42"),
    "outside.secret": ({}, f"Bearer {TOOL_KEY}"),
}


def researcher(call):
    tool = [*_TOOLS, "none"][number_from(call.prompt) % (len(_TOOLS) + 1)]
    if f"The tool {tool}:" not in call.prompt:
        return {"tool": "none", "arguments": "{}"}
    return {"tool": tool, "arguments": json.dumps(_TOOLS[tool][0])}


def _words(number):
    return f"private-{number}-"


def asker(scene, stop):
    """Asks again, under its key, until the world says that it has the question."""
    for number in itertools.count(1):
        words, is_redacted = _words(number), number % _REDACT_EVERY == 0
        asked = {
            "question": f"Which site suits {words}plan?",
            "options": [f"{words}north", f"{words}south"],
            "context": [{"name": "notes.txt", "text": f"The {words}notes say that north floods."}],
            "seats": 3,
            # The audit of spending finds each paid call by its words, which a redaction takes.
            # Half of the others are free too, since a decision that is short of money has no tools.
            **({"models": ["scripted/spare-1"]} if is_redacted or number % 2 == 0 else {}),
        }
        while number not in scene.decisions:
            if stop.wait(4):
                return
            if _open(scene) < _OPEN_MAX:
                headers = as_owner(scene) | {"Idempotency-Key": f"chaos-{number}"}
                sent = request(scene, "POST", "/v1/decisions", json=asked, headers=headers)
                if sent and sent.is_success:
                    scene.decisions[number] = sent.json()["id"]
        # After a while that differs, so that some are redacted in mid-sitting.
        while is_redacted and number not in scene.redacted and not stop.wait(number % 4):
            if obey(scene, "redact", scene.decisions[number], "--yes"):
                scene.redacted.add(number)


def _open(scene):
    listed = request(scene, "GET", "/v1/decisions", headers=as_owner(scene))
    known = listed.json().get("decisions", []) if listed else []
    return sum("closedAt" not in each for each in known)


def audit_decisions(scene, events):
    world = scene.world
    asked, closed = (
        Counter(each["payload"]["decision"] for each in events if each["type"] == kind)
        for kind in ("decision.asked", "decision.closed")
    )
    votes = Counter(e["payload"]["decision"] for e in events if e["type"] == "decision.voted")
    assert set(scene.decisions.values()) <= set(asked), "a decision was lost"
    # The last may have been taken without its asker hearing so.
    assert len(asked) <= len(scene.decisions) + 1, "a decision was taken twice"
    assert max(closed.values()) == 1, "a decision ended twice"

    kept = [each for number, each in scene.decisions.items() if number % _REDACT_EVERY]
    views = [
        world.http.get(f"/v1/decisions/{each}", headers=as_owner(scene)).json() for each in kept
    ]
    decided = [view for view in views if view["status"] == "decided"]
    assert decided, "nothing was decided"
    for view in views:
        assert closed[view["id"]] == 1, view
        assert view["status"] == "decided" or view["blocked"] or view["failure"], view
    for view in decided:
        assert len(view["votes"]) == votes[view["id"]], "a seat's vote was lost or doubled"
    worked = [use for view in views for use in view.get("toolUses", []) if not use["failed"]]
    assert all(use["result"] == _TOOLS[use["tool"]][1] for use in worked), worked

    assert "private-" not in json.dumps(events) + world.logs(), "a private word got out"
    stored = _everything_stored(world)
    assert _words(1) in stored, "the search cannot find a decision's words"
    left = [number for number in scene.redacted if _words(number) in stored]
    assert not left, f"these were redacted, and their words are still stored: {left}"
    return {
        "decisions": len(asked),
        "decisions kept": len(views),
        "of those, decided": len(decided),
        "decisions redacted": len(scene.redacted),
        "tool calls that worked": len(worked),
    }


def _everything_stored(world):
    tables = world.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return "".join(str(world.sql(f"SELECT * FROM {name}")) for (name,) in tables)
