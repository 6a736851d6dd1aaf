"""What is asked of a forge, and the calls that GitHub and Gitea answer alike."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, ClassVar, Final, Literal

from contract.shape import rfc3339
from substrate.forges.api import Api, Halted, check_access
from substrate.forges.remote import Remote

Ending = Literal["completed", "not_planned"]
_CLOCK_SLACK: Final = timedelta(hours=1)


@dataclass(frozen=True)
class Content:
    """What an issue or a pull request says."""

    title: str
    body: str


@dataclass(frozen=True)
class RepositoryFacts:
    default_branch: str
    has_issues: bool
    archived: bool
    # By the account's role there. Its token may allow less.
    writable: bool


class HeadMoved(Halted):
    def __init__(self, pull: int) -> None:
        super().__init__(f"The head of pull request {pull} is not the approved commit.")


class Forge(ABC):
    """One repository, for one round of calls."""

    NAME: ClassVar[str]
    # The query for the longest page of issues.
    ISSUES_PAGE: ClassVar[Mapping[str, str | int]]
    # The key in that query for an issue's author.
    OPENED_BY: ClassVar[str]
    # Its answer to an edit of something that was deleted.
    DELETED: ClassVar[int]
    # What comes before a pull request's number in the address of its page.
    PULL_PAGES: ClassVar[str]

    @staticmethod
    def headers(api_url: str) -> dict[str, str]:
        return {"Accept": "application/json"}

    def __init__(self, api: Api, remote: Remote) -> None:
        self.api = api
        self.remote = remote
        self._own_issues: tuple[datetime, list[Any]] | None = None

    async def describe(self) -> RepositoryFacts:
        found = await self.api.find("")
        if found is None:
            unseen = f"{self.NAME} shows this token no such repository."
            raise Halted(unseen, check_access(self.api.access))
        return RepositoryFacts(
            str(found["default_branch"]),
            found.get("has_issues", True),
            bool(found.get("archived")),
            found.get("permissions", {}).get("push", True),
        )

    def pull_url(self, pull: int) -> str:
        return f"{self.api.access.address}/{self.PULL_PAGES}/{pull}"

    async def set_status(self, commit: str, status: Mapping[str, str]) -> None:
        await self.api.write("POST", f"/statuses/{commit}", status)

    async def is_open(self, pull: int) -> bool:
        found = await self.api.find(f"/pulls/{pull}")
        return found is not None and found["state"] == "open"

    async def edit_pull(self, pull: int, content: Content, *, close: bool = False) -> None:
        ending = {"state": "closed"} if close and await self.is_open(pull) else {}
        await self.api.write("PATCH", f"/pulls/{pull}", vars(content) | ending, self.DELETED)

    async def open_issue(self, content: Content) -> int:
        return int((await self.api.write("POST", "/issues", vars(content))).body["number"])

    async def edit_issue(self, issue: int, content: Content, ending: Ending | None) -> None:
        fields = vars(content) | (self._closing(ending) if ending else {})
        await self.api.write("PATCH", f"/issues/{issue}", fields, self.DELETED)

    async def find_issue(self, marker: str, since: datetime) -> int | None:
        """A forge takes a duplicate issue, and anyone can copy a marker into one of their own."""
        since -= _CLOCK_SLACK
        if self._own_issues is None or since < self._own_issues[0]:
            ours = {self.OPENED_BY: await self.api.login(), "state": "all", "since": rfc3339(since)}
            self._own_issues = since, await self.api.every("/issues", **ours, **self.ISSUES_PAGE)
        marked = (
            int(each["number"])
            for each in self._own_issues[1]
            if (each["body"] or "").startswith(marker)
        )
        return min(marked, default=None)

    @abstractmethod
    async def find_pull(self, head: str, base: str) -> int | None:
        """A closed one too: a second is refused only while the first is open."""

    @abstractmethod
    async def open_pull(self, head: str, base: str, content: Content) -> int | None:
        """Gives the one that is open already, if any. None if `base` has all of `head`."""

    @abstractmethod
    async def merge_pull(self, pull: int, commit: str, title: str, message: str) -> bool:
        """False if it will not. Without a message, a forge may copy the body into the commit."""

    @abstractmethod
    async def merge_branch(self, head: str, commit: str, base: str, title: str) -> bool:
        """False if it cannot. `commit` is the tip of `head`."""

    @abstractmethod
    async def close_landed(self, pull: int) -> None:
        """Ends a pull request whose commit has reached its base in another way."""

    @abstractmethod
    async def delete_branch(self, branch: str) -> None:
        """Does nothing if it is gone."""

    @abstractmethod
    def _closing(self, ending: Ending) -> dict[str, str]:
        """The fields that close an issue."""
