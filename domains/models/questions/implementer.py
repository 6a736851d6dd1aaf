"""What the implementer is asked: a plan, and then one typed edit for each of its stages."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Literal, get_args

from contract.agent import HUE_MAX, NAME_MAX_CHARS, WEIGHT_MAX, AgentFile
from contract.errors import nearest
from contract.features import CONTRACT_VERSION, FEATURES
from contract.hooks import SIGNATURE
from contract.text import Untrusted, cleaned, printable
from contract.vocabulary import AgentKind, Framing
from domains.roster.drafting import Draft, Impossible
from domains.roster.framings import FRAMING_MAX_CHARS
from mind.chance import draw
from substrate.llm import replies
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.failures import InvalidReply

Action = Literal[
    "add_agent", "set_weights", "set_words", "set_hook", "retire_agent", "set_framing", "write_file"
]
Edit = Callable[[Draft], None]

STAGES_MAX: Final = 4
_PLAN_MAX_TOKENS: Final = 400
_STEP_MAX_TOKENS: Final = 40
_EDIT_MAX_TOKENS: Final = 400
_CODE_MAX_TOKENS: Final = 1200
_WEIGHT: Final = {"type": "integer", "minimum": -WEIGHT_MAX, "maximum": WEIGHT_MAX}
_VALUES: Final = {
    "type": "array",
    "items": object_of(feature=choice_of(FEATURES), weight=_WEIGHT),
    "minItems": 1,
    "maxItems": 8,
}


@dataclass(frozen=True, repr=False)
class Stage:
    """One edit in the implementer's plan."""

    goal: Untrusted
    action: Action
    target: str
    after: Sequence[int]
    # Other files of the renderer that it wants to see.
    read: Sequence[str] = ()

    @property
    def name(self) -> str:
        """The target as an agent's name."""
        return "-".join(re.findall("[a-z0-9]+", self.target.lower()))[:NAME_MAX_CHARS].strip("-")

    @property
    def path(self) -> str | None:
        """The file that it writes, where the implementer chooses that itself."""
        if self.action == "set_framing":
            return (
                f"framings/{self.target.lower().removeprefix('framings/').removesuffix('.md')}.md"
            )
        return self.target if self.action == "write_file" else None


@dataclass(frozen=True, repr=False)
class Plan:
    """The stages in which the implementer will write a patch."""

    stages: dict[int, Stage]
    note: Untrusted


def plan(seed: int, **facts: object) -> Question[Plan]:
    def parse(reply: Json) -> Plan:
        if len(listed := replies.objects(reply.get("stages"))) > STAGES_MAX:
            raise InvalidReply
        stages = {
            number: Stage(
                replies.speech(each.get("goal")),
                replies.one_of(each.get("action"), get_args(Action)),
                printable(replies.string(each.get("target"))).strip(),
                [replies.whole_number(n, 0, 99) for n in replies.listed(each.get("after", []))],
            )
            for number, each in enumerate(listed, 1)
        }
        return Plan(stages, cleaned("") if stages else replies.speech(reply.get("note")))

    after = {"type": "array", "items": {"type": "integer"}, "maxItems": STAGES_MAX}
    stage = object_of(goal=TEXT, action=choice_of(get_args(Action)), target=TEXT, after=after)
    schema = object_of(stages={"type": "array", "items": stage, "maxItems": STAGES_MAX}, note=TEXT)
    return Question(
        "plan",
        facts | {"most": STAGES_MAX},
        schema,
        parse,
        _PLAN_MAX_TOKENS,
        seed=seed,
        framing="change/plan",
    )


def single_step(seed: int, thought: Untrusted, named: Sequence[str]) -> Question[Plan]:
    """For a small model, which invents targets when it may plan freely."""
    actions: list[Action] = ["add_agent", "set_framing"]
    actions += ["set_weights", "set_words", "retire_agent"] if named else []

    def parse(reply: Json) -> Plan:
        action = replies.one_of(reply.get("action"), actions)
        target = replies.string(reply.get("target"))
        if action != "add_agent":
            target = nearest(target, get_args(Framing) if action == "set_framing" else named)
        return Plan(
            {1: Stage(replies.speech(thought.unquoted), action, printable(target), ())}, cleaned("")
        )

    schema = object_of(action=choice_of(actions), target=TEXT)
    return Question(
        "plan",
        {"thought": thought},
        schema,
        parse,
        _STEP_MAX_TOKENS,
        seed=seed,
        framing="small/plan",
    )


def edit(stage: Stage, draft: Draft, seed: int, **facts: object) -> Question[Edit]:
    """Raises Impossible for a stage whose target is not there."""
    fields: Json = {"text": TEXT}
    if stage.action == "add_agent":
        fields = {
            "description": TEXT,
            "persona": TEXT,
            "kind": choice_of(get_args(AgentKind)),
            "values": _VALUES,
        }
    elif stage.action == "set_weights":
        fields = {"values": _VALUES}
    facts |= {
        "action": stage.action,
        "goal": stage.goal,
        "target": Untrusted(stage.target),
        "current": _current(stage, draft),
        "features": FEATURES,
        "kinds": get_args(AgentKind),
        "signature": SIGNATURE,
        "framing_chars": FRAMING_MAX_CHARS,
    }
    tokens = _CODE_MAX_TOKENS if stage.action in ("set_hook", "write_file") else _EDIT_MAX_TOKENS
    return Question(
        stage.action,
        facts,
        object_of(**fields),
        lambda reply: _edit_of(stage, reply),
        tokens,
        seed=seed,
        framing="change/edit",
    )


def _current(stage: Stage, draft: Draft) -> Untrusted | None:
    if stage.action == "add_agent":
        if not stage.name:
            raise Impossible("A new agent needs a name, of letters and hyphens.")
        return None
    if stage.action == "set_hook":
        return draft.agent(stage.name).hook
    content = draft.files.get(stage.path or draft.path_of(stage.name), b"")
    return Untrusted(content.decode(errors="replace"))


def _edit_of(stage: Stage, reply: Json) -> Edit:
    if stage.action == "add_agent":
        agent = _agent(stage, reply)
        return lambda draft: draft.add(agent)
    if stage.action == "set_weights":
        weights = _weights(reply)
        return lambda draft: draft.set_weights(stage.name, weights)
    text = printable(replies.string(reply.get("text")))
    if path := stage.path:
        return lambda draft: draft.write(path, text)
    if stage.action == "set_hook":
        return lambda draft: draft.set_hook(stage.name, text)
    return lambda draft: draft.set_words(stage.name, Untrusted(text))


def _agent(stage: Stage, reply: Json) -> AgentFile:
    """Not validated here: the checks say what is wrong with it, in words that can be fed back."""
    return AgentFile.model_construct(
        contract_version=CONTRACT_VERSION,
        name=stage.name,
        kind=replies.one_of(reply.get("kind"), get_args(AgentKind)),
        description=cleaned(replies.string(reply.get("description"))),
        hue=draw(0, stage.name) % (HUE_MAX + 1),
        values={name: weight for name, weight in _weights(reply).items() if weight},
        persona=cleaned(replies.string(reply.get("persona"))),
    )


def _weights(reply: Json) -> dict[str, int]:
    return {
        replies.one_of(each.get("feature"), FEATURES): replies.whole_number(
            each.get("weight"), -WEIGHT_MAX, WEIGHT_MAX
        )
        for each in replies.objects(reply.get("values"))
    }
