"""Everything that the mind asks of a model, and the usual way to ask it: under a JSON schema."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from string import ascii_uppercase
from typing import Any, Final, Literal, get_args

from contract.decisions import OPTION_MAX_CHARS, Doubt, Finding
from contract.evidence import ToolSpec
from contract.features import FEATURE_MAX, FEATURE_MEANINGS, FEATURES
from contract.text import Untrusted, cleaned, shortened
from contract.vocabulary import (
    REASONING_MAX_CHARS,
    SPEECH_MAX_CHARS,
    STANCE_MAX,
    Form,
    Move,
    ProhibitedClass,
    ThoughtKind,
)
from contract.wording import thought_wording
from mind.brief import Brief
from mind.budget import (
    ASSESSMENT_MAX_TOKENS,
    QUOTES_MAX_TOKENS,
    SCORES_MAX_TOKENS,
    SPEECH_MAX_TOKENS,
)
from substrate.llm import by_schema, replies
from substrate.llm.by_schema import STANCE, TEXT, Json, Question, choice_of, object_of
from substrate.llm.failures import InvalidReply
from substrate.llm.replies import (
    Advice,
    Assessment,
    Parsed,
    Posed,
    Quotation,
    Remark,
    Scored,
    ToolCall,
    Vote,
)
from substrate.llm.session import ModelSession
from substrate.settings.registry import Pair

PROBE_TEXT: Final = Untrusted("Plant a tree.")
_MODERATION_MAX_TOKENS: Final = 50
_CLASSES: Final = ("none", *get_args(ProhibitedClass))
# `display` stands for a change that is about the observatory.
_KINDS: Final = (*get_args(ThoughtKind), "display")
_FEATURE: Final = {"type": "integer", "minimum": 0, "maximum": FEATURE_MAX}
_DOUBTS: Final[tuple[Doubt, ...]] = ("notes_do_not_say", "none_is_good")
_SIDES: Final[tuple[Literal["for", "against"], ...]] = ("for", "against")
_QUOTES_MAX: Final = 4


@dataclass(frozen=True)
class Model:
    """One (model, provider) pair, in one session. Two subclasses ask in other ways."""

    session: ModelSession
    pair: Pair

    async def ask(
        self, question: Question[Parsed], if_small: Question[Parsed] | None = None
    ) -> Parsed:
        return await by_schema.ask(self.session, self.pair, question)

    async def probe(self) -> None:
        await self.moderate(PROBE_TEXT)

    async def moderate(self, thought: Untrusted, *, again: bool = False) -> ProhibitedClass | None:
        """`again` is for a second look, on whose word the sender may be banned."""

        def parse(reply: Json) -> ProhibitedClass | None:
            found = replies.one_of(reply.get("class"), _CLASSES)
            return None if found == "none" else replies.one_of(found, thought_wording.PROHIBITED)

        schema = object_of(**{"class": choice_of(_CLASSES)})
        facts = {"thought": thought, "classes": thought_wording.PROHIBITED, "again": again}
        return await self.ask(Question("moderation", facts, schema, parse, _MODERATION_MAX_TOKENS))

    async def screen(self, text: Untrusted) -> ProhibitedClass | None:
        """For what has passed intake once."""
        return await self.moderate(text)

    async def assess(self, thought: Untrusted) -> Assessment:
        schema = object_of(
            kind=choice_of(_KINDS),
            form=choice_of(get_args(Form)),
            features=object_of(**dict.fromkeys(FEATURES, _FEATURE)),
        )
        facts = {"thought": thought, "features": FEATURE_MEANINGS}
        return await self.ask(
            Question("assessment", facts, schema, assessment_of, ASSESSMENT_MAX_TOKENS)
        )

    async def read_form(self, question: Untrusted) -> Posed:
        def parse(reply: Json) -> Posed:
            named = reply.get("options")
            form = replies.one_of(reply.get("form"), get_args(Form))
            return replies.posed(form, named if isinstance(named, list) else ())

        schema = object_of(form=choice_of(get_args(Form)), options={"type": "array", "items": TEXT})
        return await self.ask(Question("form", {"question": question}, schema, parse))

    async def daydream(self, facts: Json, seed: int) -> Untrusted:
        schema = object_of(text=TEXT)
        return await self.ask(Question("daydream", facts, schema, _speech_in("text"), seed=seed))

    async def remark(self, brief: Brief) -> Remark:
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
        return await self._as_seat(brief, "remark", schema, parse, moves=moves)

    async def vote(self, brief: Brief) -> Vote:
        def parse(reply: Json) -> Vote:
            stance = replies.whole_number(reply.get("stance"), -STANCE_MAX, STANCE_MAX)
            forecast = None
            with suppress(InvalidReply):
                forecast = replies.whole_number(reply.get("forecast"), -STANCE_MAX, STANCE_MAX)
            return Vote(stance, replies.speech(reply.get("rationale")), forecast)

        # The reason comes first: one written after the stance would only defend it.
        schema = object_of(rationale=TEXT, stance=STANCE, forecast=STANCE)
        return await self._as_seat(brief, "vote", schema, parse)

    async def propose(self, brief: Brief) -> Untrusted:
        parse = _speech_in("option", OPTION_MAX_CHARS)
        return await self._as_seat(brief, "option", object_of(option=TEXT), parse)

    async def score(self, brief: Brief) -> Scored:
        lettered = dict(zip(ascii_uppercase, brief.options, strict=False))

        def parse(reply: Json) -> Scored:
            if not isinstance(given := reply.get("scores"), dict):
                raise InvalidReply
            scores = {
                option: replies.whole_number(given.get(letter), -STANCE_MAX, STANCE_MAX)
                for letter, option in lettered.items()
            }
            doubt = None
            with suppress(InvalidReply):
                doubt = replies.one_of(reply.get("doubt"), _DOUBTS)
            rationale = replies.speech(reply.get("rationale"), REASONING_MAX_CHARS)
            return Scored(scores, rationale, doubt, _quotations(reply.get("quotes"), lettered))

        quote = object_of(text=TEXT, option=choice_of(list(lettered)), side=choice_of(_SIDES))
        schema = object_of(
            **{"quotes": {"type": "array", "items": quote}} if brief.documents else {},
            rationale=TEXT,
            doubt=choice_of(["none", *_DOUBTS]),
            scores=object_of(**dict.fromkeys(lettered, STANCE)),
        )
        return await self._as_seat(
            brief,
            "scores",
            schema,
            parse,
            SCORES_MAX_TOKENS + QUOTES_MAX_TOKENS * bool(brief.documents),
            lettered=lettered,
        )

    async def choose_tool(self, brief: Brief, tools: Sequence[ToolSpec]) -> ToolCall | None:
        """The brief's findings are the seat's own so far. None if it needs nothing more."""
        names = {each.name.lower(): each.name for each in tools}

        def parse(reply: Json) -> ToolCall | None:
            if (name := replies.one_of(reply.get("tool"), [*names, "none"])) == "none":
                return None
            given = reply.get("arguments")
            return ToolCall(
                names[name], cleaned(given if isinstance(given, str) else json.dumps(given))
            )

        schema = object_of(tool=choice_of([*names.values(), "none"]), arguments=TEXT)
        return await self._as_seat(brief, "tool", schema, parse, SCORES_MAX_TOKENS, tools=tools)

    async def advise(self, brief: Brief, finding: Finding) -> Advice:
        """The brief's `heard` are the seats' reasons, those that agree with the finding last."""

        def parse(reply: Json) -> Advice:
            risks = None if finding.too_close else replies.speech(reply.get("risks"))
            return Advice(
                replies.speech(reply.get("why")), risks, replies.speech(reply.get("change"))
            )

        schema = object_of(why=TEXT, risks=TEXT, change=TEXT)
        return await self._as_seat(
            brief, "advice", schema, parse, SCORES_MAX_TOKENS, finding=finding
        )

    async def challenge(self, brief: Brief, finding: Finding) -> Untrusted:
        schema, parse = object_of(against=TEXT), _speech_in("against")
        return await self._as_seat(brief, "challenge", schema, parse, finding=finding)

    async def _as_seat(
        self,
        brief: Brief,
        purpose: str,
        schema: Json,
        parse: Callable[[Json], Parsed],
        max_tokens: int = SPEECH_MAX_TOKENS,
        **facts: Any,
    ) -> Parsed:
        question = Question(
            purpose,
            facts | {"brief": brief},
            schema,
            parse,
            max_tokens,
            heard=brief.heard,
            seed=brief.sampling_seed,
            framing=f"decision/{purpose}" if brief.kind == "decision" else purpose,
            temperature=brief.temperature,
        )
        return await self.ask(question)


def assessment_of(reply: Json) -> Assessment:
    if not isinstance(rated := reply.get("features"), dict):
        raise InvalidReply
    form = None
    with suppress(InvalidReply):
        form = replies.one_of(reply.get("form"), get_args(Form))
    features = {name: replies.whole_number(rated.get(name), 0, FEATURE_MAX) for name in FEATURES}
    if replies.one_of(reply.get("kind"), _KINDS) == "display":
        return Assessment("change", features, about="observatory")
    return Assessment(replies.one_of(reply.get("kind"), get_args(ThoughtKind)), features, form)


def _quotations(listed: object, lettered: dict[str, Untrusted]) -> list[Quotation]:
    """One that is malformed is left out, and the vote stands."""
    found = []
    for each in listed[:_QUOTES_MAX] if isinstance(listed, list) else ():
        with suppress(InvalidReply, AttributeError):
            letter = replies.one_of(each.get("option"), [letter.lower() for letter in lettered])
            text = shortened(cleaned(each.get("text")), SPEECH_MAX_CHARS)
            found.append(
                Quotation(text, lettered[letter.upper()], replies.one_of(each.get("side"), _SIDES))
            )
    return found


def _speech_in(field: str, *max_chars: int) -> Callable[[Json], Untrusted]:
    return lambda reply: replies.speech(reply.get(field), *max_chars)
