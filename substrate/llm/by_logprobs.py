"""The two calls that a small model is good at: carrying on a sentence, and giving its odds."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from pydantic import BaseModel, Field, FiniteFloat, ValidationError

from contract.text import Untrusted, cleaned, quote_for_prompt, whole_sentences
from contract.vocabulary import SPEECH_MAX_CHARS
from prompts.render import Message
from substrate.llm import replies
from substrate.llm.failures import InvalidReply
from substrate.llm.session import Ask

_ALTERNATIVES: Final = 20
# A beginning that several choices share is followed up, in a call, only if it is this likely.
_WORTH_FOLLOWING: Final = 0.05


class _Alternative(BaseModel):
    token: str
    logprob: FiniteFloat


class _Token(BaseModel):
    top_logprobs: list[_Alternative] = Field(min_length=1)


class _Logprobs(BaseModel):
    content: list[_Token] = Field(min_length=1)


@dataclass(frozen=True)
class Speech:
    """How long and how freely a model may go on."""

    max_tokens: int
    temperature: float = 0
    stop: Sequence[str] = ("\n",)
    max_chars: int = SPEECH_MAX_CHARS


@dataclass(frozen=True)
class Calls:
    """A last message from the assistant is a beginning, which the model continues."""

    ask: Ask
    model_id: str

    async def speak(
        self, purpose: str, messages: list[Message], speech: Speech, seed: int, beginning: str = ""
    ) -> Untrusted:
        """`beginning` is the end of the last message, and is kept as the start of the words."""
        given = messages[-1]["content"] if messages[-1]["role"] == "assistant" else ""

        def parse(body: str) -> Untrusted:
            # llama.cpp's server repeats the beginning that it was given; Ollama does not.
            words = replies.content_of(body).removeprefix(given)
            if not any(character.isalnum() for character in words):
                raise InvalidReply
            said = cleaned(f"{beginning} {words.strip(' ,:')}")
            cut_off = replies.first_choice(body).get("finish_reason") == "length"
            whole = whole_sentences(said) if cut_off else said
            return replies.speech(whole.unquoted, speech.max_chars)

        request = {
            "model": self.model_id,
            "messages": messages,
            "max_tokens": speech.max_tokens,
            "temperature": speech.temperature,
            "seed": seed,
        }
        stop = {"stop": list(speech.stop)} if speech.stop else {}
        return await self.ask(purpose, request | stop, parse)

    async def log_odds(
        self, purpose: str, messages: list[Message], words: tuple[str, str]
    ) -> float:
        """How much likelier the first word is to come next than the second."""

        def parse(body: str) -> float:
            listed = _alternatives(body)
            found = [
                [each.logprob for each in listed if each.token.strip().lower() == word]
                for word in words
            ]
            if not any(found):
                raise InvalidReply
            # A word that is not listed is at most as likely as the last one that is.
            floor = min(each.logprob for each in listed)
            one, other = (_log_of_sum(logprobs or [floor]) for logprobs in found)
            return one - other

        return await self.ask(purpose, self._next_token(messages), parse)

    async def chances(
        self, purpose: str, messages: list[Message], choices: Sequence[Untrusted], begun: str = ""
    ) -> dict[Untrusted, float]:
        """How likely each choice is to follow the quotation mark that the last message ends with.

        The model answers in the choice's own words: given letters, it often picks the wrong one.
        """
        spelt = {choice: quote_for_prompt(choice)[1:].lower() for choice in choices}

        def parse(body: str) -> list[tuple[str, float, list[Untrusted]]]:
            ways = []
            for each in _alternatives(body):
                text = begun + each.token if begun else each.token.lstrip()
                fits = [c for c in choices if _agree(spelt[c], text.lower())]
                if fits and len(text) > len(begun):
                    ways.append((text, math.exp(min(each.logprob, 0)), fits))
            if not ways and not begun:
                raise InvalidReply
            return ways

        last = messages[-1] | {"content": messages[-1]["content"] + begun}
        found = defaultdict[Untrusted, float](float)
        for text, chance, fits in await self.ask(
            purpose, self._next_token([*messages[:-1], last]), parse
        ):
            if len(fits) == 1 or len(text) >= len(spelt[fits[0]]):
                found[fits[0]] += chance
            elif chance >= _WORTH_FOLLOWING:
                for choice, share in (await self.chances(purpose, messages, fits, text)).items():
                    found[choice] += chance * share
        return {choice: found[choice] for choice in choices}

    def _next_token(self, messages: list[Message]) -> dict[str, object]:
        return {
            "model": self.model_id,
            "messages": messages,
            "max_tokens": 1,
            "temperature": 0,
            "logprobs": True,
            "top_logprobs": _ALTERNATIVES,
        }


def _alternatives(body: str) -> list[_Alternative]:
    try:
        logprobs = _Logprobs.model_validate(replies.first_choice(body).get("logprobs"))
    except ValidationError:
        raise InvalidReply from None
    return logprobs.content[0].top_logprobs


def _agree(choice: str, text: str) -> bool:
    return choice.startswith(text) or text.startswith(choice)


def _log_of_sum(logprobs: Sequence[float]) -> float:
    top = max(logprobs)
    return top + math.log(sum(math.exp(each - top) for each in logprobs))
