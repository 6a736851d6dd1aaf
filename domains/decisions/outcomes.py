"""What proved right, and how that changes the weight of each model's votes."""

import json
from collections.abc import Sequence

from sqlalchemy import null, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.decisions import TrackRecord
from contract.errors import Conflict, Forbidden, InvalidRequest
from contract.parameters import ModelCard
from contract.text import cleaned
from contract.vocabulary import OWNER
from domains.decisions.queries import find_decision, read_acts, unless_redacted
from domains.decisions.state import DecisionState
from domains.decisions.tables import contexts
from mind.finding import accuracy_of, right_shares
from mind.options import sameness
from substrate.db.database import Database


async def record_outcome(database: Database, decision: str, typed: str) -> str:
    """Returns the decision's id. A second outcome for it replaces the first."""
    async with database.transaction() as connection:
        row = unless_redacted(await find_decision(connection, decision))
        if row.asker != OWNER:
            raise Forbidden(
                "A visitor paid for that decision to be private.", "Name one of your own."
            )
        state = DecisionState.of(row, await read_acts(connection, row.id))
        if (finding := state.finding) is None:
            raise Conflict("That decision has no result.", "Name one that has.")
        options = list(map(sameness, state.options))
        if (wanted := sameness(cleaned(typed))) not in options:
            raise InvalidRequest(
                "That is not one of its options.",
                "Give one in its own words.",
                commands=[f"show {row.id}"],
                field="option",
            )
        right = options.index(wanted)
        # The same question with the same options, files and past is one piece of experience.
        files = [[use.name.unquoted, use.characters] for use in state.convened.context]
        outcome = {
            "option": state.options[right].unquoted,
            "case": sha256_hex(
                json.dumps([sameness(state.asked.question), sorted(options), files]).encode()
            ),
            "rightMilli": right_shares(state.ballots, right),
            "statedMilli": finding.confidence_milli,
            "wasRight": finding.ranking[0].option == state.options[right],
        }
        own = contexts.alias()
        alike = contexts.update().where(
            contexts.c.outcome["case"].astext == outcome["case"],
            own.c.decision == row.id,
            contexts.c.documents == own.c.documents,
            contexts.c.earlier.is_not_distinct_from(own.c.earlier),
        )
        await connection.execute(alike.values(outcome=null()))
        await connection.execute(
            contexts.update().filter_by(decision=row.id).values(outcome=outcome)
        )
    return row.id


async def read_track_record(
    connection: AsyncConnection, models: Sequence[ModelCard]
) -> TrackRecord:
    known = select(contexts.c.outcome).where(contexts.c.outcome.is_not(None))
    outcomes = (await connection.scalars(known)).all()
    winners = [each for each in outcomes if each["statedMilli"]]
    return TrackRecord(
        outcomes=len(outcomes),
        winners=len(winners),
        right=sum(each["wasRight"] for each in winners),
        stated_milli=sum(each["statedMilli"] for each in winners) // len(winners)
        if winners
        else None,
        accuracy_milli={
            model.name: accuracy_of(
                model,
                [o["rightMilli"][model.name] for o in outcomes if model.name in o["rightMilli"]],
            )
            for model in models
            if "agent" in model.roles
        },
    )
