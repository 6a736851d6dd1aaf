"""All that is particular to Gitea."""

import asyncio
from typing import Final
from urllib.parse import quote

from substrate.forges.api import Halted, Reply
from substrate.forges.forge import Content, Ending, Forge, HeadMoved

# It takes note of a push, and looks for conflicts, in the background.
_LOOKS_MAX: Final = 30
_LOOK_SECONDS: Final = 1


class Gitea(Forge):
    NAME = "Gitea"
    ISSUES_PAGE = {"type": "issues", "limit": 50}  # noqa: RUF012
    OPENED_BY = "created_by"
    DELETED = 404
    PULL_PAGES = "pulls"

    async def find_pull(self, head: str, base: str) -> int | None:
        found = await self.api.find(f"/pulls/{quote(base, safe='')}/{head}")
        return int(found["number"]) if found else None

    async def open_pull(self, head: str, base: str, content: Content) -> int | None:
        await self._wait_for_first_push()
        # It would open one with no commits, which can never be merged.
        if not (await self.api.get(f"/compare/{quote(base)}...{head}"))["total_commits"]:
            return await self.find_pull(head, base)
        sides = {"head": head, "base": base}
        reply = await self.api.write("POST", "/pulls", vars(content) | sides, 409)
        if reply.status != 409:
            return int(reply.body["number"])
        if pull := await self._find_open_pull(head, base):
            return pull
        raise self.api.refused(f"Gitea would not open a pull request for {head}.")

    async def merge_pull(self, pull: int, commit: str, title: str, message: str) -> bool:
        """By a fast-forward where it can, so that later commits need only be pushed."""
        found = await self.api.get(f"/pulls/{pull}")
        if found["head"]["sha"] != commit:
            raise HeadMoved(pull)
        is_ahead = found["merge_base"] == found["base"]["sha"]
        merge = {"head_commit_id": commit, "MergeTitleField": title, "MergeMessageField": message}
        for style in ("fast-forward-only", "merge") if is_ahead else ("merge",):
            reply = await self._merge_once_checked(pull, merge | {"Do": style})
            if reply.status < 400:
                return True
            if "head out of date" in str(reply.body):
                raise HeadMoved(pull)
        return False

    async def merge_branch(self, head: str, commit: str, base: str, title: str) -> bool:
        """It merges nothing but pull requests. One that clashes stays open for the next try."""
        body = "This brings the default branch level with the roster."
        if not (await self.api.get(f"/compare/{quote(base)}...{commit}"))["total_commits"]:
            return True
        pull = await self.open_pull(head, base, Content(title, body))
        return pull is None or await self.merge_pull(pull, commit, title, body)

    async def close_landed(self, pull: int) -> None:
        if await self.is_open(pull):
            await self.api.write("PATCH", f"/pulls/{pull}", {"state": "closed"}, 412)

    async def delete_branch(self, branch: str) -> None:
        await self.api.write("DELETE", f"/branches/{branch}", None, 404)

    def _closing(self, ending: Ending) -> dict[str, str]:
        return {"state": "closed"}

    async def _wait_for_first_push(self) -> None:
        """Until it has noted one, it answers 404 to everything about pull requests."""
        for _ in range(_LOOKS_MAX):
            if not (await self.api.get(""))["empty"]:
                return
            await asyncio.sleep(_LOOK_SECONDS)
        raise Halted("Gitea still takes the repository to be empty.")

    async def _find_open_pull(self, head: str, base: str) -> int | None:
        """`find_pull` gives the oldest, which for a branch that is used again is a closed one."""
        query = {"state": "open", "base_branch": base, "poster": await self.api.login()}
        found = await self.api.every("/pulls", **query, limit=50)
        return next((int(each["number"]) for each in found if each["head"]["ref"] == head), None)

    async def _merge_once_checked(self, pull: int, merge: dict[str, str]) -> Reply:
        for _ in range(_LOOKS_MAX):
            reply = await self.api.write("POST", f"/pulls/{pull}/merge", merge, 405, 409)
            if "try again later" not in str(reply.body):
                return reply
            await asyncio.sleep(_LOOK_SECONDS)
        # It says the same of one that has conflicts, and never tells the two apart.
        return reply
