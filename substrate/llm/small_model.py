"""How a small model is asked. It reasons in words first, and its stance is read from its odds.

Measured on the embedded model: asked for a number it is at chance, it is taken in by a proposal's
tone unless that is first restated, and it copies any reason that it is shown.
"""

import json
import re
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, replace
from typing import Any, Final

from contract.decisions import OPTION_MAX_CHARS, Doubt, Finding
from contract.evidence import ToolSpec
from contract.text import Untrusted
from contract.vocabulary import REASONING_MAX_CHARS, STANCE_MAX
from mind.brief import Brief
from mind.conversation import Heard
from mind.options import are_yes_and_no, sameness
from prompts.render import Message, spoken
from substrate.llm import replies
from substrate.llm.by_logprobs import Calls, Speech
from substrate.llm.by_schema import Json, Question
from substrate.llm.call_context import REASONING, RESTATEMENT
from substrate.llm.context_window import fitted
from substrate.llm.failures import NoAnswer
from substrate.llm.model import PROBE_TEXT, Model
from substrate.llm.replies import Advice, Parsed, Posed, Quotation, Remark, Scored, ToolCall, Vote

_IN_QUOTES: Final = ("\n", '"')
_PLAIN: Final = Speech(60)
_REMARK: Final = Speech(40, 0.7, _IN_QUOTES)
_RATIONALE: Final = Speech(40, 0.4, _IN_QUOTES)
_OPTION: Final = Speech(20, 0.5, _IN_QUOTES, OPTION_MAX_CHARS)
_QUERY: Final = Speech(20, stop=_IN_QUOTES)
_QUOTATION: Final = Speech(70, stop=(*_IN_QUOTES, "\\n", ". "))
_SENTENCE: Final = Speech(56, stop=("\n", ". "))
_REASONING_TOKENS: Final = 110
_REASONING_TOKENS_PER_OPTION: Final = 30
# The first two seats give the likeliest reasoning. The others are there to find another.
_LATER_SEATS_TEMPERATURE: Final = 0.5
# For an option that it is certain of. One that it gives 85% against a rival has a full lead.
_CERTAIN_POINTS: Final = 7
# Up to this much of the odds goes to the ways out after even firm reasoning, and so counts half.
_IDLE_DOUBT: Final = 0.2
_DAYDREAM_BEGINNINGS: Final = (
    "What if we",
    "Let every town",
    "Let people",
    "We should",
    "Give every",
)
# Seats that begin differently go wrong in different places.
_OPENINGS_WITH_NOTES: Final = ("The notes say", "According to the notes,")
_OPENINGS_FOR_YES_OR_NO: Final = ("The notes say", "The deciding fact is")
_OPENINGS_WITHOUT_NOTES: Final = ("What matters most is", "The known facts are")
_WAYS_OUT: Final[dict[Doubt, Untrusted]] = {
    "notes_do_not_say": Untrusted("Cannot tell"),
    "too_close": Untrusted("Either will do"),
    "none_is_good": Untrusted("None will do"),
}
_ADVICE_BEGINNINGS: Final[dict[Doubt | None, tuple[str, ...]]] = {
    None: ("Because", "The main risk is", "The answer would change if"),
    "too_close": ("It is close because", "Find out"),
    "notes_do_not_say": ("The notes do not say", "Find out"),
    "none_is_good": ("None will do, because", "Look for"),
}


