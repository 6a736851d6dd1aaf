"""What calls have cost, and which models are set aside."""

from collections.abc import Sequence
from typing import Final

from sqlalchemy import Executable, text
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.events import CallRecorded
from contract.parameters import Caps
from contract.vocabulary import ModelRole, SubCap
from domains.budget.tables import model_states, spend, suspensions
from mind.allowance import Draw, still_drawn_micros
from substrate.db.projections import Changes, LogPosition, adds_up, changes
from substrate.db.upserts import upsert

# Every call runs these while it holds the log's lock, so they do much in few statements.
_DRAWS: Final = text(
    "SELECT parameters ->> 'caps' AS caps, draws.* FROM world LEFT JOIN draws ON true"
)
_SPEND: Final = text("""
    WITH spent AS (
        INSERT INTO spend VALUES (:day, :sub_cap, :role, :provider, :model, 1, :micros)
        ON CONFLICT (day, sub_cap, role, provider, model)
        DO UPDATE SET calls = spend.calls + 1, micros = spend.micros + excluded.micros
    ), charged AS (
        UPDATE thoughts SET cost_micros = cost_micros + :micros WHERE id = :thought AND :paid
    ), billed AS (
        UPDATE decisions SET cost_micros = cost_micros + :micros WHERE id = :decision AND :paid
    )
    INSERT INTO draws SELECT :sub_cap, :drawn, :at WHERE :paid
    ON CONFLICT (sub_cap) DO UPDATE SET micros = excluded.micros, at = excluded.at
""")
_SPENDER: Final[dict[SubCap, ModelRole]] = {
    "intake": "assessor",
    "implementer": "implementer",
    "judging": "judge",
}


@changes.register
def _(event: CallRecorded, place: LogPosition) -> Changes:
    yield from ()


@adds_up(CallRecorded)
async def _count_calls(
    connection: AsyncConnection, calls: Sequence[tuple[CallRecorded, LogPosition]]
) -> None:
    caps, draws = Caps(), {}
    if any(call.cost_micros for call, _ in calls):
        rows = (await connection.execute(_DRAWS)).all()
        caps = Caps.model_validate_json(rows[0].caps)
        draws = {row.sub_cap: Draw(row.micros, row.at) for row in rows if row.sub_cap}
    spent = []
    for call, place in calls:
        micros, at = call.cost_micros, place.at
        drawn = still_drawn_micros(draws.get(call.sub_cap), caps, call.sub_cap, at) + micros
        if micros:
            draws[call.sub_cap] = Draw(drawn, at)
        # A call belongs to the day on which its cost was reserved.
        day = call.issued_at.date()
        spent.append(
            vars(call)
            | {"day": day, "micros": micros, "paid": micros > 0, "drawn": drawn, "at": at}
        )
    await connection.execute(_SPEND, spent)


@changes.register
def _(event: e.LedgerRestated, place: LogPosition) -> Changes:
    for sub_cap, micros in event.micros.items():
        key = {
            "day": place.at.date(),
            "sub_cap": sub_cap,
            "role": _SPENDER.get(sub_cap, "agent"),
            "provider": "owner",
            "model": "stated-after-restore",
        }
        yield (
            insert(spend)
            .values(**key, calls=0, micros=micros)
            .on_conflict_do_update(
                index_elements=list(key), set_={"micros": spend.c.micros + micros}
            )
        )


def _model(name: str, place: LogPosition, state: str, reason: str | None) -> Executable:
    changed = {"state": state, "reason": reason, "since": place.at}
    return upsert(model_states, {"name": name}, changed)


@changes.register
def _(event: e.ModelLost, place: LogPosition) -> Changes:
    yield _model(event.model, place, "lost", event.reason)


@changes.register
def _(event: e.ModelDemoted, place: LogPosition) -> Changes:
    yield _model(event.model, place, "failed_over", "invalid_reply")


@changes.register
def _(event: e.ModelRecovered, place: LogPosition) -> Changes:
    yield _model(event.model, place, "ok", None)


@changes.register
def _(event: e.ProviderSuspended, place: LogPosition) -> Changes:
    yield suspensions.insert().values(provider=event.subject, since=place.at)


@changes.register
def _(event: e.ProviderResumed, place: LogPosition) -> Changes:
    yield suspensions.delete().where(suspensions.c.provider == event.provider)
