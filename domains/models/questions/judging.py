"""The questions about a change: what it should move, whether its patch is sound, how it did."""

from dataclasses import dataclass
from typing import Final, Literal, get_args

from contract.signals import SIGNAL_MEANINGS, Signal
from contract.tasks import Direction, Grade
from contract.text import Untrusted
from mind.cage import is_engagement
from mind.tasks import GRADE_MARGIN
from substrate.llm import replies
from substrate.llm.by_schema import TEXT, Json, Question, choice_of, object_of

Verdict = Literal["approve", "reject", "tampering"]

_SCORECARD_MAX_TOKENS: Final = 60


@dataclass(frozen=True)
class Scorecard:
    signal: Signal
    direction: Direction
    ticks: int


def scorecard(least: int, most: int, **facts: object) -> Question[Scorecard | None]:
    """Its answer is None for a scorecard that aims at engagement."""

    def parse(reply: Json) -> Scorecard | None:
        if is_engagement(str(reply.get("signal"))):
            return None
        return Scorecard(
            replies.one_of(reply.get("signal"), SIGNAL_MEANINGS),
            replies.one_of(reply.get("direction"), get_args(Direction)),
            replies.whole_number(reply.get("ticks"), least, most),
        )

    schema = object_of(
        signal=choice_of(list(SIGNAL_MEANINGS)),
        direction=choice_of(get_args(Direction)),
        ticks={"type": "integer", "minimum": least, "maximum": most},
    )
    facts |= {"meanings": SIGNAL_MEANINGS, "least": least, "most": most}
    return Question(
        "scorecard", facts, schema, parse, _SCORECARD_MAX_TOKENS, framing="change/scorecard"
    )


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
