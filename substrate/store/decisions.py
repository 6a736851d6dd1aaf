"""Takes a decision in, and reads it back. The database shows a private one to no public role."""

import hashlib
import re
from collections.abc import Sequence
from typing import Final

from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decision_wording, wording
from contract import decisions as d
from contract.dollars import micros_of
from contract.errors import Conflict, Forbidden, InvalidRequest, NotFound, TooLarge
from contract.events import DecisionAsked, DecisionPublished
from contract.text import Untrusted, cleaned, printable
from contract.views import RemarkView
from contract.vocabulary import EMBEDDED_PROVIDER
from mind import decision as rules
from substrate.store.agents import agent_names, read_hues
from substrate.store.database import AnyRow
from substrate.store.intake import OWNER, thought_text
from substrate.store.log import Log
from substrate.store.tables import contexts, decision_acts, decisions, questions
from substrate.store.texts import new_id

# Longer than a thought's, so that an id says which of the two it names.
DECISION_ID_CHARS: Final = 16
# A piped log is full of these, and with only its escape taken out each would leave a "[32m".
_COLOUR_CODE: Final = re.compile(r"\x1b\[[0-9;]*m")
_ACTS: Final = select(*(column for column in decision_acts.c if column.name != "sealed"))


def checked(new: d.NewDecision) -> tuple[d.Asked, list[d.Document]]:
    options = [cleaned(" ".join(option.split())) for option in new.options]
    documents = [
        d.Document(name=cleaned(each.name), text=cleaned(_COLOUR_CODE.sub("", each.text)))
        for each in new.context
    ]
    if len(options) > d.OPTIONS_MAX or any(len(o.unquoted) > d.OPTION_MAX_CHARS for o in options):
        limit = f"Give up to {d.OPTIONS_MAX}, of {d.OPTION_MAX_CHARS} characters each."
        raise TooLarge(
            "The options are too many or too long.", f"{limit} Put details in the context."
        )
    if (
        len(options) == 1
        or not all(options)
        or len(set(map(rules.sameness, options))) < len(options)
    ):
        raise InvalidRequest(
            "An option is alone, empty or given twice.", "Give two or more that differ, or none."
        )
    characters = sum(len(each.text.unquoted) for each in documents)
    if len(documents) > d.DOCUMENTS_MAX or characters > d.CONTEXT_MAX_CHARS:
        limit = f"Give up to {d.DOCUMENTS_MAX} files, of {d.CONTEXT_MAX_CHARS:,} characters in all."
        raise TooLarge("The context is too large.", limit)
    asked = d.Asked(
        question=thought_text(new.question, "question"),
        options=tuple(options),
        seats=new.seats,
        max_cost_micros=None if new.max_cost_usd is None else micros_of(new.max_cost_usd),
        local_only=new.local_only,
    )
    return asked, documents


async def ask(
    log: Log,
    new: d.NewDecision,
    asker: str = OWNER,
    key: str | None = None,
    ceiling_micros: int | None = None,
) -> str:
    """Returns its id. Asked again under the same `key`, it is asked once."""
    (asked, documents), connection = checked(new), log.connection
    if ceiling_micros is not None:
        asked = asked.model_copy(update={"max_cost_micros": ceiling_micros})
    fingerprint = hashlib.sha256(repr(new).encode(errors="replace")).hexdigest()
    key = key and hashlib.sha256(key.encode()).hexdigest()
    earlier = select(questions).where(
        questions.c.asker == asker, questions.c.idempotency_key == key
    )
    if key and (row := (await connection.execute(earlier)).first()):
        if row.fingerprint != fingerprint:
            raise Conflict("This Idempotency-Key was used for another decision.", "Use a new key.")
        return str(row.decision)
    if (active := len(await agent_names(connection))) < (asked.seats or 0):
        raise InvalidRequest(f"The roster has only {active} active agents.", "Ask for fewer seats.")
    decision = new_id(DECISION_ID_CHARS)
    await log.append(
        DecisionAsked(decision=decision, origin="owner" if asker == OWNER else "visitor")
    )
    await connection.execute(
        questions.insert().values(
            decision=decision,
            asker=asker,
            idempotency_key=key,
            fingerprint=fingerprint,
            asked=asked.wire(),
        )
    )
    await connection.execute(
        contexts.insert().values(decision=decision, documents=[each.wire() for each in documents])
    )
    return decision


async def publish(log: Log, decision: str) -> None:
    row = _unless_redacted(await find_decision(log.connection, decision))
    if row.asker != OWNER:
        raise Forbidden("A visitor paid for that decision to be private.", "It stays so.")
    if row.closed_at is None:
        raise Conflict("The decision is still open.", "Publish it when it has its result.")
    if not row.published:
        await log.append(DecisionPublished(decision=row.id))


