"""How the registry's models are faring: their troubles and their fit."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any, Final

from sqlalchemy import Row, select, text
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, nearest
from contract.events import ProviderResumed
from contract.parameters import ModelCard
from domains.budget.tables import fits, suspensions
from mind.fit import Tallies, Tally
from mind.routing import Trouble, Troubles
from substrate.db.log import Log

TROUBLES: Final = """
    SELECT name, state, reason, since FROM model_states WHERE state <> 'ok'
    UNION ALL SELECT provider, 'suspended', 'suspended', since FROM suspensions
    UNION ALL SELECT NULL, 'suspended', 'restored', since FROM unstated_spending
"""


async def read_troubles(connection: AsyncConnection, models: Sequence[ModelCard]) -> Troubles:
    return troubles_of(await connection.execute(text(TROUBLES)), models)


def troubles_of(rows: Iterable[Row[Any]], models: Sequence[ModelCard]) -> Troubles:
    # A suspension outweighs whatever else is wrong with the same model.
    in_order = sorted(rows, key=lambda row: row.state == "suspended")
    known = {row.name: Trouble(row.state, row.reason, row.since) for row in in_order}
    paid = {model.name: known.get(None) for model in models if not model.prices.free}
    found = {
        model.name: known.get(model.provider) or paid.get(model.name) or known.get(model.name)
        for model in models
    }
    return {name: trouble for name, trouble in found.items() if trouble}


async def read_tallies(connection: AsyncConnection) -> Tallies:
    tallies: defaultdict[str, dict[str, Tally]] = defaultdict(dict)
    for agent, model, *sums in await connection.execute(select(fits).order_by(fits.c.model)):
        tallies[agent][model] = Tally(*sums)
    return dict(tallies)


async def resume_provider(log: Log, name: str) -> None:
    """`name` is a suspended model's, or a provider's, for all of its own."""
    suspended = await read_suspended(log.connection)
    if not (named := [each for each in suspended if name in (each, *each.split("/", 1))]):
        remedy = f"Did you mean '{nearest(name, suspended)}'?" if suspended else "None is."
        raise Conflict("That model or provider is not suspended.", remedy, commands=["models list"])
    await log.extend([ProviderResumed(provider=each) for each in named])


async def read_suspended(connection: AsyncConnection) -> list[str]:
    return sorted(await connection.scalars(select(suspensions.c.provider)))
