"""Fits a decision to the models' context and to what it may cost, before anything is sent."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import product
from math import isqrt
from typing import Final

import numpy as np
from numpy.typing import NDArray

from contract.decisions import (
    OPTION_MAX_CHARS,
    PROPOSED_OPTIONS_MAX,
    SEATS_MAX,
    Absence,
    Asked,
    Convened,
    Earlier,
    Obstacle,
)
from contract.evidence import Document
from contract.parameters import RULES_VERSION, ModelCard
from contract.text import Untrusted, quote_for_prompt
from contract.vocabulary import EMBEDDED_ROUNDS, EMBEDDED_SEATS, SPEECH_MAX_CHARS
from domains.budget.queries import BudgetSnapshot
from domains.decisions.equipping import FINDINGS_MAX_TOKENS, TOOL_STEPS, Abilities, Equipment, equip
from domains.evidence.excerpts import Reading, prompt_tokens, searched_reading, whole_reading
from mind.allowance import allowance_micros
from mind.budget import (
    FRAMING_MAX_BYTES,
    QUOTES_MAX_TOKENS,
    SCORES_MAX_TOKENS,
    thinking_tokens,
    worst_case_micros,
)
from mind.chance import draw
from mind.decision_seats import Candidate, seat_decision, shortlist
from mind.deliberation import sits_in_turn
from mind.finding import accuracy_of
from mind.options import sameness
from mind.passages import Passage
from mind.routing import first_choices
from substrate.encoder.embedder import Embedder

_INSTRUCTION_TOKENS: Final = 600
# A small model's framing and its reasoning, which it is shown again before it chooses.
_SMALL_MODEL_TOKENS: Final = 800
_TOPIC_CHARS: Final = 500
_TOKENS_PER_REMARK: Final = 80
# Of documents that do not fit whole. More would mostly add what is beside the point.
SEARCHED_TOKENS: Final = 24_000
SEARCHED_SMALL_MODEL_TOKENS: Final = 1500
# What is read instead, if reading more would pass the limit on cost.
_THRIFTY_TOKENS: Final = 6000
_DOCUMENTS_IN_TOPIC: Final = 20


@dataclass(frozen=True)
class DecisionInput:
    """What was asked, and who could sit on it."""

    asked: Asked
    documents: Sequence[Document]
    candidates: Sequence[Candidate]
    # By agent, how near its persona is to the question. Without it, competence alone counts.
    relevance: Mapping[str, int] = field(default_factory=dict)
    earlier: Earlier | None = None
    abilities: Abilities = field(default_factory=Abilities)
    # The documents' passages, the best first. Without it, only the cost of the plan is right.
    ranking: Sequence[Passage] | None = None
    accuracy_milli: Mapping[str, int] = field(default_factory=dict)

    @cached_property
    def longest_persona(self) -> Untrusted:
        return max((each.persona for each in self.candidates), key=prompt_tokens)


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
    panels = list(_panels(allowed, budget_snapshot))
    is_long = whole_reading(decision_input.documents, _THRIFTY_TOKENS) is None
    for models, most_tokens in product(panels, [None, _THRIFTY_TOKENS] if is_long else [None]):
        seats = budget_snapshot.parameters.committee.seats
        rounds = budget_snapshot.parameters.committee.rounds
        if all(model.is_small for model in models):
            rounds = min(rounds, EMBEDDED_ROUNDS)
        if models[0].standby:
            seats = min(seats, EMBEDDED_SEATS)
        seats = asked.seats or seats
        if (fitted := _fit(decision_input, models, seats * rounds, most_tokens)) is None:
            refusal = _refused(seed, obstacle="too_long")
            continue
        able, reading, room_tokens = fitted
        seated = seat_decision(
            asked, decision_input.candidates, decision_input.relevance, able, seats, seed
        )
        if all(seat.role == "tempter" for seat in seated):
            return _refused(seed, obstacle="no_seats")
        cards = [next(model for model in able if model.name == seat.model) for seat in seated]
        equipped = partial(equip, seated, cards, decision_input.abilities, reading, room_tokens)
        plain = equipped(wanted=False)
        plans = [
            (equipped(wanted=asked.tools), rounds),
            *((plain, n) for n in range(rounds, -1, -1)),
        ]
        for equipment, fewer in plans:
            if (
                needed := _worst_micros(decision_input, reading, equipment, cards, fewer)
            ) <= budget:
                return Convened(
                    seed=seed,
                    rules_version=RULES_VERSION,
                    form="options" if asked.options else "open",
                    options=asked.options,
                    in_turn=sits_in_turn([card.name for card in cards], able),
                    accuracy_milli={
                        m.name: decision_input.accuracy_milli.get(m.name) or accuracy_of(m)
                        for m in allowed
                    },
                    seats=seated,
                    rounds=fewer,
                    rounds_wanted=rounds,
                    paid_for=needed > 0,
                    needed_micros=needed,
                    context=reading.uses,
                    researchers=equipment.researchers,
                    findings_tokens=equipment.findings_tokens,
                    tools=equipment.tools,
                    absent_tools=decision_input.abilities.absent,
                    economised=bool(most_tokens) or equipment != plans[0][0],
                    skills=equipment.skills,
                    absent_models=_absences(allowed, models, able, budget_snapshot),
                )
        refusal = _refused(seed, obstacle="no_budget", needed_micros=needed)
    return refusal


async def with_relevance(
    decision_input: DecisionInput, budget_snapshot: BudgetSnapshot, embedder: Embedder
) -> DecisionInput:
    asked = decision_input.asked
    options = sorted(asked.options, key=sameness)
    texts = (
        asked.question,
        *options,
        *(each.text for each in decision_input.documents[:_DOCUMENTS_IN_TOPIC]),
    )
    topic = await embedder.embed(Untrusted(" ".join(t.unquoted[:_TOPIC_CHARS] for t in texts)))
    if topic is None or asked.is_panel:
        return decision_input
    listed = shortlist(decision_input.candidates, SEATS_MAX, seed_of(asked, budget_snapshot))
    vectors = await embedder.embed_personas({each.name: each.persona for each in listed})
    relevance = {name: _likeness_milli(topic, vector) for name, vector in vectors.items()}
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


def _likeness_milli(one: NDArray[np.int8], other: NDArray[np.int8]) -> int:
    a, b = one.astype(np.int64), other.astype(np.int64)
    return 1000 * int(a @ b) // isqrt(int(a @ a) * int(b @ b))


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


def _room_tokens(model: ModelCard) -> int:
    if model.is_small:
        return model.context_tokens - _SMALL_MODEL_TOKENS
    return model.context_tokens - _INSTRUCTION_TOKENS - SCORES_MAX_TOKENS - thinking_tokens(model)


def _fit(
    decision_input: DecisionInput,
    models: Sequence[ModelCard],
    remarks: int,
    most_tokens: int | None,
) -> tuple[list[ModelCard], Reading, int] | None:
    """The models that can read the most, what they will read, and the room that is then left."""
    documents, fixed = (
        decision_input.documents,
        sum(map(prompt_tokens, _fixed_texts(decision_input))),
    )
    rooms = {
        model: _room_tokens(model)
        - fixed
        - QUOTES_MAX_TOKENS * (bool(documents) and not model.is_small)
        for model in models
    }
    if (room := max(rooms.values())) < 0:
        return None
    # The conversation is trimmed to whatever is left, and should not be left with nothing.
    for_remarks = min(remarks * _TOKENS_PER_REMARK, room // 4)
    left, for_findings = room - for_remarks, 0
    if (reading := whole_reading(documents, min(left, most_tokens or left))) is None:
        small = all(model.is_small for model in models)
        most = SEARCHED_SMALL_MODEL_TOKENS if small else most_tokens or SEARCHED_TOKENS
        for_findings = min(left // 3, FINDINGS_MAX_TOKENS)
        reading = searched_reading(
            documents, decision_input.ranking, min(left - for_findings, most)
        )
    used = for_remarks + reading.tokens
    able = [model for model in models if rooms[model] >= used + for_findings]
    return able, reading, min(rooms[model] for model in able) - used


def _fixed_texts(decision_input: DecisionInput) -> list[Untrusted]:
    asked, earlier = decision_input.asked, decision_input.earlier
    proposed = [Untrusted("x" * OPTION_MAX_CHARS)] * PROPOSED_OPTIONS_MAX
    kept = list(earlier.options if earlier else ())
    options = asked.options or (kept if len(kept) > len(proposed) else proposed)
    persona = decision_input.longest_persona
    # A small model is shown each option twice.
    return [asked.question, persona, *options, *options, *(earlier.questions if earlier else ())]


def _worst_micros(
    decision_input: DecisionInput,
    reading: Reading,
    equipment: Equipment,
    seats: Sequence[ModelCard],
    rounds: int,
) -> int:
    fixed = sum(
        len(quote_for_prompt(text, lines=True).encode()) for text in _fixed_texts(decision_input)
    )
    size = FRAMING_MAX_BYTES + fixed + reading.size_bytes + equipment.size_bytes
    speech_tokens = SCORES_MAX_TOKENS + QUOTES_MAX_TOKENS * bool(reading.tokens)

    def call(model: ModelCard, remarks: int) -> int:
        reply_tokens = speech_tokens + thinking_tokens(model)
        return worst_case_micros(model.prices, size + remarks * SPEECH_MAX_CHARS, reply_tokens)

    is_open = not decision_input.asked.options
    heard = [0] * is_open + [n * len(seats) for n in range(rounds + 1)]
    # The form is read once, and the chair and the challenger each read the votes.
    once = [0] * is_open + [len(seats)] * 2
    return (
        sum(call(model, remarks) for model in seats for remarks in heard)
        + sum(max(call(model, remarks) for model in seats) for remarks in once)
        + sum(TOOL_STEPS * call(seats[seat], 0) for seat in equipment.researchers)
    )
