"""Fits a decision to the models' context and to what it may cost, before anything is sent."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import isqrt
from operator import mul
from typing import Final

from contract.decisions import (
    OPTION_MAX_CHARS,
    PROPOSED_OPTIONS_MAX,
    SEATS_MAX,
    Absence,
    Asked,
    ContextUse,
    Convened,
    Document,
    Obstacle,
)
from contract.parameters import RULES_VERSION, ModelCard
from contract.text import Untrusted, quote_for_prompt
from contract.vocabulary import EMBEDDED_ROUNDS, EMBEDDED_SEATS, SPEECH_MAX_CHARS
from domains.budget.queries import BudgetSnapshot
from mind.allowance import allowance_micros
from mind.budget import FRAMING_MAX_BYTES, SCORES_MAX_TOKENS, thinking_tokens, worst_case_micros
from mind.chance import draw
from mind.decision_seats import Candidate, seat_decision, shortlist
from mind.deliberation import sits_in_turn
from mind.finding import accuracy_of
from mind.options import sameness
from mind.routing import first_choices
from substrate.encoder.embedder import Embedder
from substrate.llm.context_window import text_tokens

_INSTRUCTION_TOKENS: Final = 600
# A small model's framing and its reasoning, which it is shown again before it chooses.
_SMALL_MODEL_TOKENS: Final = 800
_TOPIC_CHARS: Final = 500
_TOKENS_PER_REMARK: Final = 80
# As long as the sentence which tells a model that a file was cut.
_EXCERPT_NOTICE: Final = Untrusted("x" * 90)


@dataclass(frozen=True)
class DecisionInput:
    """What was asked, and who could sit on it."""

    asked: Asked
    documents: Sequence[Document]
    candidates: Sequence[Candidate]
    # By agent, how near its persona is to the question. Without it, competence alone counts.
    relevance: Mapping[str, int] = field(default_factory=dict)


def seed_of(asked: Asked, budget_snapshot: BudgetSnapshot) -> int:
    """Unless one is given, it comes from the question, which so always gets the same committee."""
    own = draw(budget_snapshot.parameters.seed, "decision", asked.question.unquoted) % 2**53
    return own if asked.seed is None else asked.seed


def convene(decision_input: DecisionInput, budget_snapshot: BudgetSnapshot) -> Convened:
    """With no options it plans for an open question, which is the dearest kind."""
    asked, seed = decision_input.asked, seed_of(decision_input.asked, budget_snapshot)
    allowed = [
        model
        for model in budget_snapshot.parameters.models
        if (model.local or not asked.local_only)
        and (model.name in asked.models or not asked.models)
    ]
    budget = allowance_micros(budget_snapshot.books, "decisions", 0)
    if asked.max_cost_micros is not None:
        budget = min(budget, asked.max_cost_micros)
    refusal = _refused(seed, obstacle="no_local_model" if asked.local_only else "no_model")
    for models in _panels(allowed, budget_snapshot):
        seats = budget_snapshot.parameters.committee.seats
        rounds = budget_snapshot.parameters.committee.rounds
        if all(model.is_small for model in models):
            rounds = min(rounds, EMBEDDED_ROUNDS)
        if models[0].standby:
            seats = min(seats, EMBEDDED_SEATS)
        seats = asked.seats or seats
        if (fitted := _fit(decision_input, models, seats * rounds)) is None:
            refusal = _refused(seed, obstacle="too_long")
            continue
        able, read = fitted
        seated = seat_decision(
            asked, decision_input.candidates, decision_input.relevance, able, seats, seed
        )
        if all(seat.role == "tempter" for seat in seated):
            return _refused(seed, obstacle="no_seats")
        cards = [next(model for model in able if model.name == seat.model) for seat in seated]
        for fewer in range(rounds, -1, -1):
            if (needed := _worst_micros(read, cards, fewer)) <= budget:
                return Convened(
                    seed=seed,
                    rules_version=RULES_VERSION,
                    form="options" if asked.options else "open",
                    options=asked.options,
                    in_turn=sits_in_turn([card.name for card in cards], able),
                    accuracy_milli={model.name: accuracy_of(model) for model in allowed},
                    seats=seated,
                    rounds=fewer,
                    rounds_wanted=rounds,
                    paid_for=needed > 0,
                    needed_micros=needed,
                    context=_uses(decision_input.documents, read.documents),
                    absent_models=_absences(allowed, models, able, budget_snapshot),
                )
        refusal = _refused(seed, obstacle="no_budget", needed_micros=needed)
    return refusal


async def with_relevance(
    decision_input: DecisionInput, budget_snapshot: BudgetSnapshot, embedder: Embedder
) -> DecisionInput:
    asked = decision_input.asked
    options = sorted(asked.options, key=sameness)
    texts = (asked.question, *options, *(each.text for each in decision_input.documents))
    topic = await embedder.embed(Untrusted(" ".join(t.unquoted[:_TOPIC_CHARS] for t in texts)))
    if topic is None or asked.is_panel:
        return decision_input
    relevance = {}
    for each in shortlist(decision_input.candidates, SEATS_MAX, seed_of(asked, budget_snapshot)):
        if (persona := await embedder.embed(each.persona, cached=True)) is not None:
            relevance[each.name] = _likeness_milli(topic.tolist(), persona.tolist())
    return replace(decision_input, relevance=relevance)


def _refused(seed: int, obstacle: Obstacle, needed_micros: int | None = None) -> Convened:
    return Convened(
        seed=seed, rules_version=RULES_VERSION, obstacle=obstacle, needed_micros=needed_micros
    )


def _absences(
    allowed: Sequence[ModelCard],
    afforded: Sequence[ModelCard],
    able: Sequence[ModelCard],
    budget_snapshot: BudgetSnapshot,
) -> dict[str, Absence]:
    well = first_choices(allowed, "agent", budget_snapshot.troubles)
    absent: dict[str, Absence] = {}
    for model in first_choices(allowed, "agent", {}):
        if model in afforded and model not in able:
            absent[model.name] = "too_small"
        elif model not in afforded:
            absent[model.name] = "too_dear" if model in well else "unavailable"
    return absent


def _likeness_milli(one: Sequence[int], other: Sequence[int]) -> int:
    lengths = isqrt(sum(map(mul, one, one)) * sum(map(mul, other, other)))
    return int(1000 * sum(map(mul, one, other)) // lengths)


def _uses(given: Sequence[Document], read: Sequence[Document]) -> list[ContextUse]:
    return [
        ContextUse(
            name=a.name, characters=len(a.text.unquoted), characters_read=len(b.text.unquoted)
        )
        for a, b in zip(given, read, strict=True)
    ]


def _panels(
    allowed: Sequence[ModelCard], budget_snapshot: BudgetSnapshot
) -> Iterator[list[ModelCard]]:
    """The models that may sit: all, then ever fewer of the dearest, then the free fallback."""
    first = first_choices(allowed, "agent", budget_snapshot.troubles)
    first.sort(key=lambda m: m.prices.input_micros_per_mtok + m.prices.output_micros_per_mtok)
    for count in range(len(first), 0, -1):
        yield first[:count]
    if free := first_choices(
        [m for m in allowed if m.prices.free], "agent", budget_snapshot.troubles
    ):
        yield free


def _fit(
    decision_input: DecisionInput, models: Sequence[ModelCard], remarks: int
) -> tuple[list[ModelCard], DecisionInput] | None:
    """The models that can read the most, and what they will read."""
    fixed = sum(map(_tokens, _fixed_texts(decision_input)))
    rooms = {model: _room_tokens(model) - fixed for model in models}
    if (room := max(rooms.values())) < 0:
        return None
    # The conversation is trimmed to whatever is left, and should not be left with nothing.
    aside = min(remarks * _TOKENS_PER_REMARK, room // 4)
    left, read = room - aside, list(decision_input.documents)
    # Shortest first, so that what a short one does not need goes to the others.
    places = sorted(range(len(read)), key=lambda place: len(read[place].text.unquoted))
    for done, place in enumerate(places):
        text = _head(read[place].text, left // (len(places) - done))
        read[place] = Document(name=read[place].name, text=text)
        left = left - _tokens(text)
    able = [model for model in models if rooms[model] >= room - aside - max(left, 0)]
    return able, replace(decision_input, documents=read)


def _fixed_texts(decision_input: DecisionInput) -> list[Untrusted]:
    asked = decision_input.asked
    proposed = [Untrusted("x" * OPTION_MAX_CHARS)] * PROPOSED_OPTIONS_MAX
    options = asked.options or proposed
    persona = max((each.persona for each in decision_input.candidates), key=_tokens)
    # A small model is shown each option twice.
    texts = [asked.question, persona, *options, *options]
    return texts + [
        part for each in decision_input.documents for part in (each.name, _EXCERPT_NOTICE)
    ]


def _room_tokens(model: ModelCard) -> int:
    if model.is_small:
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


def _worst_micros(decision_input: DecisionInput, seats: Sequence[ModelCard], rounds: int) -> int:
    texts = _fixed_texts(decision_input) + [each.text for each in decision_input.documents]
    size = FRAMING_MAX_BYTES + sum(
        len(quote_for_prompt(text, lines=True).encode()) for text in texts
    )

    def call(model: ModelCard, remarks: int) -> int:
        reply_tokens = SCORES_MAX_TOKENS + thinking_tokens(model)
        return worst_case_micros(model.prices, size + remarks * SPEECH_MAX_CHARS, reply_tokens)

    is_open = not decision_input.asked.options
    heard = [0] * is_open + [n * len(seats) for n in range(rounds + 1)]
    # The form is read once, and the chair and the challenger each read the votes.
    once = [0] * is_open + [len(seats)] * 2
    return sum(call(model, remarks) for model in seats for remarks in heard) + sum(
        max(call(model, remarks) for model in seats) for remarks in once
    )
