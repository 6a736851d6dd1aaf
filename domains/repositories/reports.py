"""The weekly digest and the incidents. Each act can be cut short anywhere, and done again."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import partial
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert

from contract.control import HOLDS
from domains.operations.digests import read_birth, read_week
from domains.operations.notifications import last_digest_time
from domains.repositories import wording
from domains.repositories.access import find_base
from domains.repositories.acts import RepositoryAct
from domains.repositories.tables import incident_issues, repository_reports
from domains.world.queries import read_world_id
from domains.world.tables import IncidentRow, incidents
from substrate.db.database import Database
from substrate.db.log import now
from substrate.db.upserts import upsert
from substrate.forges.forge import Forge
from substrate.forges.scratch import scratch_repository
from substrate.settings.forges import Repository
from substrate.settings.owning import Messages

# So that a fault which comes and goes cannot bury a repository's own issues.
ISSUES_A_DAY: Final = 10
_STALE_AFTER: Final = timedelta(days=7)


@dataclass(frozen=True)
class Reports:
    database: Database
    repository: Repository
    rules: Messages
    site: str | None

    @property
    def _address(self) -> str:
        return self.repository.access.address

    async def due(self) -> list[RepositoryAct]:
        async with self.database.autocommit() as connection:
            its = select(repository_reports).filter_by(address=self._address)
            sent = (await connection.execute(its)).first()
            born = await read_birth(connection)
        if self.repository.incidents != bool(sent and sent.incidents_since):
            since = now() if self.repository.incidents else None
            await self._note(incidents_since=since)
        acts = await self._incidents_due() if self.repository.incidents else []
        due = last_digest_time(self.rules, now())
        if self.repository.digest and born < due and not (sent and sent.digested == due.date()):
            acts.append(RepositoryAct("digest", partial(self._commit_digest, due.date())))
        return acts

    async def _incidents_due(self) -> list[RepositoryAct]:
        shown, address = incident_issues.c, self._address
        since = select(repository_reports.c.incidents_since).filter_by(address=address)
        oldest = func.greatest(since.scalar_subquery(), now() - _STALE_AFTER)
        is_new = shown.incident.is_(None) & (func.coalesce(incidents.c.until, now()) >= oldest)
        has_moved = ~shown.closed & (shown.issue.is_(None) | incidents.c.until.is_not(None))
        behind = (
            select(incidents, shown.issue, shown.opened_at)
            .outerjoin(
                incident_issues, (shown.incident == incidents.c.seq) & (shown.address == address)
            )
            .where(incidents.c.kind.not_in(HOLDS), is_new | has_moved)
            .order_by(incidents.c.seq)
        )
        today = shown.address == address, shown.opened_at > now() - timedelta(days=1)
        async with self.database.snapshot() as connection:
            rows = (await connection.execute(behind)).all()
            opened = await connection.scalar(select(func.count()).where(*today)) or 0
        begun, new = [r for r in rows if r.opened_at], [r for r in rows if not r.opened_at]
        return [
            RepositoryAct(("incident", row.seq), partial(self._show_incident, row, row.issue))
            for row in begun + new[: max(ISSUES_A_DAY - opened, 0)]
        ]

    async def _show_incident(self, incident: IncidentRow, issue: int | None, forge: Forge) -> None:
        key = {"address": self._address, "incident": incident.seq}
        async with self.database.transaction() as connection:
            marker = wording.incident_marker(await read_world_id(connection), incident)
            begun = insert(incident_issues).values(**key, opened_at=now())
            await connection.execute(begun.on_conflict_do_nothing())
        content = wording.incident_issue(marker, incident, self.site)
        issue = issue or await forge.find_issue(marker, incident.since)
        issue = issue or await forge.open_issue(content)
        if ended := incident.until is not None:
            await forge.edit_issue(issue, content, "completed")
        async with self.database.transaction() as connection:
            shown = incident_issues.update().filter_by(**key)
            await connection.execute(shown.values(issue=issue, closed=ended))

    async def _commit_digest(self, before: date, forge: Forge) -> None:
        async with self.database.snapshot() as connection:
            week, troubles = await read_week(connection, before)
        path, message, page = wording.digest_file(week, troubles)
        async with scratch_repository(forge.remote) as scratch:
            base, _ = await find_base(forge, scratch, self.repository)
            if tip := await scratch.tip(wording.DIGEST_BRANCH):
                await scratch.fetch(tip)
            if not (tip and await scratch.holds(tip, path)):
                tree = await scratch.with_file(tip, path, page.encode())
                commit = await scratch.commit(tree, tip, message, now())
                await scratch.push(commit, wording.DIGEST_BRANCH, base=base)
        await self._note(digested=before)

    async def _note(self, **facts: object) -> None:
        async with self.database.transaction() as connection:
            await connection.execute(upsert(repository_reports, {"address": self._address}, facts))
