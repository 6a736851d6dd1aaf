"""The broker's side of a decision: what a seat is told, and what it does, under seal."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import chain, compress
from typing import Any, Final

import rfc8785
from sqlalchemy import bindparam, func, literal, select, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.abilities import parse_skill
from contract.chain import sha256_hex
from contract.decisions import Asked, Convened, Earlier, Obstacle
from contract.events import DecisionClosed, DecisionVoted
from contract.evidence import Document
from contract.steps import DecisionTurn
from contract.text import Untrusted
from contract.vocabulary import Failure
from domains.decisions.context import read_context
from domains.decisions.findings import Findings, read_findings
from domains.decisions.queries import find_decision
from domains.decisions.state import DecisionState
from domains.decisions.tables import AskedDecisionRow, decision_acts, questions
from domains.evidence.excerpts import as_read
from mind.brief import Brief
from mind.chance import sampling_seed
from mind.conversation import Heard, reading_order
from mind.options import own_order, reading_place
from substrate.db.log import Log, now
from substrate.db.texts import new_salt, read_texts
from substrate.llm.call_context import CallContext

_UNSEALED: Final = func.coalesce(
    decision_acts.c.act.concat(decision_acts.c.sealed), decision_acts.c.act
)
_ALL_ACTS: Final = (
    select(
        *(column for column in decision_acts.c if column.name not in ("act", "sealed")),
        _UNSEALED.cast(decision_acts.c.act.type).label("act"),
    )
    .where(decision_acts.c.decision == bindparam("decision"))
    .order_by(decision_acts.c.round, decision_acts.c.seat)
)
_PERSONAS: Final = text(
    "SELECT name, body FROM agents JOIN texts ON persona_id = id WHERE name = ANY (:seated)"
)
_RECORD: Final = (
    insert(decision_acts)
    .on_conflict_do_nothing()
    .returning(*(decision_acts.c[name] for name in ("decision", "step", "round", "seat")))
)


@dataclass(frozen=True, repr=False)
class NewAct:
    turn: DecisionTurn
    step: str
    act: dict[str, Any] | None = None
    sealed: dict[str, Any] | None = None
    blocked: Failure | None = None
    at: datetime = field(default_factory=now)

    @property
    def key(self) -> tuple[str, str, int, int]:
        return self.turn.decision, self.step, self.turn.round, self.turn.seat

    @property
    def row(self) -> dict[str, Any]:
        return vars(self.turn) | {name: v for name, v in vars(self).items() if name != "turn"}


@dataclass(frozen=True, repr=False)
class NewScores:
    turn: DecisionTurn
    # The model and its family, which are public at once.
    voice: dict[str, str]
    vote: dict[str, Any]
    cited: list[dict[str, Any]]


@dataclass(frozen=True)
class OpenDecision:
    """A decision that has not closed, with its sealed acts and all that its seats may be told."""

    id: str
    state: DecisionState
    documents: list[Document]
    earlier: Earlier | None
    personas: dict[str, Untrusted]
    # By id, the seats' skills and the sources of their own tools.
    abilities: dict[str, Untrusted]
    findings: Findings

    def has_acted(self, turn: DecisionTurn, step: str) -> bool:
        return any((a.round, a.seat) == (turn.round, turn.seat) for a in self.state.of_step(step))

    def call_context(self, step: str, seat: int, round_number: int = 0) -> CallContext:
        key = f"{step}/{self.id}/{round_number}/{seat}"
        call_context = seats_call_context(key, self.id, self.state.asked, self.state.convened)
        return replace(call_context, quotes=[*self.abilities, *self.findings.text_ids])

    def brief(self, step: str, seat: int, round_number: int = 0) -> Brief:
        convened = self.state.convened
        names, seated = [each.agent for each in convened.seats], convened.seats[seat]
        said = (
            Heard(
                names[a.seat], a.round, a.act["move"], a.act.get("to"), "", Untrusted(a.act["text"])
            )
            for a in self.state.of_step("discuss")
            if a.act and "text" in a.act
        )
        turn, place = round_number or convened.rounds + 1, reading_place(convened, seat)
        # A small model's first remark is its vote's reasoning, and is asked for with the same seed.
        occasion = ("score", 0) if (step, round_number) == ("discuss", 1) else (step, round_number)
        return Brief(
            agent=seated.agent,
            persona=self.personas[seated.agent],
            model=seated.model,
            subject=self.state.asked.question,
            kind="decision",
            sampling_seed=sampling_seed(convened.seed, seated.agent, *occasion),
            form=convened.form,
            role=seated.role,
            colleagues=sorted(set(names) - {seated.agent}),
            heard=reading_order(
                said, reader=seated.agent, before_round=turn, seed=convened.seed, promotion=0
            ),
            documents=as_read(self.documents, convened.context),
            earlier=self.earlier.questions if self.earlier else (),
            # Each seat looks by itself, and all that they have found is pooled afterwards.
            findings=self.findings.fitted(
                convened.findings_tokens, seat if step == "research" else None
            ),
            skills=[
                parse_skill(self.abilities[each].unquoted)
                for each in convened.skills.get(seated.agent, ())
                if each in self.abilities
            ],
            options=own_order(
                () if step == "propose" else self.state.options, convened.seed, place
            ),
            place=place,
        )


def seats_call_context(key: str, decision: str, asked: Asked, convened: Convened) -> CallContext:
    return CallContext(
        key,
        "agent",
        "decisions",
        funding="begun" if convened.paid_for else "free_only",
        decision=decision,
        local_only=asked.local_only,
        purse=decision,
        purse_micros=asked.max_cost_micros,
        only_models=asked.models,
    )


async def read_state(connection: AsyncConnection, decision: str) -> DecisionState:
    return await _state_of(connection, await find_decision(connection, decision))


async def _state_of(connection: AsyncConnection, row: AskedDecisionRow) -> DecisionState:
    return DecisionState.of(row, (await connection.execute(_ALL_ACTS, {"decision": row.id})).all())


async def read_open(connection: AsyncConnection, decision: str) -> OpenDecision | None:
    if (row := await find_decision(connection, decision)).closed_at:
        return None
    state = await _state_of(connection, row)
    convened, seated = state.convened, [seat.agent for seat in state.convened.seats]
    documents, earlier = await read_context(connection, decision)
    ids = [*chain(*convened.skills.values()), *(t.text_id for t in convened.tools if t.text_id)]
    abilities = (
        {name: stored.text for name, stored in (await read_texts(connection, ids)).items()}
        if ids
        else {}
    )
    personas = await connection.execute(_PERSONAS, {"seated": seated})
    # One whose persona has been redacted meanwhile sits without it.
    told = dict.fromkeys(seated, Untrusted("")) | {n: Untrusted(body) for n, body in personas}
    return OpenDecision(
        decision, state, documents, earlier, told, abilities, await read_findings(connection, state)
    )


async def record_convened(
    connection: AsyncConnection, decision: str, planned: Convened
) -> Convened:
    """The first plan stands."""
    first = func.coalesce(questions.c.convened, literal(planned.wire(), questions.c.convened.type))
    update = questions.update().where(questions.c.decision == decision).values(convened=first)
    return Convened.model_validate(await connection.scalar(update.returning(questions.c.convened)))


async def has_spoken(connection: AsyncConnection, turn: DecisionTurn) -> bool:
    mine = select(decision_acts.c.act).filter_by(**turn.wire(), step="discuss")
    return "text" in (await connection.scalar(mine) or {})


async def record_acts(connection: AsyncConnection, acts: Sequence[NewAct]) -> list[bool]:
    """For each, whether it was its seat's first. No other is kept."""
    firsts = {each.key: each for each in reversed(acts)}
    # One order for all prevents deadlocks.
    rows = [firsts[key].row for key in sorted(firsts)]
    kept = set(map(tuple, await connection.execute(_RECORD, rows)))
    return [each.key in kept and firsts[each.key] is each for each in acts]


