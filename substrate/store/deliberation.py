"""The broker's side of a decision: what a seat is told, and what it does, under seal."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import rfc8785
from sqlalchemy import func, literal, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.decisions import Asked, Convened, Document, Form
from contract.events import DecisionClosed, DecisionVoted
from contract.steps import DecisionTurn
from contract.text import Untrusted
from contract.vocabulary import AgentKind, Failure
from mind.ballot import has_quorum
from mind.chance import sampling_seed
from mind.conversation import Heard, reading_order
from mind.decision import form_of, own_order
from substrate.store.calls import Errand
from substrate.store.decisions import find_decision, options_in, read_acts
from substrate.store.log import Log, now
from substrate.store.tables import agents, contexts, decision_acts, questions, texts
from substrate.store.texts import new_salt


@dataclass(frozen=True)
class DecisionBrief:
    errand: Errand
    agent: str
    persona: Untrusted
    model: str
    question: Untrusted
    form: Form
    # As they are listed in the result, and as this seat is shown them.
    listed: Sequence[Untrusted]
    options: Sequence[Untrusted]
    documents: Sequence[Document]
    colleagues: Sequence[str]
    heard: Sequence[Heard]
    sampling_seed: int


async def read_documents(connection: AsyncConnection, decision: str) -> list[Document]:
    stored = await connection.scalar(
        select(contexts.c.documents).where(contexts.c.decision == decision)
    )
    return [Document.model_validate(each) for each in stored or ()]


async def read_candidates(connection: AsyncConnection) -> tuple[dict[str, AgentKind], Untrusted]:
    """The kind of each agent that may sit, and the longest of their personas."""
    active = select(agents.c.name, agents.c.kind, texts.c.body).where(agents.c.status == "active")
    rows = (await connection.execute(active.join(texts, texts.c.id == agents.c.persona_id))).all()
    longest = max((row.body for row in rows), key=lambda body: len(body.encode()))
    return {row.name: row.kind for row in rows}, Untrusted(longest)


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


async def read_decision_brief(
    connection: AsyncConnection, turn: DecisionTurn, step: str
) -> DecisionBrief | None:
    """None once the seat has acted, or the decision has closed."""
    row = await find_decision(connection, turn.decision)
    acts = await read_acts(connection, turn.decision)
    if row.closed_at or any(
        (a.step, a.round, a.seat) == (step, turn.round, turn.seat) for a in acts
    ):
        return None
    asked = Asked.model_validate(row.asked)
    convened = Convened.model_validate(row.convened)
    names, seat = [each.agent for each in convened.seats], convened.seats[turn.seat]
    persona = select(texts.c.body).join(agents, agents.c.persona_id == texts.c.id)
    said = (
        Heard(names[a.seat], a.round, a.act["move"], a.act.get("to"), "", Untrusted(a.act["text"]))
        for a in acts
        if a.step == "discuss" and a.act and "text" in a.act
    )
    listed = () if step == "propose" else options_in(asked, acts)
    documents = await read_documents(connection, row.id) if convened.context else []
    before_round = turn.round or convened.rounds + 1
    return DecisionBrief(
        errand=Errand(
            f"{step}/{row.id}/{turn.round}/{turn.seat}",
            "agent",
            "decisions",
            funding="begun" if convened.paid_for else "free_only",
            decision=row.id,
            local_only=asked.local_only,
            purse=row.id,
            purse_micros=asked.max_cost_micros,
        ),
        agent=seat.agent,
        persona=Untrusted(
            (await connection.execute(persona.where(agents.c.name == seat.agent))).scalar_one()
        ),
        model=seat.model,
        question=asked.question,
        form=form_of(asked),
        listed=listed,
        options=own_order(listed, convened.seed, turn.seat),
        documents=[
            Document(name=each.name, text=Untrusted(each.text.unquoted[: use.characters_read]))
            for each, use in zip(documents, convened.context, strict=True)
            if use.characters_read
        ],
        colleagues=sorted(set(names) - {seat.agent}),
        heard=reading_order(
            said, reader=seat.agent, before_round=before_round, seed=convened.seed, promotion=0
        ),
        sampling_seed=sampling_seed(convened.seed, seat.agent, step, turn.round),
    )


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
    acts = await read_acts(log.connection, decision)
    if has_quorum(sum(a.step == "score" and bool(a.act) for a in acts), len(row.convened["seats"])):
        cast = decision_acts.c.decision == decision, decision_acts.c.sealed.is_not(None)
        revealed = decision_acts.c.act.concat(decision_acts.c.sealed)
        await log.connection.execute(
            decision_acts.update().where(*cast).values(act=revealed, sealed=None)
        )
    await log.append(DecisionClosed(decision=decision))
