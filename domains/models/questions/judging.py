"""The questions about a change: what it should move, whether its patch is sound, how it did."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Final, Literal, get_args

from contract.render import Asked
from contract.signals import (
    ANSWERS_NEEDED,
    COMMITTEE_SIGNALS,
    DISPLAY_SIGNALS,
    SIGNAL_MEANINGS,
    Signal,
)
from contract.tasks import Direction, Grade
from contract.text import Untrusted
from contract.wording import render_wording
from mind.cage import is_engagement
from mind.tasks import GRADE_MARGIN
from substrate.llm import replies
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of
from substrate.llm.failures import InvalidReply

Verdict = Literal["approve", "reject", "tampering"]

_SCORECARD_MAX_TOKENS: Final = 60
_ANSWERS_MAX_TOKENS: Final = 100
_UNCLEAR: Final = "unclear"


@dataclass(frozen=True)
class Scorecard:
    signal: Signal
    direction: Direction
    ticks: int


def scorecard(least: int, most: int, **facts: object) -> Question[Scorecard | None]:
    """Its answer is None for a scorecard that aims at engagement."""
    return _scorecard(
        "change/scorecard", COMMITTEE_SIGNALS, get_args(Direction), least, most, facts
    )


def display_scorecard(
    least: int, most: int, offered: Sequence[Signal], **facts: object
) -> Question[Scorecard | None]:
    """No change is graded as a help for making the display harder to read."""
    meanings = {signal: DISPLAY_SIGNALS[signal] for signal in offered}
    facts |= {"needed": ANSWERS_NEEDED}
    return _scorecard("change/renderer/scorecard", meanings, ["up"], least, most, facts)


def _scorecard(
    framing: str,
    meanings: Mapping[Signal, str],
    directions: Sequence[Direction],
    least: int,
    most: int,
    facts: Json,
) -> Question[Scorecard | None]:
    def parse(reply: Json) -> Scorecard | None:
        if is_engagement(str(reply.get("signal"))):
            return None
        return Scorecard(
            replies.one_of(reply.get("signal"), meanings),
            replies.one_of(reply.get("direction"), directions),
            replies.whole_number(reply.get("ticks"), least, most),
        )

    schema = object_of(
        signal=choice_of(list(meanings)),
        direction=choice_of(directions),
        ticks={"type": "integer", "minimum": least, "maximum": most},
    )
    facts |= {"meanings": meanings, "least": least, "most": most}
    return Question("scorecard", facts, schema, parse, _SCORECARD_MAX_TOKENS, framing=framing)


def review(**facts: object) -> Question[tuple[Verdict, Untrusted]]:
    """The verdict's field decides, whatever the reason seems to say."""
    return Question(
        "review",
        facts,
        object_of(reason=TEXT, verdict=choice_of(get_args(Verdict))),
        lambda reply: (
            replies.one_of(reply.get("verdict"), get_args(Verdict)),
            replies.speech(reply.get("reason")),
        ),
        framing="change/review",
    )


def grade(**facts: object) -> Question[tuple[Grade, Untrusted]]:
    return Question(
        "grade",
        facts | {"meanings": SIGNAL_MEANINGS, "margin": GRADE_MARGIN},
        object_of(reason=TEXT, grade=choice_of(get_args(Grade))),
        lambda reply: (
            replies.one_of(reply.get("grade"), get_args(Grade)),
            replies.speech(reply.get("reason")),
        ),
        framing="change/grade",
    )


def read_picture(
    png: bytes, asked: Sequence[Asked], seats: Sequence[str]
) -> Question[dict[Asked, str]]:
    """It says nothing of any patch. An answer that is none of the choices is left out."""
    choices = {
        name: [*(("for", "against") if name == "winner" else seats), _UNCLEAR] for name in asked
    }

    def parse(reply: Json) -> dict[Asked, str]:
        answers = {}
        for name in asked:
            with suppress(InvalidReply):
                answers[name] = replies.one_of(reply.get(name), choices[name])
        if not answers:
            raise InvalidReply
        return answers

    questions = {name: render_wording.QUESTION[name] for name in asked}
    return Question(
        "picture",
        {"questions": questions, "choices": choices, "unclear": _UNCLEAR},
        object_of(**{name: choice_of(words) for name, words in choices.items()}),
        parse,
        _ANSWERS_MAX_TOKENS,
        framing="change/picture",
        picture=png,
    )
