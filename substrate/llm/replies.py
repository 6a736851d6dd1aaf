"""Reads what a model sent back. Whatever does not fit raises InvalidReply."""

import json
import math
import re
from collections.abc import Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Final, Literal, TypeVar

from contract.decisions import OPTION_MAX_CHARS, OPTIONS_MAX, Doubt
from contract.soliciting import without_pleas
from contract.text import Untrusted, cleaned, shortened
from contract.vocabulary import SPEECH_MAX_CHARS, Form, Move, ThoughtKind, Topic
from mind.options import sameness
from substrate.llm.failures import CutOff, Filtered, InvalidReply

Word = TypeVar("Word", bound=str)
Parsed = TypeVar("Parsed")

_DECODER: Final = json.JSONDecoder(strict=False)
_OBJECT_START: Final = re.compile(r'\{\s*"')
_OPENINGS_TRIED: Final = 5
# Each family has its own tags for reasoning, so any that ends before the answer is taken for one.
_START_TAG: Final = re.compile(r"\s*(<[\w:|-]+>|\[\w+\]|◁\w+▷)")
_END_TAG: Final = re.compile(r"(?i)<\|?/[\w:|-]+>|\[/\w+\]|◁/\w+▷|<\|(end_\w+|message)\|>|<\w+\|>")
_ANSWER_TAG: Final = re.compile(r"(?i)answer|json|response|output|result|final|solution|box")
_REASONING_TAG: Final = re.compile(r"(?i)think|thought|reason|analysis|channel|scratch")
_REASONING_AT_END: Final = re.compile(
    r"(?is)(?<=\})\s*<(\w*(?:think|thought|reason)\w*)>.*</\1>\s*$"
)


@dataclass(frozen=True)
class Assessment:
    kind: ThoughtKind
    features: dict[str, int]
    # It counts only for a question.
    form: Form | None = None
    about: Topic | None = None


@dataclass(frozen=True)
class Posed:
    """What kind of answer a question wants, and any options that it names itself."""

    form: Form
    options: tuple[Untrusted, ...] = ()


@dataclass(frozen=True)
class Remark:
    move: Move
    to: str | None = None
    text: Untrusted | None = None


@dataclass(frozen=True, repr=False)
class Vote:
    stance: int
    rationale: Untrusted
    forecast: int | None = None


@dataclass(frozen=True, repr=False)
class Quotation:
    """Words that a seat says are in the notes. Nothing has checked that yet."""

    text: Untrusted
    option: Untrusted
    side: Literal["for", "against"]


@dataclass(frozen=True, repr=False)
class ToolCall:
    tool: str
    # Meant to be a JSON object.
    arguments: Untrusted


@dataclass(frozen=True, repr=False)
class Scored:
    """A seat's vote on a decision."""

    scores: dict[Untrusted, int]
    rationale: Untrusted
    doubt: Doubt | None = None
    quotations: Sequence[Quotation] = ()


@dataclass(frozen=True)
class Advice:
    """The chair's part of a recommendation."""

    why: Untrusted
    risks: Untrusted | None
    would_change: Untrusted


def decoded(text: str) -> dict[str, Any]:
    """The JSON object in the text, whatever fence or preface stands around it.

    Two that differ are no answer: one of them may be quoted from the thought.
    """
    found: list[dict[str, Any]] = []
    end = 0
    for _ in range(_OPENINGS_TRIED):
        if (opening := _OBJECT_START.search(text, end)) is None:
            break
        end = opening.end()
        with suppress(ValueError, RecursionError):
            value, end = _DECODER.raw_decode(text, opening.start())
            found.append(value)
    if not found or any(each != found[0] for each in found) or _OBJECT_START.search(text, end):
        raise InvalidReply
    return found[0]


def first_choice(body: str) -> dict[str, Any]:
    match decoded(body):
        case {"choices": [dict() as choice, *_]}:
            return choice
    raise InvalidReply