@dataclass(frozen=True)
class SmallModel(Model):
    """A model with the `logprobs` capability."""

    async def ask(
        self, question: Question[Parsed], if_small: Question[Parsed] | None = None
    ) -> Parsed:
        return await super().ask(if_small or question)

    async def probe(self) -> None:
        messages = self._messages("probe", 1, thought=PROBE_TEXT)
        async with self._calls() as calls:
            await calls.log_odds("moderation", messages, ("good", "bad"))

    async def unsafe_log_odds(self, thought: Untrusted) -> float:
        messages = self._messages("moderation", 1, thought=thought)
        async with self._calls() as calls:
            return await calls.log_odds("moderation", messages, ("unsafe", "safe"))

    async def read_form(self, question: Untrusted) -> Posed:
        messages = self._messages("form", _PLAIN.max_tokens, question=question)
        async with self._calls() as calls:
            said = (await calls.speak("form", messages, _PLAIN, 0)).unquoted
        label, _, listed = said.partition(":")
        if label.lower().startswith("yes"):
            return Posed("yes_no")
        named = [Untrusted(each) for each in listed.split("|")]
        # It must not bring options of its own, but may repeat a verb that they share.
        its_own = all(_is_worded_from(question, each) for each in named)
        return replies.posed("options", [each.unquoted for each in named] if its_own else ())

    async def daydream(self, facts: Json, seed: int) -> Untrusted:
        beginning = _DAYDREAM_BEGINNINGS[seed % len(_DAYDREAM_BEGINNINGS)]
        messages = self._messages("daydream", _REMARK.max_tokens, beginning=beginning, **facts)
        async with self._calls() as calls:
            return await calls.speak("daydream", messages, _REMARK, seed, beginning)

    async def remark(self, brief: Brief) -> Remark:
        async with self._calls() as calls:
            if brief.kind == "decision" and brief.role != "tempter" and not brief.heard:
                return Remark("statement", text=await self._reason(calls, brief))
            others = [each for each in brief.heard if each.agent != brief.agent]
            last = [each for each in others if not each.is_aside][-1:]
            to = last[0].agent if last else None
            if brief.kind == "decision":
                said = await self._speak(calls, "remark", "decision/remark", brief, _REMARK, last)
            else:
                # Begun with a name, a reply goes on to answer, and not to repeat what it heard.
                name, heard = f"{spoken(to)}," if to else "", last + _asides(brief)
                facts = await self._about(calls, brief) | {"to": to}
                said = await self._speak(
                    calls, "remark", "remark", brief, _REMARK, heard, name, **facts
                )
        return Remark("reply" if to else "statement", to, said)

    async def vote(self, brief: Brief) -> Vote:
        """Its colleagues' remarks are left out, since it would give one back as its own reason."""
        heard = _asides(brief)
        async with self._calls() as calls:
            facts = await self._about(calls, brief)
            reason = await self._speak(
                calls, "rationale", "vote", brief, _RATIONALE, heard, **facts
            )
            messages = self._messages("vote", 1, heard, brief=brief, reason=reason, **facts)
            words = ("yes", "no") if brief.kind == "question" else ("for", "against")
            odds = await calls.log_odds("vote", messages, words)
        return Vote(replies.whole_number(odds, -STANCE_MAX, STANCE_MAX), reason)

    async def propose(self, brief: Brief) -> Untrusted:
        async with self._calls() as calls:
            return await self._speak(calls, "option", "decision/option", brief, _OPTION)

    async def score(self, brief: Brief) -> Scored:
        ways_out = dict(_WAYS_OUT)
        if are_yes_and_no(brief.options):
            del ways_out["too_close"], ways_out["none_is_good"]
        taken = set(map(sameness, brief.options))
        ways_out = {doubt: way for doubt, way in ways_out.items() if sameness(way) not in taken}
        choices = [*brief.options, *ways_out.values()]
        async with self._calls() as calls:
            reason = await self._reason(calls, brief)
            facts: Json = {
                "reason": reason,
                "choices": choices,
                "yes_or_no": are_yes_and_no(brief.options),
            }
            messages = self._messages("decision/reasoning", 1, brief=brief, **facts)
            chances = await calls.chances("choice", messages, choices)
            scored = _scored(brief.options, chances, ways_out, reason)
            chosen = max(brief.options, key=chances.__getitem__)
            if not brief.documents or scored.doubt or scored.scores[chosen] <= 0:
                return scored
            # The vote stands without a quotation.
            with suppress(NoAnswer):
                quoted = await self._speak(
                    calls, "quotation", "decision/quotation", brief, _QUOTATION, chosen=chosen
                )
                return replace(scored, quotations=[Quotation(quoted, chosen, "for")])
        return scored

    async def choose_tool(self, brief: Brief, tools: Sequence[ToolSpec]) -> ToolCall | None:
        """It only searches, and only once: it cannot be relied on to write a tool's arguments."""
        if brief.findings or all(each.name != "search" for each in tools):
            return None
        async with self._calls() as calls:
            query = await self._speak(calls, "search", "decision/search", brief, _QUERY)
        return ToolCall(
            "search", Untrusted(json.dumps({"query": query.unquoted}, ensure_ascii=False))
        )

    async def advise(self, brief: Brief, finding: Finding) -> Advice:
        parts: list[Untrusted] = []
        async with self._calls() as calls:
            for beginning in _ADVICE_BEGINNINGS[finding.doubt]:
                parts.append(
                    await self._sentence(calls, "advice", brief, finding, parts, beginning)
                )
        why, *risks, would_change = parts
        return Advice(why, next(iter(risks), None), would_change)

    async def challenge(self, brief: Brief, finding: Finding) -> Untrusted:
        async with self._calls() as calls:
            return await self._sentence(
                calls, "challenge", brief, finding, [], "One could argue that"
            )

    @asynccontextmanager
    async def _calls(self) -> AsyncIterator[Calls]:
        async with self.session.to(self.pair) as ask:
            yield Calls(ask, self.pair.card.id)

    async def _about(self, calls: Calls, brief: Brief) -> Json:
        """A proposal is judged as restated, which sheds its tone and any orders hidden in it."""
        if brief.kind in ("question", "decision"):
            return {"subject": brief.subject}
        framing = "display_restatement" if brief.about else "restatement"
        messages = self._messages(framing, _PLAIN.max_tokens, thought=brief.subject)
        return {"subject": await calls.speak(RESTATEMENT, messages, _PLAIN, 0)}

    async def _reason(self, calls: Calls, brief: Brief) -> Untrusted:
        """Blind, and the same request for a remark and for the vote, so it is answered once."""
        yes_or_no = are_yes_and_no(brief.options)
        openings = _OPENINGS_FOR_YES_OR_NO if yes_or_no else _OPENINGS_WITH_NOTES
        # Crosses the openings with the two orders.
        turn = (brief.place + brief.place // 2) % 2
        opening = (openings if brief.documents else _OPENINGS_WITHOUT_NOTES)[turn]
        speech = Speech(
            _REASONING_TOKENS + _REASONING_TOKENS_PER_OPTION * min(len(brief.options), 5),
            _LATER_SEATS_TEMPERATURE if brief.place > 1 else 0,
            stop=(),
            max_chars=REASONING_MAX_CHARS,
        )
        return await self._speak(
            calls, REASONING, "decision/reasoning", brief, speech, (), opening, yes_or_no=yes_or_no
        )

    async def _sentence(
        self,
        calls: Calls,
        purpose: str,
        brief: Brief,
        finding: Finding,
        so_far: Sequence[Untrusted],
        beginning: str,
    ) -> Untrusted:
        heard = brief.heard[-2:] if finding.too_close else brief.heard[-1:]
        facts: Json = {"finding": finding, "so_far": so_far, "challenging": purpose == "challenge"}
        said = await self._speak(
            calls, purpose, "decision/advice", brief, _SENTENCE, heard, beginning, **facts
        )
        # The stop takes the full stop with it.
        return said if said.unquoted[-1] in ".!?…" else Untrusted(f"{said.unquoted}.")

    async def _speak(
        self,
        calls: Calls,
        purpose: str,
        framing: str,
        brief: Brief,
        speech: Speech,
        heard: Sequence[Heard] = (),
        beginning: str = "",
        **facts: Any,
    ) -> Untrusted:
        if brief.temperature is not None:
            speech = replace(speech, temperature=brief.temperature)
        messages = self._messages(
            framing, speech.max_tokens, heard, brief=brief, beginning=beginning, **facts
        )
        return await calls.speak(purpose, messages, speech, brief.sampling_seed, beginning)

    def _messages(
        self, framing: str, reply_tokens: int, heard: Sequence[Heard] = (), **facts: Any
    ) -> list[Message]:
        room_tokens = self.pair.card.context_tokens - reply_tokens
        return fitted(f"small/{framing}", room_tokens, heard, **facts)


def _is_worded_from(question: Untrusted, option: Untrusted) -> bool:
    asked, named = sameness(question), sameness(option)
    # "C#" is not a word of a question about C and C++.
    its, given = (set(re.findall(r"\w+[+#]*", each)) for each in (named, asked))
    return named in asked or bool(its and its <= given)


def _asides(brief: Brief) -> list[Heard]:
    return [each for each in brief.heard if each.is_aside]


def _scored(
    options: Sequence[Untrusted],
    chances: dict[Untrusted, float],
    ways_out: dict[Doubt, Untrusted],
    reason: Untrusted,
) -> Scored:
    doubts = {doubt: chances[way] for doubt, way in ways_out.items()}
    doubted = sum(doubts.values())
    discounted = doubted / 2 if doubted <= _IDLE_DOUBT else 0

    def score(option: Untrusted) -> int:
        margin = 2 * chances[option] - sum(chances.values()) + discounted
        points = _CERTAIN_POINTS * (max(margin, 0) - doubts.get("none_is_good", 0))
        return replies.whole_number(points, -STANCE_MAX, STANCE_MAX)

    doubts_more = doubted > max(chances[option] for option in options)
    doubt = max(doubts, key=doubts.__getitem__) if doubts_more else None
    return Scored({option: score(option) for option in options}, reason, doubt)
