"""The usual way to ask a model: one call, answered as JSON under a schema."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Final, Generic

from contract.vocabulary import STANCE_MAX
from mind.budget import SPEECH_MAX_TOKENS, thinking_tokens
from mind.conversation import Heard
from substrate.llm import pictures, replies
from substrate.llm.context_window import fitted
from substrate.llm.replies import Parsed
from substrate.llm.session import ModelSession
from substrate.settings.registry import Pair

Json = dict[str, Any]

SPEECH_TEMPERATURE: Final = 0.7
STANCE: Final = {"type": "integer", "minimum": -STANCE_MAX, "maximum": STANCE_MAX}
TEXT: Final = {"type": "string"}


@dataclass(frozen=True)
class Question(Generic[Parsed]):
    """A prompt, the schema of its reply, and how that reply is read."""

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
    temperature: float | None = None
    # A PNG file, for a model with vision.
    picture: bytes | None = field(default=None, repr=False)


async def ask(session: ModelSession, pair: Pair, question: Question[Parsed]) -> Parsed:
    max_tokens = question.max_tokens + thinking_tokens(pair.card)
    framing = question.framing or question.purpose
    room_tokens = pair.card.context_tokens - max_tokens
    room_tokens -= pictures.CONTEXT_TOKENS if question.picture else 0
    messages = fitted(framing, room_tokens, question.heard, **question.facts)
    usual_temperature = 0 if question.seed is None else SPEECH_TEMPERATURE
    picture = question.picture
    request = {
        "model": pair.card.id,
        "messages": pictures.with_picture(messages, picture) if picture else messages,
        "max_tokens": max_tokens,
        "temperature": usual_temperature if question.temperature is None else question.temperature,
        "seed": question.seed or 0,
        "response_format": {
            "type": "json_schema",
            "json_schema": {"name": question.purpose, "strict": True, "schema": question.schema},
        },
    }
    async with session.to(pair) as send:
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