def content_of(body: str) -> str:
    """What the model said after it had finished thinking."""
    match first_choice(body):
        case {"message": {"content": str() as content}}:
            pass
        case {"message": {"content": [*parts]}}:
            texts = (part.get("text") for part in parts if isinstance(part, dict))
            content = "".join(text for text in texts if isinstance(text, str))
        case _:
            raise InvalidReply
    if content.lstrip().startswith(("{", "```")):
        return _REASONING_AT_END.sub("", content)
    return _after_reasoning(content)


def _after_reasoning(content: str) -> str:
    """Some chat templates open the reasoning themselves, so only its end is in the reply."""
    tags = _END_TAG.finditer(content)
    ends = [end for end in tags if _REASONING_TAG.search(end[0]) or not _ANSWER_TAG.search(end[0])]
    answered = [end for end in ends if _OBJECT_START.search(content, end.end())]
    opening = _START_TAG.match(content)
    reasons = opening is not None and _REASONING_TAG.search(opening[0])
    if ends := answered or [end for end in ends if reasons or "think" in end[0]]:
        return content[ends[-1].end() :]
    return "" if reasons else content.partition("<think>")[0]


def _answer_in(body: str, *, finished: bool) -> str:
    """A server whose reasoning parser misses the end of the reasoning files all of it there."""
    message: Any = first_choice(body).get("message")
    match message:
        case {"reasoning_content": str(said)} | {"reasoning": str(said)} if (
            finished and not str(message.get("content") or "").strip()
        ):
            return _after_reasoning(said)
    return content_of(body)


def answer_of(body: str, parse: Callable[[dict[str, Any]], Parsed]) -> Parsed:
    choice = first_choice(body)
    message = choice.get("message")
    refused = isinstance(message, dict) and message.get("refusal")
    if refused or choice.get("finish_reason") == "content_filter":
        raise Filtered
    cut_off = choice.get("finish_reason") == "length"
    try:
        content = _answer_in(body, finished=not cut_off).strip()
        # What a model says on its way to an answer is not the answer.
        if cut_off and not (content.startswith("{") and content.endswith("}")):
            raise InvalidReply
        return parse(decoded(content))
    except InvalidReply:
        if cut_off:
            raise CutOff from None
        raise


def whole_number(value: object, low: int, high: int) -> int:
    """Rounds and clamps a number, even one that came in quotes."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        raise InvalidReply
    try:
        number = float(value)
    except (ValueError, OverflowError):
        raise InvalidReply from None
    if not math.isfinite(number):
        raise InvalidReply
    return min(max(round(number), low), high)


def one_of(value: object, allowed: Collection[Word]) -> Word:
    for word in allowed:
        if isinstance(value, str) and value.strip().lower() == word:
            return word
    raise InvalidReply


def string(value: object) -> str:
    if not isinstance(value, str):
        raise InvalidReply
    return value


def listed(value: object) -> list[Any]:
    if not isinstance(value, list):
        raise InvalidReply
    return value


def objects(value: object) -> list[dict[str, Any]]:
    if not all(isinstance(each, dict) for each in listed(value)):
        raise InvalidReply
    return listed(value)


def speech(value: object, max_chars: int = SPEECH_MAX_CHARS) -> Untrusted:
    if not isinstance(value, str) or not (text := cleaned(value)):
        raise InvalidReply
    return without_pleas(shortened(text, max_chars))


def posed(form: Form, named: Sequence[object]) -> Posed:
    """Without two usable options it is an open question, for which the seats propose some."""
    if form != "options":
        return Posed(form)
    options = [cleaned(" ".join(each.split())) for each in named if isinstance(each, str)]
    distinct = {sameness(o): o for o in options if 0 < len(o.unquoted) <= OPTION_MAX_CHARS}
    usable = 2 <= len(distinct) <= OPTIONS_MAX
    return Posed(form, tuple(distinct.values())) if usable else Posed("open")
