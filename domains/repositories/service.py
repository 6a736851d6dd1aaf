"""The owner's side: accepting a proposal for a repository. The broker does the rest."""

from collections.abc import Sequence

from sqlalchemy import select

from contract.errors import Conflict, InvalidRequest, nearest
from contract.repositories import PullRequestView
from contract.text import typed_id
from contract.wording.workload_wording import NO_IMPLEMENTER
from domains.changes import service as changes
from domains.repositories.queries import describe
from domains.repositories.tables import pull_requests
from domains.thoughts.tables import thoughts
from domains.world.queries import read_parameters
from mind.lineage import unstaffed
from substrate.db.log import Log, now
from substrate.settings.forges import Repository


async def accept_for(
    log: Log, thought: str, name: str, listed: Sequence[Repository], commit: str = ""
) -> PullRequestView:
    """Again, it does nothing, unless the last attempt on that repository has failed."""
    address = (repository := _named(name, listed)).access.address
    # A refusal below undoes this, with the rest of the transaction.
    task = await changes.approve(log, thought, commit)
    if task.kind != "proposal":
        raise InvalidRequest(
            "That is a change to the roster, and only a proposal can go to a repository.",
            "Approve it without one.",
        )
    connection = log.connection
    if await connection.scalar(select(thoughts.c.redacted).filter_by(id=task.thought)):
        raise Conflict("That proposal has been redacted.", "Name another.", commands=["approvals"])
    if "implementer" in unstaffed((await read_parameters(connection)).models):
        raise Conflict("No model is the implementer.", NO_IMPLEMENTER[1], commands=["models list"])
    its = select(pull_requests).filter_by(thought=task.thought)
    earlier = (await connection.execute(its)).all()
    row = next(
        (each for each in earlier if each.address == address and each.state != "failed"), None
    )
    if row is None:
        new = pull_requests.insert().values(
            thought=task.thought,
            attempt=len(earlier) + 1,
            repository=repository.name,
            address=address,
            accepted_at=now(),
            state="waiting",
        )
        row = (await connection.execute(new.returning(pull_requests))).one()
    return describe(row, listed)


def _named(name: str, listed: Sequence[Repository]) -> Repository:
    by_name = {each.name: each for each in listed}
    if found := by_name.get(typed_id(name)):
        return found
    remedy = "Add it under [[repositories]] in config.toml"
    guess = f", or use '{nearest(typed_id(name), list(by_name))}'" if by_name else ""
    raise InvalidRequest("No repository has that name.", f"{remedy}{guess}.")
