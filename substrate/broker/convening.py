"""Fits a decision to the models' context and to what it may cost, before anything is sent."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Final

from contract.decisions import (
    OPTION_MAX_CHARS,
    PROPOSED_OPTIONS_MAX,
    Asked,
    ContextUse,
    Convened,
    Document,
)
from contract.parameters import ModelCard
from contract.text import Untrusted, quote_for_prompt
from contract.vocabulary import EMBEDDED_ROUNDS, EMBEDDED_SEATS, SPEECH_MAX_CHARS, AgentKind
from mind.allowance import allowance_micros
from mind.budget import FRAMING_MAX_BYTES, SCORES_MAX_TOKENS, thinking_tokens, worst_case_micros
from mind.chance import draw
from mind.decision import form_of, seat_decision
from mind.routing import first_choices
from substrate.broker.context import text_tokens
from substrate.store.plans import Means

_INSTRUCTION_TOKENS: Final = 450
# A small model gets a short framing, and gives a short reply.
_SMALL_MODEL_TOKENS: Final = 200
_TOKENS_PER_REMARK: Final = 80


@dataclass(frozen=True)
class Matter:
    asked: Asked
    documents: Sequence[Document]
    kinds: Mapping[str, AgentKind]
    longest_persona: Untrusted


def convene(matter: Matter, means: Means) -> Convened:
    asked = matter.asked
    # From the question alone, so that the same one always gets the same committee.
    seed = draw(means.parameters.seed, "decision", asked.question.unquoted) % 2**53
    allowed = [model for model in means.parameters.models if model.local or not asked.local_only]
    budget = allowance_micros(means.books, "decisions", 0)
    if asked.max_cost_micros is not None:
        budget = min(budget, asked.max_cost_micros)
    refusal = Convened(seed=seed, obstacle="no_local_model" if asked.local_only else "no_model")
    for models in _panels(allowed, means):
        seats = means.parameters.committee.seats
        rounds = means.parameters.committee.rounds
        if models[0].standby:
            seats, rounds = min(seats, EMBEDDED_SEATS), min(rounds, EMBEDDED_ROUNDS)
        seats = asked.seats or seats
        if (fitted := _fit(matter, models, seats * rounds)) is None:
            refusal = Convened(seed=seed, obstacle="too_long")
            continue
        able, read = fitted
        seated = seat_decision(matter.kinds, able, seats, seed)
        cards = [next(model for model in able if model.name == seat.model) for seat in seated]
        for fewer in range(rounds, -1, -1):
            if (needed := _worst_micros(read, cards, fewer)) <= budget:
                return Convened(
                    seed=seed,
                    seats=seated,
                    rounds=fewer,
                    rounds_wanted=rounds,
                    paid_for=needed > 0,
                    context=[
                        ContextUse(
                            name=a.name,
                            characters=len(a.text.unquoted),
                            characters_read=len(b.text.unquoted),
                        )
                        for a, b in zip(matter.documents, read.documents, strict=True)
                    ],
                )
        refusal = Convened(seed=seed, obstacle="no_budget", needed_micros=needed)
    return refusal


def _panels(allowed: Sequence[ModelCard], means: Means) -> Iterator[list[ModelCard]]:
    """The models that may sit: all, then ever fewer of the dearest, then the free fallback."""
    first = first_choices(allowed, "agent", means.troubles)
    first.sort(key=lambda m: m.prices.input_micros_per_mtok + m.prices.output_micros_per_mtok)
    for count in range(len(first), 0, -1):
        yield first[:count]
    if free := first_choices([m for m in allowed if m.prices.free], "agent", means.troubles):
        yield free


def _fit(
    matter: Matter, models: Sequence[ModelCard], remarks: int
) -> tuple[list[ModelCard], Matter] | None:
    """The models that can read the most, and what they will read."""
    fixed = sum(map(_tokens, _fixed_texts(matter)))
    rooms = {model: _room_tokens(model) - fixed for model in models}
    if (room := max(rooms.values())) < 0:
        return None
    # The conversation is trimmed to whatever is left, and should not be left with nothing.
    aside = min(remarks * _TOKENS_PER_REMARK, room // 4)
    left, read = room - aside, list(matter.documents)
    # Shortest first, so that what a short one does not need goes to the others.
    places = sorted(range(len(read)), key=lambda place: len(read[place].text.unquoted))
    for done, place in enumerate(places):
        text = _head(read[place].text, left // (len(places) - done))
        read[place] = Document(name=read[place].name, text=text)
        left = left - _tokens(text)
    able = [model for model in models if rooms[model] >= room - aside - max(left, 0)]
    return able, replace(matter, documents=read)


def _fixed_texts(matter: Matter) -> list[Untrusted]:
    asked = matter.asked
    proposed = [Untrusted("x" * OPTION_MAX_CHARS)] * PROPOSED_OPTIONS_MAX
    options = proposed if form_of(asked) == "open" else asked.options
    # A small model is shown each option twice.
    texts = [asked.question, matter.longest_persona, *options, *sorted(options, key=_tokens)[-1:]]
    return texts + [each.name for each in matter.documents]


def _room_tokens(model: ModelCard) -> int:
    if "logprobs" in model.capabilities:
        return model.context_tokens - _SMALL_MODEL_TOKENS
    return model.context_tokens - _INSTRUCTION_TOKENS - SCORES_MAX_TOKENS - thinking_tokens(model)


def _tokens(text: Untrusted) -> int:
    return text_tokens(quote_for_prompt(text, lines=True)) + 4


def _head(text: Untrusted, tokens: int) -> Untrusted:
    if _tokens(text) <= tokens:
        return text
    lengths = range(min(len(text.unquoted), 3 * max(tokens, 0)) + 1)
    fits = bisect_right(
        lengths, tokens, key=lambda length: _tokens(Untrusted(text.unquoted[:length]))
    )
    return Untrusted(text.unquoted[: max(fits - 1, 0)])


def _worst_micros(matter: Matter, seats: Sequence[ModelCard], rounds: int) -> int:
    texts = _fixed_texts(matter) + [each.text for each in matter.documents]
    size = FRAMING_MAX_BYTES + sum(
        len(quote_for_prompt(text, lines=True).encode()) for text in texts
    )
    heard = [0] * (form_of(matter.asked) == "open") + [n * len(seats) for n in range(rounds + 1)]
    return sum(
        worst_case_micros(
            model.prices,
            size + remarks * SPEECH_MAX_CHARS,
            SCORES_MAX_TOKENS + thinking_tokens(model),
        )
        for model in seats
        for remarks in heard
    )