async def open_decisions(connection: AsyncConnection) -> Sequence[str]:
    waiting = select(decisions.c.id).where(decisions.c.closed_at.is_(None))
    return (await connection.scalars(waiting.order_by(decisions.c.seq))).all()


async def find_decision(connection: AsyncConnection, decision: str) -> AnyRow:
    query = select(decisions, questions).join(questions, questions.c.decision == decisions.c.id)
    wanted = decisions.c.id == printable(decision).strip().lower()
    if (row := (await connection.execute(query.where(wanted))).first()) is None:
        raise NotFound("No decision that you may see has that id.", "Sign in, if it is yours.")
    return row


async def read_acts(connection: AsyncConnection, decision: str) -> Sequence[AnyRow]:
    mine = _ACTS.where(decision_acts.c.decision == decision)
    return (
        await connection.execute(mine.order_by(decision_acts.c.round, decision_acts.c.seat))
    ).all()


def options_in(asked: d.Asked, acts: Sequence[AnyRow]) -> tuple[Untrusted, ...]:
    proposed = [Untrusted(row.act["text"]) for row in acts if row.step == "propose" and row.act]
    return rules.options_of(asked, proposed)


async def list_decisions(
    connection: AsyncConnection, site: str, *, asker: str | None, limit: int | None
) -> d.DecisionList:
    query = select(decisions.c.id).join(questions, questions.c.decision == decisions.c.id)
    query = query.where(~decisions.c.redacted)
    if asker:
        query = query.where(questions.c.asker == asker)
    ids = await connection.scalars(query.order_by(decisions.c.seq.desc()).limit(limit))
    return d.DecisionList(
        decisions=[await read_decision(connection, each, site) for each in ids.all()]
    )


async def read_decision(connection: AsyncConnection, decision: str, site: str) -> d.DecisionView:
    row = _unless_redacted(await find_decision(connection, decision))
    asked = d.Asked.model_validate(row.asked)
    acts = await read_acts(connection, row.id)
    convened = d.Convened.model_validate(row.convened or {"seed": 0})
    options = options_in(asked, acts)
    hues = await read_hues(connection)
    ballots = {act.seat: act for act in acts if act.step == "score"}
    seats = [
        d.DecisionSeat(
            **vars(seat),
            hue=hues[seat.agent],
            voted=number in ballots and bool(ballots[number].act),
            blocked=ballots[number].blocked if number in ballots else None,
        )
        for number, seat in enumerate(convened.seats)
    ]
    revealed = [act for act in ballots.values() if act.act and "scores" in act.act]
    votes = [d.Scores(agent=seats[act.seat].agent, **act.act) for act in revealed]
    finding = rules.rank(options, votes) if votes else None
    failure = None
    if row.closed_at and not finding:
        cast = sum(seat.voted for seat in seats)
        failure = decision_wording.obstacle(convened) or f"{wording.no_quorum(cast, len(seats))}."
    said = sorted((a for a in acts if a.step == "discuss" and a.act), key=lambda a: (a.round, a.at))
    voices = [ballots[n].act for n, seat in enumerate(seats) if seat.voted]
    return d.DecisionView(
        id=row.id,
        url=f"{site}/d/{row.id}",
        status="decided"
        if finding
        else "failed"
        if failure
        else "deliberating"
        if seats
        else "asked",
        published=row.published,
        asked_at=row.asked_at,
        closed_at=row.closed_at,
        question=asked.question,
        form=rules.form_of(asked),
        options=options,
        context=convened.context,
        seats=seats,
        conversation=[
            RemarkView(agent=seats[a.seat].agent, round=a.round, at=a.at, **a.act) for a in said
        ],
        votes=votes,
        winner=finding.ranking[0].option if finding and not finding.too_close else None,
        blocked=[seat.agent for seat in seats if seat.blocked],
        models=sorted({voice["model"] for voice in voices}),
        families=sorted({voice["family"] for voice in voices}),
        cost_micros=row.cost_micros,
        failure=failure,
        notes=_notes(convened, votes),
        **(vars(finding) if finding else {}),
    )


def _unless_redacted(decision: AnyRow) -> AnyRow:
    if decision.redacted:
        raise NotFound("That decision was redacted.", "Only its cost is still on record.")
    return decision


def _notes(convened: d.Convened, votes: Sequence[d.Scores]) -> list[str]:
    notes = []
    if any(use.characters_read < use.characters for use in convened.context):
        notes.append(decision_wording.context_cut(convened.context))
    if convened.rounds < convened.rounds_wanted:
        notes.append(decision_wording.NO_CONVERSATION)
    if any(vote.model.startswith(f"{EMBEDDED_PROVIDER}/") for vote in votes):
        notes.append(wording.EMBEDDED_CAVEAT)
    return notes
