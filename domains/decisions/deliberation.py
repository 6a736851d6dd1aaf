"""The broker's side of a decision: what a seat is told, and what it does, under seal."""

from dataclasses import dataclass
from typing import Any, Final

import rfc8785
from sqlalchemy import func, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.decisions import Asked, Convened, Document, Obstacle
from contract.events import DecisionClosed, DecisionVoted
from contract.steps import DecisionTurn
from contract.text import Untrusted
from contract.vocabulary import Failure
from domains.decisions.queries import find_decision
from domains.decisions.state import DecisionState
from domains.decisions.tables import contexts, decision_acts, questions
from domains.roster.tables import agents
from mind.brief import Brief
from mind.chance import sampling_seed
from mind.conversation import Heard, reading_order
from mind.options import own_order, reading_place
from substrate.db.log import Log, now
from substrate.db.tables import texts
from substrate.db.texts import new_salt
from substrate.llm.call_context import CallContext

_UNSEALED: Final = func.coalesce(
    decision_acts.c.act.concat(decision_acts.c.sealed), decision_acts.c.act
)
_ALL_ACTS: Final = select(
    *(column for column in decision_acts.c if column.name not in ("act", "sealed")),
    _UNSEALED.cast(decision_acts.c.act.type).label("act"),
).order_by(decision_acts.c.round, decision_acts.c.seat)


@dataclass(frozen=True)
class OpenDecision:
    """A decision that has not closed, with its sealed acts and all that its seats may be told."""

    id: str
    state: DecisionState
    # As much of each as fits the models.
    documents: list[Document]
    personas: dict[str, Untrusted]

    def has_acted(self, turn: DecisionTurn, step: str) -> bool:
        return any((a.round, a.seat) == (turn.round, turn.seat) for a in self.state.of_step(step))

    def call_context(self, step: str, seat: int, round_number: int = 0) -> CallContext:
        key = f"{step}/{self.id}/{round_number}/{seat}"
        return seats_call_context(key, self.id, self.state.asked, self.state.convened)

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
        occasion = ("score", 0) if round_number == 1 else (step, round_number)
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
            documents=self.documents,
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


async def read_documents(connection: AsyncConnection, decision: str) -> list[Document]:
    stored = await connection.scalar(
        select(contexts.c.documents).where(contexts.c.decision == decision)
    )
    return [Document.model_validate(each) for each in stored or ()]


async def read_state(connection: AsyncConnection, decision: str) -> DecisionState:
    acts = await connection.execute(_ALL_ACTS.where(decision_acts.c.decision == decision))
    return DecisionState.of(await find_decision(connection, decision), acts.all())


async def read_open(connection: AsyncConnection, decision: str) -> OpenDecision | None:
    if (await find_decision(connection, decision)).closed_at:
        return None
    state = await read_state(connection, decision)
    uses, seated = state.convened.context, [seat.agent for seat in state.convened.seats]
    documents = await read_documents(connection, decision) if uses else []
    personas = await connection.execute(
        select(agents.c.name, texts.c.body)
        .join(texts, agents.c.persona_id == texts.c.id)
        .where(agents.c.name.in_(seated))
    )
    read = [
        Document(
            name=each.name,
            text=Untrusted(each.text.unquoted[: use.characters_read]),
            characters_left_out=use.characters - use.characters_read,
        )
        for each, use in zip(documents, uses, strict=True)
        if use.characters
    ]
    # One whose persona has been redacted meanwhile sits without it.
    told = dict.fromkeys(seated, Untrusted("")) | {n: Untrusted(body) for n, body in personas}
    return OpenDecision(decision, state, read, told)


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


async def record_act(
    connection: AsyncConnection,
    turn: DecisionTurn,
    step: str,
    act: dict[str, Any] | None = None,
    sealed: dict[str, Any] | None = None,
    blocked: Failure | None = None,
) -> bool:
    """Returns whether it was the seat's first."""
    row = insert(decision_acts).values(
        **turn.wire(), step=step, at=now(), act=act, sealed=sealed, blocked=blocked
    )
    return bool(await connection.scalar(row.on_conflict_do_nothing().returning(decision_acts.c.at)))


async def seal_scores(
    log: Log, turn: DecisionTurn, voice: dict[str, str], vote: dict[str, Any]
) -> None:
    if (await find_decision(log.connection, turn.decision)).closed_at:
        return
    sealed = vote | {"salt": new_salt()}
    commitment = sha256_hex(rfc8785.dumps(sealed))
    if await record_act(log.connection, turn, "score", voice | {"commitment": commitment}, sealed):
        await log.append(DecisionVoted(decision=turn.decision, commitment=commitment))


async def close_decision(log: Log, decision: str) -> None:
    """Without a quorum, the scores stay sealed for good."""
    row = await find_decision(log.connection, decision)
    if row.closed_at:
        return
    if (await read_state(log.connection, decision)).has_quorum:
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
