"""All that is particular to GitHub."""

from substrate.forges.forge import Content, Ending, Forge, HeadMoved
from substrate.settings.forges import GITHUB_API_URL


class GitHub(Forge):
    NAME = "GitHub"
    ISSUES_PAGE = {"per_page": 100}  # noqa: RUF012
    OPENED_BY = "creator"
    DELETED = 410
    PULL_PAGES = "pull"

    @staticmethod
    def headers(api_url: str) -> dict[str, str]:
        # Enterprise Server has the newer version only from 3.21. Either will do.
        version = "2026-03-10" if api_url == GITHUB_API_URL else "2022-11-28"
        return {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": version}

    async def find_pull(self, head: str, base: str) -> int | None:
        owner = self.api.access.repository.partition("/")[0]
        found = await self.api.get("/pulls", head=f"{owner}:{head}", state="all")
        return int(found[0]["number"]) if found else None

    async def open_pull(self, head: str, base: str, content: Content) -> int | None:
        sides = {"head": head, "base": base}
        reply = await self.api.write("POST", "/pulls", vars(content) | sides, 422)
        if reply.status != 422:
            return int(reply.body["number"])
        if (pull := await self.find_pull(head, base)) or "No commits between" in str(reply.body):
            return pull
        raise self.api.refused(f"GitHub would not open a pull request for {head}.")

    async def merge_pull(self, pull: int, commit: str, title: str, message: str) -> bool:
        merge = {
            "sha": commit,
            "merge_method": "merge",
            "commit_title": title,
            "commit_message": message,
        }
        reply = await self.api.write("PUT", f"/pulls/{pull}/merge", merge, 405, 409)
        if reply.status == 409:
            raise HeadMoved(pull)
        return reply.status != 405

    async def merge_branch(self, head: str, commit: str, base: str, title: str) -> bool:
        merge = {"base": base, "head": commit, "commit_message": title}
        return (await self.api.write("POST", "/merges", merge, 404, 409)).status < 400

    async def close_landed(self, pull: int) -> None:
        """GitHub sees that for itself, and counts it as merged."""

    async def delete_branch(self, branch: str) -> None:
        await self.api.write("DELETE", f"/git/refs/heads/{branch}", None, 404, 409, 422)

    def _closing(self, ending: Ending) -> dict[str, str]:
        return {"state": "closed", "state_reason": ending}
