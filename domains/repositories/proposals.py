"""Sees each accepted proposal through a workload to one pull request, and never merges that.

Each act can be cut short anywhere, and done again.
"""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Final

from sqlalchemy import Update, select

from contract import events as e
from contract.errors import NotFound, TooLarge, Unavailable
from contract.plans import Plan, PlanStage
from contract.repositories import NoPullRequest
from contract.steps import BROKER_QUEUE
from contract.text import Untrusted
from contract.workloads import NewWorkload
from domains.repositories import wording
from domains.repositories.access import find_base
from domains.repositories.acts import RepositoryAct
from domains.repositories.tables import PullRequestRow, pull_requests
from domains.thoughts.tables import thoughts
from domains.workloads import service as workload_service
from domains.workloads.queries import read_patch, read_workload
from domains.workloads.tables import workloads
from domains.world.queries import is_held
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.db.log import EventFilter, appending, read_events
from substrate.db.tables import texts
from substrate.forges.api import Refused
from substrate.forges.forge import Forge
from substrate.forges.scratch import defines_ci, scratch_repository
from substrate.settings.forges import Repository

# Ten minutes apart.
REFUSALS_MAX: Final = 6

_Step = Callable[[PullRequestRow, Forge], Awaitable[None]]


@dataclass(frozen=True)
class Proposals:
    database: Database
    repository: Repository
    site: str | None

    async def due(self) -> list[RepositoryAct]:
        """Redactions first. What needs no call to the forge is done here and now."""
        state = pull_requests.c.state
        unsettled = (
            select(pull_requests, thoughts.c.redacted, workloads.c.state.label("run"))
            .join(thoughts, thoughts.c.id == pull_requests.c.thought)
            .outerjoin(workloads, workloads.c.id == pull_requests.c.workload)
            .where(pull_requests.c.address == self.repository.access.address)
            .where(
                state.in_(("waiting", "working")) | (thoughts.c.redacted & (state != "redacted"))
            )
            .order_by(thoughts.c.redacted.desc(), pull_requests.c.accepted_at)
        )
        async with self.database.snapshot() as connection:
            rows = (await connection.execute(unsettled)).all()
            held = await is_held(connection, BROKER_QUEUE)
        acts = []
        for row in rows:
            key = row.thought, row.attempt
            if row.redacted and row.pushed:
                acts.append(RepositoryAct(("redaction", *key), partial(self._withdraw, row)))
            elif row.redacted:
                await self._note(row, state="redacted", reason=None, detail=None)
            elif row.state == "working" and row.run in ("failed", "cancelled", None):
                await self._fail(row, "workload")
            elif not held and (row.state == "waiting" or row.run == "completed"):
                step = self._start if row.state == "waiting" else self._offer
                acts.append(RepositoryAct(key, partial(self._until_given_up, step, row)))
        return acts

    async def _until_given_up(self, step: _Step, row: PullRequestRow, forge: Forge) -> None:
        try:
            await step(row, forge)
        except NotFound:
            # A redaction has just taken its words and its workload. The next round sees to that.
            return
        except Refused as refusal:
            if row.refusals + 1 < REFUSALS_MAX:
                await self._note(row, refusals=row.refusals + 1, detail=str(refusal))
                raise
            await self._fail(row, "refused", str(refusal))

    async def _start(self, row: PullRequestRow, forge: Forge) -> None:
        repository = self.repository
        async with scratch_repository(forge.remote) as scratch:
            base, tip = await find_base(forge, scratch, repository)
            await scratch.fetch(tip)
            try:
                pack = await scratch.pack(tip)
            except TooLarge as error:
                return await self._fail(row, "no_start", str(error))
        stage = PlanStage(id="implement", kind="implement", text=await self._words(row))
        new = NewWorkload(
            plan=Plan(stages=(stage,), verify=tuple(map(Untrusted, repository.verify))),
            repository=repository.access.address,
            network=repository.network,
            thought=row.thought,
        )
        key = f"proposal/{row.thought}/{row.attempt}"
        try:
            workload = await workload_service.start(self.database, new, pack, key=key)
        except DatabaseUnavailable:
            raise
        except Unavailable as error:
            return await self._fail(row, "no_start", str(error))
        await self._note(
            row, state="working", base=base, workload=workload, refusals=0, detail=None
        )

    async def _offer(self, row: PullRequestRow, forge: Forge) -> None:
        head, base, run_ci = wording.branch(row), row.base or "", self.repository.run_ci
        if row.pushed and (pull := await forge.find_pull(head, base)):
            return await self._opened(row, forge, pull)
        async with self.database.snapshot() as connection:
            workload = await read_workload(connection, row.workload or "")
            patch = await read_patch(connection, workload.id) or b""
            verdicts = EventFilter([e.IdeaGraduated.event_type], thought=row.thought)
            (verdict,) = await read_events(connection, verdicts, after=0, limit=1)
        async with scratch_repository(forge.remote) as scratch:
            await scratch.fetch(workload.base)
            if (patched := await scratch.patched(workload.base, patch)) is None:
                return await self._fail(row, "bad_patch")
            tree, paths = patched
            if not paths:
                return await self._fail(row, "no_change")
            if any(map(defines_ci, paths)) and not self.repository.edit_ci:
                return await self._fail(row, "edits_ci")
            message = wording.commit_message(row, run_ci=run_ci)
            commit = await scratch.commit(tree, workload.base, message, workload.asked_at)
            await self._note(row, pushed=True)
            await scratch.push(commit, head, base=base)
        graduated = e.IdeaGraduated.model_validate(verdict.decoded())
        content = wording.pull_request(
            row, await self._words(row), graduated, workload, self.site, run_ci=run_ci
        )
        if (pull := await forge.open_pull(head, base, content)) is None:
            return await self._fail(row, "no_change")
        await self._opened(row, forge, pull)

    async def _withdraw(self, row: PullRequestRow, forge: Forge) -> None:
        """The patch goes too, as far as a forge lets it, since it may repeat the words."""
        head = wording.branch(row)
        if pull := row.pull or await forge.find_pull(head, row.base or ""):
            await forge.edit_pull(pull, wording.blank(row), close=True)
        await forge.delete_branch(head)
        await self._note(row, state="redacted", reason=None, detail=None)

    async def _words(self, row: PullRequestRow) -> Untrusted:
        """Read at the last moment, since a round can be long and a redaction may come in it."""
        said = select(texts.c.body).join(thoughts, thoughts.c.text_id == texts.c.id)
        async with self.database.autocommit() as connection:
            words = await connection.scalar(said.where(thoughts.c.id == row.thought))
        if not words:
            raise NotFound("The proposal has been redacted.", "It goes no further.")
        return Untrusted(words)

    async def _opened(self, row: PullRequestRow, forge: Forge, pull: int) -> None:
        opened = e.PullRequestOpened(thought=row.thought, repository=row.repository, pull=pull)
        await self._end(row, opened, state="open", pull=pull, url=forge.pull_url(pull), detail=None)

    async def _fail(
        self, row: PullRequestRow, reason: NoPullRequest, detail: str | None = None
    ) -> None:
        failed = e.PullRequestFailed(
            thought=row.thought, repository=row.repository, reason=reason, workload=row.workload
        )
        await self._end(row, failed, state="failed", reason=reason, detail=detail)

    async def _end(self, row: PullRequestRow, news: e.Payload, **facts: object) -> None:
        async with appending(self.database) as log:
            ending = _update(row).filter_by(state=row.state).values(**facts)
            if (await log.connection.execute(ending)).rowcount:
                await log.append(news)

    async def _note(self, row: PullRequestRow, **facts: object) -> None:
        async with self.database.transaction() as connection:
            await connection.execute(_update(row).values(**facts))


def _update(row: PullRequestRow) -> Update:
    return pull_requests.update().filter_by(thought=row.thought, attempt=row.attempt)