async def seal_scores(log: Log, decision: str, given: Sequence[NewScores]) -> list[bool]:
    """For each, whether it counts."""
    if (await find_decision(log.connection, decision)).closed_at:
        return [False] * len(given)
    acts, votes = [], []
    for each in given:
        sealed = each.vote | {"salt": new_salt()}
        commitment = sha256_hex(rfc8785.dumps(sealed))
        acts.append(NewAct(each.turn, "score", each.voice | {"commitment": commitment}, sealed))
        votes.append(DecisionVoted(decision=decision, commitment=commitment))
    counted = await record_acts(log.connection, acts)
    if citing := [each for each in compress(given, counted) if each.cited]:
        cites = [NewAct(each.turn, "cite", {}, {"citations": each.cited}) for each in citing]
        await record_acts(log.connection, cites)
    if any(counted):
        await log.extend(list(compress(votes, counted)))
    return counted


async def close_decision(log: Log, decision: str) -> None:
    """Without a quorum, the scores stay sealed for good."""
    row = await find_decision(log.connection, decision)
    if row.closed_at:
        return
    if (await _state_of(log.connection, row)).has_quorum:
        cast = decision_acts.c.decision == decision, decision_acts.c.sealed.is_not(None)
        revealed = decision_acts.c.act.concat(decision_acts.c.sealed)
        await log.connection.execute(
            decision_acts.update().where(*cast).values(act=revealed, sealed=None)
        )
    await log.append(DecisionClosed(decision=decision))


async def stop_decision(log: Log, decision: str, obstacle: Obstacle) -> None:
    """Its scores stay sealed for good, whatever their number."""
    plan = func.coalesce(questions.c.convened, literal({"seed": 0}, questions.c.convened.type))
    stopped = plan.concat(literal({"obstacle": obstacle}, questions.c.convened.type))
    await log.connection.execute(
        questions.update().filter_by(decision=decision).values(convened=stopped)
    )
    await log.append(DecisionClosed(decision=decision))
