"""Takes a decision in, and reads it back. The database shows a private one to no public role."""

from collections.abc import Sequence
from typing import Any, Final

from sqlalchemy import Select, bindparam, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import decisions as d
from contract.errors import NotFound
from contract.text import Untrusted, printable, typed_id
from contract.views import RemarkView
from contract.vocabulary import EMBEDDED_PROVIDER, OWNER
from contract.wording import decision_wording, thought_wording
from domains.decisions.findings import evidence_of, read_findings
from domains.decisions.state import DecisionState
from domains.decisions.tables import (
    AskedDecisionRow,
    DecisionActRow,
    contexts,
    decision_acts,
    decisions,
    questions,
)
from domains.roster.queries import read_hues

_OPEN: Final = (
    select(decisions.c.id).where(decisions.c.closed_at.is_(None)).order_by(decisions.c.seq)
)
_DECISION: Final = (
    select(decisions, questions)
    .join(questions, questions.c.decision == decisions.c.id)
    .where(decisions.c.id == bindparam("decision"))
)
_ACTS: Final = (
    select(*(column for column in decision_acts.c if column.name != "sealed"))
    .where(decision_acts.c.decision == bindparam("decision"))
    .order_by(decision_acts.c.round, decision_acts.c.seat)
)


async def open_decisions(connection: AsyncConnection) -> Sequence[str]:
    return (await connection.scalars(_OPEN)).all()


def no_such_decision() -> NotFound:
    """The same for one that is private, so that nobody learns which ids exist."""
    return NotFound("No decision that you may see has that id.", "Sign in, if it is yours.")


async def find_decision(connection: AsyncConnection, decision: str) -> AskedDecisionRow:
    found = await connection.execute(_DECISION, {"decision": typed_id(decision)})
    if (row := found.first()) is None:
        raise no_such_decision()
    return row


async def read_acts(connection: AsyncConnection, decision: str) -> Sequence[DecisionActRow]:
    return (await connection.execute(_ACTS, {"decision": decision})).all()


async def page_of_decisions(
    connection: AsyncConnection,
    asked: Select[*tuple[Any, ...]],
    *,
    words: str = "",
    before: int | None = None,
    limit: int | None,
) -> tuple[list[str], int | None]:
    """Their ids, newest first, and where the next page begins.

    `asked` selects `decision` and `asked`. Each word must be in the question or an option.
    """
    found = asked.subquery()
    query = select(decisions.c.id, decisions.c.seq).join(found, found.c.decision == decisions.c.id)
    query = query.where(~decisions.c.redacted).order_by(decisions.c.seq.desc())
    said = func.concat(found.c.asked["question"].astext, " ", found.c.asked["options"].astext)
    for word in printable(words).split():
        query = query.where(said.icontains(word, autoescape=True))
    if before is not None:
        query = query.where(decisions.c.seq < before)
    rows = (await connection.execute(query.limit(limit and limit + 1))).all()
    more = limit is not None and len(rows) > limit
    return [row.id for row in rows[:limit]], rows[-2].seq if more else None


async def list_decisions(
    connection: AsyncConnection,
    site: str,
    *,
    asker: str,
    words: str = "",
    before: int | None = None,
    limit: int | None,
) -> d.DecisionList:
    theirs = select(questions.c.decision, questions.c.asked).where(questions.c.asker == asker)
    ids, older = await page_of_decisions(
        connection, theirs, words=words, before=before, limit=limit
    )
    found = [await read_decision(connection, each, site) for each in ids]
    return d.DecisionList(decisions=found, next_before=older)


async def read_decision(connection: AsyncConnection, decision: str, site: str) -> d.DecisionView:
    row = unless_redacted(await find_decision(connection, decision))
    view = await describe_decision(connection, row, await read_acts(connection, row.id), site)
    if row.asker == OWNER and view.ranking:
        outcome = select(contexts.c.outcome["option"].astext).filter_by(decision=row.id)
        if option := await connection.scalar(outcome):
            return view.model_copy(update={"outcome": Untrusted(option)})
    if row.waiting_for and row.waiting_until and not row.closed_at:
        message = decision_wording.waiting(row.waiting_for, row.waiting_until)
        waiting = d.Waiting(reason=row.waiting_for, until=row.waiting_until, message=message)
        return view.model_copy(update={"waiting": waiting})
    return view


