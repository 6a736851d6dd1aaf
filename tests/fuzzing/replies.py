"""What a model's server sends back, as each question reads it."""

import json
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, is_dataclass, replace
from functools import partial

from pydantic import BaseModel

from contract.decisions import Finding, Ranked
from contract.evidence import Document, ToolSpec
from contract.features import FEATURES
from contract.signals import COMMITTEE_SIGNALS
from contract.text import Untrusted
from domains.models.questions import implementer, judging, renderer
from domains.workloads import questions
from domains.workloads.implementer import next_action
from mind.brief import Brief
from substrate.llm.bills import billed_micros
from substrate.llm.failures import InvalidReply, NoAnswer
from substrate.llm.model import Model
from substrate.llm.replies import answer_of
from substrate.llm.server_errors import failure_of, status_inside
from substrate.llm.small_model import SmallModel
from substrate.settings.registry import pairs
from tests.support.provider import completion
from tests.support.store import scripted_settings

_WORDS = Untrusted("Tea or coffee?")
_OPTIONS = (Untrusted("Tea"), Untrusted("Tea with milk"))
_THOUGHT = Brief("ann", _WORDS, "m", _WORDS, "proposal", 1, colleagues=["bob"])
_DECISION = replace(
    _THOUGHT, kind="decision", options=_OPTIONS, documents=[Document(name=_WORDS, text=_WORDS)]
)
_FINDING = Finding(
    ranking=[Ranked(option=each, mean_milli=1, first_choices=1) for each in _OPTIONS],
    too_close=False,
)
_TOOLS = [ToolSpec(name="search", description=_WORDS, parameters=Untrusted("{}"))]
_STAGE = {"goal": "Add one.", "action": "add_agent", "target": "ann", "after": [1]}
_SCORES = {
    "scores": {"A": 3, "B": "-2"},
    "rationale": "So.",
    "doubt": "none",
    "quotes": [{"text": "Tea", "option": "A", "side": "for"}],
}
_ACTION = {"reason": "So.", "action": "write", "path": "a.py", "text": "x", "new_text": ""}


@dataclass
class _Session:
    """Answers every request with one body. Without one, it keeps the reader and goes no further."""

    body: str | None = None
    parse: object = None

    @asynccontextmanager
    async def to(self, pair):
        async def ask(purpose, request, parse):
            self.parse = parse
            try:
                return self.body is not None and parse(self.body)
            except InvalidReply as invalid:
                raise NoAnswer(invalid.reason) from None

        yield ask


def _result(coroutine):
    try:
        coroutine.send(None)
    except StopIteration as stop:
        return stop.value


def _readers(pair):
    """By name, a function from a body to its answer, and an answer that it takes."""

    def usual(method, *arguments):
        _result(getattr(Model(session := _Session(), pair), method)(*arguments))
        return session.parse

    def small(method, *arguments):
        return lambda body: _result(getattr(SmallModel(_Session(body), pair), method)(*arguments))

    def asked(question):
        return partial(answer_of, parse=question.parse)

    models, signal = [pair.card], next(iter(COMMITTEE_SIGNALS))
    facts = {"task": _WORDS, "verify": [], "network": False, "steps_left": 9}
    return {
        "moderate": (usual("moderate", _WORDS), {"class": "none"}),
        "assess": (
            usual("assess", _WORDS),
            {"kind": "question", "form": "open", "features": dict.fromkeys(FEATURES, 5)},
        ),
        "form": (usual("read_form", _WORDS), {"form": "options", "options": ["Tea", "Coffee"]}),
        "remark": (usual("remark", _THOUGHT), {"move": "question", "to": "bob", "text": "Why?"}),
        "vote": (usual("vote", _THOUGHT), {"rationale": "So. Yes.", "stance": 3, "forecast": 1}),
        "propose": (usual("propose", _DECISION), {"option": "Water"}),
        "score": (usual("score", _DECISION), _SCORES),
        "tool": (
            usual("choose_tool", _DECISION, _TOOLS),
            {"tool": "search", "arguments": {"q": 1}},
        ),
        "advise": (usual("advise", _DECISION, _FINDING), {"why": "a", "risks": "b", "change": "c"}),
        "plan": (asked(implementer.plan(0)), {"stages": [_STAGE], "note": "None."}),
        "step": (
            asked(implementer.single_step(0, _WORDS, ["ann"])),
            {"action": "set_words", "target": "anne"},
        ),
        "plan renderer": (
            asked(renderer.plan(0, {})),
            {"stages": [{"goal": "So.", "path": "observatory/a.js", "read": ["b"]}], "note": "a"},
        ),
        "scorecard": (
            asked(judging.scorecard(1, 9)),
            {"signal": signal, "direction": "up", "ticks": 3},
        ),
        "review": (asked(judging.review()), {"reason": "Sound.", "verdict": "approve"}),
        "picture": (asked(judging.read_picture(b"", ["winner"], [])), {"winner": "for"}),
        "infer": (asked(questions.inference(models, _WORDS, {})), {"answer": "Tea."}),
        "draft": (
            asked(questions.draft(models, _WORDS, "")),
            {"stages": [{"id": "a", "needs": [], "kind": "run", "text": "make"}], "verify": ["x"]},
        ),
        "action": (asked(next_action(models, [], "", {}, **facts)), _ACTION),
        "small form": (small("read_form", _WORDS), "Options: Tea | coffee"),
        "small vote": (small("vote", _THOUGHT), "It is sound."),
        "small score": (small("score", _DECISION), "Tea is warm."),
        "small advice": (small("advise", _DECISION, _FINDING), "it is warm"),
    }


def _bodies(answer):
    if isinstance(answer, str):
        words = (" for", " against", "Tea", " with", '"')
        tokens = [{"token": each, "logprob": -1.5} for each in words]
        return [completion(answer, logprobs={"content": [{"top_logprobs": tokens}]}).body]
    said = json.dumps(answer)
    usage = {"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.5}}
    return [
        *({"choices": [{"message": {"content": said}}]} for _ in range(3)),
        completion(f"<think>Well.</think>\n```json\n{said}\n```").body,
        completion([{"text": f"{said} <think>So.</think>"}]).body | {"usage": usage},
        {"choices": [{"message": {"reasoning": said}}], "error": {"code": 429}},
    ]


@contextmanager
def replies(folder):
    pair = pairs(scripted_settings())[0]
    readers = _readers(pair)

    def read(part, content):
        body = content.decode(errors="replace").replace("\0", "")
        failure_of(status_inside(body) or 400, body)
        assert 0 <= (billed_micros(pair, body) or 0) < 2**63
        # Only a call turns an invalid reply into no answer, so one raised after it would escape.
        with suppress(NoAnswer if part.startswith("small") else InvalidReply):
            require_storable(readers[part][0](body))
            return True
        return False

    yield (
        read,
        [(part, json.dumps(body)) for part, (_, said) in readers.items() for body in _bodies(said)],
    )


def require_storable(value):
    """PostgreSQL takes neither a NUL nor half of a surrogate pair."""
    if isinstance(value, Untrusted | str):
        assert b"\0" not in getattr(value, "unquoted", value).encode()
    elif isinstance(value, dict | list | tuple):
        for each in value.items() if isinstance(value, dict) else value:
            require_storable(each)
    elif is_dataclass(value) or isinstance(value, BaseModel):
        require_storable(vars(value))
