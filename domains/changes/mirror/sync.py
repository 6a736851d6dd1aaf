"""One round of calls to a forge. Each act can be cut short anywhere, and done again."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

from contract import events as e
from contract.addresses import page_url
from domains.changes.mirror import wording
from domains.changes.mirror.state import UnmirroredTask, mirror_key, note_mirror, note_task
from domains.changes.views import has_lapsed
from mind.tasks import Task
from substrate.db.database import Database
from substrate.db.texts import read_texts
from substrate.forges.api import Refused
from substrate.forges.forge import Content, Ending, Forge, HeadMoved

ATTESTED_BRANCH: Final = "human42/attested"
_MERGE_MESSAGE: Final = "Attested in the log."


@dataclass
class MirrorSync:
    """It never fetches, so nothing made on the forge can reach the roster."""

    database: Database
    forge: Forge
    roster: Path
    site: str | None
    default_branch: str
    # The latest attested commit that the default branch is known to hold.
    held: str | None

    async def advance(self, commit: str) -> None:
        """Never by force, so that naming the wrong repository destroys nothing."""
        if commit == self.held:
            return
        forge, access = self.forge, self.forge.api.access
        if not await forge.remote.push(self.roster, commit, self.default_branch, force=False):
            # It has the merge commits of pull requests, which the roster's history lacks.
            await self._force(commit, ATTESTED_BRANCH)
            title = f"Mirror the roster at {commit[:12]}"
            if not await forge.merge_branch(ATTESTED_BRANCH, commit, self.default_branch, title):
                raise Refused(
                    f"{forge.NAME} could not merge {ATTESTED_BRANCH} into its default branch.",
                    "Reset the default branch to it, or name an empty repository under "
                    f"{access.section}.",
                )
        async with self.database.transaction() as connection:
            await note_mirror(connection, mirror_key(access), commit=commit)
        self.held = commit

    async def show(self, task: Task, behind: UnmirroredTask) -> None:
        if behind.item is None:
            await self._note(task, item=None)
        show = self._show_change if task.kind == "change" else self._show_proposal
        closed = await show(task, behind)
        await self._note(task, version=task.version, closed=closed, blanked=behind.redacted)

    async def _show_change(self, task: Task, behind: UnmirroredTask) -> bool:
        """Returns whether the forge has no more to hear of it."""
        forge, sides = self.forge, (_branch(task), self.default_branch)
        merged, dropped = task.last(e.TaskMerged), task.stage == "dropped"
        # Before anything that the forge might refuse.
        if behind.item and behind.redacted:
            await forge.edit_pull(behind.item, await self._content(task, behind))
        if behind.closed:
            return True
        item = known = behind.item or await forge.find_pull(*sides)
        if not dropped:
            checked = task.latest(e.TaskChecked)
            if merged:
                await self.advance(checked.base)
            if fresh := behind.commit != checked.commit:
                await self._force(checked.commit, _branch(task))
            if item := item or await forge.open_pull(*sides, await self._content(task, behind)):
                await self._note(task, item=item)
                checks = wording.check_statuses(task) if fresh else []
                for status in (*checks, wording.review_status(task)):
                    await forge.set_status(checked.commit, status)
                await self._note(task, commit=checked.commit)
        if known:
            await self._note(task, item=known)
            await forge.edit_pull(known, await self._content(task, behind), close=dropped)
        if merged:
            await self._merge(task, item, merged.commit)
        if merged or dropped:
            await forge.delete_branch(_branch(task))
        return bool(merged) or dropped

    async def _merge(self, task: Task, item: int | None, commit: str) -> None:
        refused = False
        # A merge that timed out may have happened.
        if item and await self.forge.is_open(item):
            title = f"Merge {wording.name(task).lower()}"
            try:
                refused = not await self.forge.merge_pull(item, commit, title, _MERGE_MESSAGE)
            except HeadMoved:
                # Someone pushed to the branch. The next round puts the approved commit back.
                await self._note(task, commit=None)
                raise
        # This lands a commit that the forge would not merge.
        await self.advance(commit)
        if item and refused:
            await self.forge.close_landed(item)

    async def _show_proposal(self, task: Task, behind: UnmirroredTask) -> bool:
        forge, ended = self.forge, task.stage != "queued" or has_lapsed(task)
        if item := behind.item or await forge.find_issue(wording.marker(task), task.history[0].at):
            await self._note(task, item=item)
            ending: Ending = "completed" if task.stage == "accepted" else "not_planned"
            await forge.edit_issue(
                item, await self._content(task, behind), ending if ended else None
            )
        elif not ended:
            await self._note(task, item=await forge.open_issue(await self._content(task, behind)))
        return ended

    async def _force(self, commit: str, branch: str) -> None:
        if not await self.forge.remote.push(self.roster, commit, branch, force=True):
            raise Refused(
                f"{self.forge.NAME} refused a push to {branch}.",
                "Lift the rule that protects that branch.",
            )

    async def _content(self, task: Task, behind: UnmirroredTask) -> Content:
        """Read at the last moment, since a round can be long and a redaction may come in it."""
        ids = [ref.id for each in task.history for ref in e.text_refs(each.event)]
        async with self.database.autocommit() as connection:
            stored = await read_texts(connection, [behind.text_id, *ids])
        texts = {name: each.text for name, each in stored.items()}
        page = self.site and page_url(self.site, task.thought)
        return wording.content(task, wording.Words(texts.get(behind.text_id), texts, page))

    async def _note(self, task: Task, **facts: object) -> None:
        async with self.database.transaction() as connection:
            await note_task(connection, mirror_key(self.forge.api.access), task, **facts)


def _branch(task: Task) -> str:
    return f"task/{task.thought}-{task.number}"