async def describe_decision(
    connection: AsyncConnection, row: AskedDecisionRow, acts: Sequence[DecisionActRow], site: str
) -> d.DecisionView:
    state = DecisionState.of(row, acts)
    convened, finding = state.convened, state.finding
    hues = await read_hues(connection)
    voices = {act.seat: act.act for act in state.of_step("score") if act.act}
    seats = [
        d.DecisionSeat(
            **vars(seat),
            hue=hues[seat.agent],
            voted=number in voices,
            blocked=state.blocked(number),
        )
        for number, seat in enumerate(convened.seats)
    ]
    failure = None
    if row.closed_at and not finding:
        no_quorum = f"{thought_wording.no_quorum(len(voices), len(state.voters))}."
        failure = decision_wording.obstacle(convened) or no_quorum
    said = sorted((a for a in state.of_step("discuss") if a.act), key=lambda a: (a.round, a.at))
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
        words_published=row.words_published,
        asked_at=row.asked_at,
        closed_at=row.closed_at,
        question=state.asked.question,
        recommendation=state.recommendation,
        form=convened.form,
        options=state.options,
        context=convened.context,
        seats=seats,
        conversation=[
            RemarkView(agent=seats[a.seat].agent, round=a.round, at=a.at, **a.act) for a in said
        ],
        votes=[each.vote for each in state.ballots],
        winner=finding.ranking[0].option if finding and not finding.too_close else None,
        blocked=[seat.agent for seat in seats if seat.blocked],
        models=sorted({voice["model"] for voice in voices.values()}),
        families=sorted({voice["family"] for voice in voices.values()}),
        cost_micros=row.cost_micros,
        failure=failure,
        notes=_notes(state),
        evidence=evidence_of(state),
        tool_uses=[use for _, use in (await read_findings(connection, state)).uses],
        follows=state.asked.follows,
        **(vars(finding) if finding else {}),
    )


def unless_redacted(decision: AskedDecisionRow) -> AskedDecisionRow:
    if decision.redacted:
        raise NotFound("That decision was redacted.", "Only its cost is still on record.")
    return decision


def _notes(state: DecisionState) -> list[str]:
    convened, votes, notes = state.convened, [each.vote for each in state.ballots], list[str]()
    notes += decision_wording.context_notes(convened.context)
    notes += map(decision_wording.absent_tool, convened.absent_tools)
    if convened.economised:
        notes.append(decision_wording.ECONOMISED)
    elif state.asked.tools and convened.seats and not convened.researchers:
        notes.append(decision_wording.NO_TOOLS)
    notes += (
        decision_wording.invented(vote.agent, vote.invented) for vote in votes if vote.invented
    )
    notes += (decision_wording.absent(*each) for each in sorted(convened.absent_models.items()))
    seated = {seat.agent: seat.model for seat in convened.seats}
    replaced = {seated[vote.agent] for vote in votes if vote.model != seated[vote.agent]}
    notes += map(decision_wording.stood_in_for, sorted(replaced))
    if (found := state.finding) and not found.too_close and found.ranking[0].mean_milli < 0:
        notes.append(decision_wording.LEAST_BAD)
    if (turns := state.of_step("discuss")) and all(act.blocked for act in turns):
        notes.append(decision_wording.NO_DEBATE)
    if convened.rounds < convened.rounds_wanted:
        notes.append(decision_wording.NO_CONVERSATION)
    if state.is_too_weak:
        notes.append(decision_wording.TOO_WEAK)
    if votes and (spared := len(state.voters) - len(state.of_step("score"))):
        notes.append(decision_wording.not_called(spared))
    if state.wants_recommendation and not state.recommendation:
        notes.append(decision_wording.NO_RECOMMENDATION)
    if any(vote.model.startswith(f"{EMBEDDED_PROVIDER}/") for vote in votes):
        notes.append(thought_wording.EMBEDDED_CAVEAT)
    return notes
