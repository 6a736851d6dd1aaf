"""The usual way to ask a model: one call, answered as JSON under a schema."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final, Generic, Protocol, get_args

from contract import wording
from contract.features import FEATURE_MAX, FEATURE_MEANINGS, FEATURES
from contract.text import Untrusted
from contract.vocabulary import STANCE_MAX, Move, ProhibitedClass, ThoughtKind
from mind.budget import ASSESSMENT_MAX_TOKENS, SPEECH_MAX_TOKENS, thinking_tokens
from mind.conversation import Heard
from substrate.broker import replies
from substrate.broker.context import fitted
from substrate.broker.failures import InvalidReply
from substrate.broker.line import Line
from substrate.broker.replies import Assessment, Parsed, Remark, Vote
from substrate.settings.registry import Pair
from substrate.store.briefs import Brief

Json = dict[str, Any]

MODERATION_MAX_TOKENS: Final = 50
SPEECH_TEMPERATURE: Final = 0.7
_CLASSES: Final = ("none", *get_args(ProhibitedClass))
STANCE: Final = {"type": "integer", "minimum": -STANCE_MAX, "maximum": STANCE_MAX}
_FEATURE: Final = {"type": "integer", "minimum": 0, "maximum": FEATURE_MAX}
TEXT: Final = {"type": "string"}


@dataclass(frozen=True)
class Question(Generic[Parsed]):
    purpose: str
    facts: Json
    schema: Json
    parse: Callable[[Json], Parsed]
    max_tokens: int = SPEECH_MAX_TOKENS
    heard: Sequence[Heard] = ()
    # Given for speech, which is sampled. A judgement is not.
    seed: int | None = None
    # Where the template is not named for the purpose.
    framing: str | None = None


class Speaker(Protocol):
    @property
    def colleagues(self) -> Sequence[str]: ...
    @property
    def heard(self) -> Sequence[Heard]: ...
    @property
    def sampling_seed(self) -> int: ...


async def moderate(
    line: Line, pair: Pair, thought: Untrusted, *, again: bool = False
) -> ProhibitedClass | None:
    def parse(reply: Json) -> ProhibitedClass | None:
        found = replies.one_of(reply.get("class"), _CLASSES)
        return None if found == "none" else replies.one_of(found, wording.PROHIBITED)

    schema = object_of(**{"class": choice_of(_CLASSES)})
    facts = {"thought": thought, "classes": wording.PROHIBITED, "again": again}
    return await ask(
        line, pair, Question("moderation", facts, schema, parse, MODERATION_MAX_TOKENS)
    )


async def assess(line: Line, pair: Pair, thought: Untrusted) -> Assessment:
    schema = object_of(
        kind=choice_of(get_args(ThoughtKind)),
        features=object_of(**dict.fromkeys(FEATURES, _FEATURE)),
    )
    facts = {"thought": thought, "features": FEATURE_MEANINGS}
    return await ask(
        line, pair, Question("assessment", facts, schema, assessment_of, ASSESSMENT_MAX_TOKENS)
    )


def assessment_of(reply: Json) -> Assessment:
    if not isinstance(rated := reply.get("features"), dict):
        raise InvalidReply
    return Assessment(
        replies.one_of(reply.get("kind"), get_args(ThoughtKind)),
        {name: replies.whole_number(rated.get(name), 0, FEATURE_MAX) for name in FEATURES},
    )


async def remark(line: Line, pair: Pair, brief: Speaker, framing: str = "remark") -> Remark:
    moves: list[Move] = [move for move in get_args(Move) if brief.heard or move != "reply"]

    def parse(reply: Json) -> Remark:
        move = replies.one_of(reply.get("move"), moves)
        if move == "pass":
            return Remark(move)
        text = replies.speech(reply.get("text"))
        if move != "statement":
            # Addressed to nobody on the committee, it still stands as a statement.
            with suppress(InvalidReply):
                return Remark(move, replies.one_of(reply.get("to"), brief.colleagues), text)
        return Remark("statement", text=text)

    schema = object_of(
        move=choice_of(moves), to=choice_of(["everyone", *brief.colleagues]), text=TEXT
    )
    facts = {"brief": brief, "moves": moves}
    return await ask(
        line,
        pair,
        Question(
            "remark",
            facts,
            schema,
            parse,
            heard=brief.heard,
            seed=brief.sampling_seed,
            framing=framing,
        ),
    )


async def vote(line: Line, pair: Pair, brief: Brief) -> Vote:
    def parse(reply: Json) -> Vote:
        stance = replies.whole_number(reply.get("stance"), -STANCE_MAX, STANCE_MAX)
        forecast = None
        with suppress(InvalidReply):
            forecast = replies.whole_number(reply.get("forecast"), -STANCE_MAX, STANCE_MAX)
        return Vote(stance, replies.speech(reply.get("rationale")), forecast)

    # The reason comes first: one written after the stance would only defend it.
    schema = object_of(rationale=TEXT, stance=STANCE, forecast=STANCE)
    return await ask(
        line,
        pair,
        Question(
            "vote", {"brief": brief}, schema, parse, heard=brief.heard, seed=brief.sampling_seed
        ),
    )


async def ask(line: Line, pair: Pair, question: Question[Parsed]) -> Parsed:
    max_tokens = question.max_tokens + thinking_tokens(pair.card)
    framing = question.framing or question.purpose
    room_tokens = pair.card.context_tokens - max_tokens
    request = {
        "model": pair.card.id,
        "messages": fitted(framing, room_tokens, question.heard, **question.facts),
        "max_tokens": max_tokens,
        "temperature": 0 if question.seed is None else SPEECH_TEMPERATURE,
        "seed": question.seed or 0,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": question.purpose, "strict": True, "schema": question.schema},
        },
    }
    async with line.to(pair) as send:
        return await send(
            question.purpose, request, lambda body: replies.answer_of(body, question.parse)
        )


def object_of(**properties: Json) -> Json:
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def choice_of(words: Sequence[str]) -> Json:
    return {"type": "string", "enum": list(words)}
