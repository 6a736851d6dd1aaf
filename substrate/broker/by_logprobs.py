"""How a small model is asked. It cannot give a number, so its stance is read from its odds.

Measured on the embedded model: asked for a number it is at chance, and shown the others' remarks
when it gives its reason, it copies one.
"""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from contract.text import Untrusted, cleaned, whole_sentences
from contract.vocabulary import STANCE_MAX
from mind.conversation import Heard
from prompts.render import Message
from substrate.broker import replies
from substrate.broker.context import fitted
from substrate.broker.failures import InvalidReply
from substrate.broker.line import Ask, Line
from substrate.broker.replies import Remark, Vote
from substrate.settings.registry import Pair
from substrate.store.briefs import Brief
from substrate.store.calls import LEANING

SPEECH_TOKENS: Final = 40
_ALTERNATIVES: Final = 20
_OPEN_QUESTION: Final = re.compile(
    r"(?i)(^|[.!?,:]\s)\W*(who|whose|why|how|what|whats|which|when|where|explain|tell)\b[^.!?]*\W*$"
)
# By the stance's sign, so that the reason cannot argue for the other side.
_BEGINNINGS: Final = {
    "proposal": {1: "I support it because", 0: "I am torn, because", -1: "I oppose it because"},
    "question": {1: "Yes, because", 0: "I am not sure, because", -1: "No, because"},
}
# Left to begin a remark as it likes, the model often just repeats the thought.
_OPENERS: Final = {
    "good": ("It would", "What I like is", "Think of"),
    "bad": ("It would", "What worries me is", "Think of"),
    "yes": ("I lean toward yes, since", "Think of"),
    "no": ("I lean toward no, since", "What worries me is"),
}


class _Alternative(BaseModel):
    token: str
    logprob: FiniteFloat


class _Token(BaseModel):
    top_logprobs: list[_Alternative] = Field(min_length=1)


class _Logprobs(BaseModel):
    content: list[_Token] = Field(min_length=1)


async def log_odds(
    ask: Ask, pair: Pair, purpose: str, messages: list[Message], words: tuple[str, str]
) -> float:
    """How much likelier the first word is to come next than the second."""

    def parse(body: str) -> float:
        try:
            first = _Logprobs.model_validate(replies.first_choice(body).get("logprobs")).content[0]
        except ValidationError:
            raise InvalidReply from None
        found = [
            [each.logprob for each in first.top_logprobs if each.token.strip().lower() == word]
            for word in words
        ]
        if not any(found):
            raise InvalidReply
        # A word that is not listed is at most as likely as the last one that is.
        floor = min(each.logprob for each in first.top_logprobs)
        one, other = (_log_of_sum(logprobs or [floor]) for logprobs in found)
        return one - other

    request = {
        "model": pair.card.id,
        "messages": messages,
        "max_tokens": 1,
        "temperature": 0,
        "logprobs": True,
        "top_logprobs": _ALTERNATIVES,
    }
    return await ask(purpose, request, parse)


async def speak(
    ask: Ask, pair: Pair, purpose: str, messages: list[Message], beginning: str, seed: int
) -> Untrusted:
    """Has the model carry on from the last message, which ends with `beginning`."""

    def parse(body: str) -> Untrusted:
        # llama.cpp's server repeats the beginning that it was given; Ollama does not.
        words = replies.content_of(body).removeprefix(messages[-1]["content"])
        if not any(character.isalpha() for character in words):
            raise InvalidReply
        said = cleaned(f"{beginning} {words.strip(' ,:')}")
        cut_off = replies.first_choice(body).get("finish_reason") == "length"
        return replies.speech((whole_sentences(said) if cut_off else said).unquoted)

    request = {
        "model": pair.card.id,
        "messages": messages,
        "max_tokens": SPEECH_TOKENS,
        "temperature": 0.5,
        "frequency_penalty": 0.3,
        "seed": seed,
        "stop": ["\n", '"'],
    }
    return await ask(purpose, request, parse)


async def remark(line: Line, pair: Pair, brief: Brief) -> Remark:
    async with line.to(pair) as ask:
        seat = _Seat(ask, pair, brief)
        if _is_open_question(brief):
            said = await seat.speak("remark", "answer", seat.others)
        else:
            leaning = seat.words[await seat.leaning(LEANING) <= 0]
            openers = _OPENERS[leaning]
            opener = openers[brief.sampling_seed % len(openers)]
            said = await seat.speak("remark", "remark", seat.others, opener, leaning=leaning)
    return Remark("statement", text=said)


async def vote(line: Line, pair: Pair, brief: Brief) -> Vote:
    async with line.to(pair) as ask:
        seat = _Seat(ask, pair, brief)
        if _is_open_question(brief):
            answer = await seat.speak("rationale", "answer")
            return Vote(_stance(2 * await seat.leaning("vote", seat.others, answer=answer)), answer)
        # Half the stance is formed blind, since a small model follows the majority that it reads.
        blind = await seat.leaning(LEANING)
        informed = await seat.leaning("vote", seat.others) if seat.others else blind
        stance = _stance(blind + informed)
        if not brief.wants_reason:
            return Vote(stance, Untrusted(""))
        beginnings = _BEGINNINGS["question" if brief.kind == "question" else "proposal"]
        beginning = beginnings[(stance > 0) - (stance < 0)]
        return Vote(stance, await seat.speak("rationale", "rationale", beginning=beginning))


@dataclass(frozen=True)
class _Seat:
    ask: Ask
    pair: Pair
    brief: Brief

    @property
    def others(self) -> list[Heard]:
        return [each for each in self.brief.heard if each.agent != self.brief.agent]

    @property
    def words(self) -> tuple[str, str]:
        return ("yes", "no") if self.brief.kind == "question" else ("good", "bad")

    async def leaning(self, purpose: str, heard: Sequence[Heard] = (), **facts: Any) -> float:
        messages = self._messages("leaning", heard, **facts)
        return await log_odds(self.ask, self.pair, purpose, messages, self.words)

    async def speak(
        self,
        purpose: str,
        framing: str,
        heard: Sequence[Heard] = (),
        beginning: str = "",
        **facts: Any,
    ) -> Untrusted:
        messages = self._messages(framing, heard, beginning=beginning, **facts)
        return await speak(
            self.ask, self.pair, purpose, messages, beginning, self.brief.sampling_seed
        )

    def _messages(self, framing: str, heard: Sequence[Heard], **facts: Any) -> list[Message]:
        room_tokens = self.pair.card.context_tokens - SPEECH_TOKENS
        return fitted(f"small/{framing}", room_tokens, heard, brief=self.brief, **facts)


def _is_open_question(brief: Brief) -> bool:
    return brief.kind == "question" and bool(_OPEN_QUESTION.search(brief.thought.unquoted))


def _stance(odds: float) -> int:
    return replies.whole_number(odds, -STANCE_MAX, STANCE_MAX)


def _log_of_sum(logprobs: Sequence[float]) -> float:
    top = max(logprobs)
    return top + math.log(sum(math.exp(each - top) for each in logprobs))
