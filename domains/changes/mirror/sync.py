"""One round of calls to GitHub. Each act can be cut short anywhere, and done again."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, Final

from contract import events as e
from contract.addresses import page_url
from contract.shape import rfc3339
from domains.changes.mirror import wording
from domains.changes.mirror.state import UnmirroredTask, note_mirror, note_task
from domains.changes.views import has_lapsed
from mind.tasks import Task
from substrate.db.database import Database
from substrate.db.texts import read_texts
from substrate.integrations.github.api import Api, Halted, Refused
from substrate.integrations.github.pushing import Remote

ATTESTED_BRANCH: Final = "human42/attested"
_CLOCK_SLACK: Final = timedelta(hours=1)
_GONE: Final = 410


@dataclass
class MirrorSync:
    database: Database
    api: Api
    remote: Remote
    site: str | None
    default_branch: str
    # The latest attested commit that the default branch is known to hold.
    held: str | None
    _listed: tuple[datetime, list[Any]] | None = field(default=None, init=False)

    async def advance(self, commit: str) -> None:
        """Never by force, so that naming the wrong repository destroys nothing."""
        if commit == self.held:
            return
        if not await self.remote.push(commit, self.default_branch, force=False):
            # It has the merge commits of pull requests, which the roster's history lacks.
            await self._force(commit, ATTESTED_BRANCH)
            merge = {
                "base": self.default_branch,
                "head": commit,
                "commit_message": f"Mirror the roster at {commit[:12]}",
            }
            if (await self.api.write("POST", "/merges", merge, 404, 409)).status >= 400:
                raise Refused(
                    f"GitHub could not merge {ATTESTED_BRANCH} into its default branch.",
                    "Reset the default branch to it, or name an empty repository under [github].",
                )
        async with self.database.transaction() as connection:
            await note_mirror(connection, self.remote.settings.repository, commit=commit)
        self.held = commit

    async def show(self, task: Task, behind: UnmirroredTask) -> None:
        if behind.item is None:
            await self._note(task, item=None)
        show = self._show_change if task.kind == "change" else self._show_proposal
        closed = await show(task, behind)
        await self._note(task, version=task.version, closed=closed, blanked=behind.redacted)

    async def _show_change(self, task: Task, behind: UnmirroredTask) -> bool:
        """Returns whether GitHub has no more to hear of it."""
        merged, dropped = task.last(e.TaskMerged), task.stage == "dropped"
        # Before anything that GitHub might refuse.
        if behind.item and behind.redacted:
            await self._edit("pulls", behind.item, await self._content(task, behind))
        if behind.closed:
            return True
        item = known = behind.item or await self._find_pull(task)
        if not dropped:
            checked = task.latest(e.TaskChecked)
            if merged:
                await self.advance(checked.base)
            if fresh := behind.commit != checked.commit:
                await self._force(checked.commit, _branch(task))
            if item := item or await self._open_pull(task, behind):
                await self._note(task, item=item)
                checks = wording.check_statuses(task) if fresh else []
                for status in (*checks, wording.review_status(task)):
                    await self.api.write("POST", f"/statuses/{checked.commit}", status)
                await self._note(task, commit=checked.commit)
        if known:
            await self._note(task, item=known)
            closing = dropped and (await self.api.get(f"/pulls/{known}"))["state"] == "open"
            ending = {"state": "closed"} if closing else {}
            await self._edit("pulls", known, await self._content(task, behind) | ending)
        if merged:
            await self._merge(task, item, merged.commit)
        if merged or dropped:
            await self.api.write("DELETE", f"/git/refs/heads/{_branch(task)}", None, 404, 409, 422)
        return bool(merged) or dropped

    async def _find_pull(self, task: Task) -> int | None:
        """A closed one too: GitHub refuses a second only while the first is open."""
        owner = self.remote.settings.repository.partition("/")[0]
        found = await self.api.get("/pulls", head=f"{owner}:{_branch(task)}", state="all")
        return int(found[0]["number"]) if found else None

    async def _open_pull(self, task: Task, behind: UnmirroredTask) -> int | None:
        """None if the default branch has its commit already."""
        sides = {"head": _branch(task), "base": self.default_branch}
        reply = await self.api.write(
            "POST", "/pulls", await self._content(task, behind) | sides, 422
        )
        if reply.status != 422:
            return int(reply.body["number"])
        if (item := await self._find_pull(task)) or "No commits between" in str(reply.body):
            return item
        raise Refused(f"GitHub would not open a pull request for {_branch(task)}.")

    async def _merge(self, task: Task, item: int | None, commit: str) -> None:
        # A merge that timed out may have happened.
        if item and (await self.api.get(f"/pulls/{item}"))["state"] == "open":
            # With a message of its own, or GitHub may copy the body into a commit for good.
            merge = {
                "sha": commit,
                "merge_method": "merge",
                "commit_title": f"Merge {wording.name(task).lower()}",
                "commit_message": "Attested in the log.",
            }
            reply = await self.api.write("PUT", f"/pulls/{item}/merge", merge, 405, 409)
            if reply.status == 409:
                # Someone pushed to the branch. The next round puts the approved commit back.
                await self._note(task, commit=None)
                raise Halted(f"The head of pull request {item} is not the approved commit.")
        # After a 405 this lands the commit, and GitHub then counts the pull request as merged.
        await self.advance(commit)

    async def _show_proposal(self, task: Task, behind: UnmirroredTask) -> bool:
        ended = task.stage != "queued" or has_lapsed(task)
        if item := behind.item or await self._find_issue(task):
            await self._note(task, item=item)
            reason = "completed" if task.stage == "accepted" else "not_planned"
            ending = {"state": "closed", "state_reason": reason} if ended else {}
            await self._edit("issues", item, await self._content(task, behind) | ending)
        elif not ended:
            reply = await self.api.write("POST", "/issues", await self._content(task, behind))
            await self._note(task, item=int(reply.body["number"]))
        return ended

    async def _find_issue(self, task: Task) -> int | None:
        """GitHub takes a duplicate issue, and anyone can copy a marker into one of their own."""
        since = task.history[0].at - _CLOCK_SLACK
        if self._listed is None or since < self._listed[0]:
            ours = {"creator": await self.api.login(), "state": "all", "since": rfc3339(since)}
            self._listed = since, await self.api.every("/issues", **ours)
        marked = (
            int(each["number"])
            for each in self._listed[1]
            if (each["body"] or "").startswith(wording.marker(task))
        )
        return min(marked, default=None)

    async def _edit(self, kind: str, item: int, fields: dict[str, str]) -> None:
        await self.api.write("PATCH", f"/{kind}/{item}", fields, _GONE)

    async def _force(self, commit: str, branch: str) -> None:
        if not await self.remote.push(commit, branch, force=True):
            raise Refused(
                f"GitHub refused a push to {branch}.", "Lift the rule that protects that branch."
            )

    async def _content(self, task: Task, behind: UnmirroredTask) -> dict[str, str]:
        """Read at the last moment, since a round can be long and a redaction may come in it."""
        ids = [ref.id for each in task.history for ref in e.text_refs(each.event)]
        async with self.database.autocommit() as connection:
            stored = await read_texts(connection, [behind.text_id, *ids])
        texts = {name: each.text for name, each in stored.items()}
        page = self.site and page_url(self.site, task.thought)
        return wording.content(task, wording.Words(texts.get(behind.text_id), texts, page))

    async def _note(self, task: Task, **facts: object) -> None:
        async with self.database.transaction() as connection:
            await note_task(connection, self.remote.settings.repository, task, **facts)


def _branch(task: Task) -> str:
    return f"task/{task.thought}-{task.number}"
