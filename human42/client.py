"""A client for a running world. What it returns as text was written by people or models."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Final, Self
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ConfigDict
from pydantic.alias_generators import to_camel

from contract.errors import Human42Error, Unavailable
from contract.evidence import TYPED_NOTES, NewDocument
from human42.stack.address import find_world
from substrate.documents.files import gather
from substrate.settings.folders import OWNER_SECRET, Folders
from substrate.settings.values import is_loopback

Context = str | Mapping[str, str | bytes] | Path | Sequence[Path]

_POLL_SECONDS: Final = 0.25
_HOLD_SECONDS: Final = 20
# The world reads the files before it answers.
_READING_SECONDS: Final = 180


class _Reply(BaseModel):
    """Fields that are not named here are kept too, under the route's own names."""

    model_config = ConfigDict(frozen=True, extra="allow", alias_generator=to_camel)


class Ranked(_Reply):
    option: str
    mean_milli: int
    first_choices: int


class Dissent(_Reply):
    agent: str
    prefers: str
    by: int
    rationale: str | None = None


class Recommendation(_Reply):
    why: str
    risks: str | None = None
    against: str | None = None
    would_change: str


class Evidence(_Reply):
    option: str
    side: str
    text: str
    name: str
    place: str
    agents: list[str]


class Decision(_Reply):
    id: str
    url: str
    status: str
    closed_at: datetime | None = None
    question: str
    winner: str | None = None
    confidence_milli: int | None = None
    doubt: str | None = None
    recommendation: Recommendation | None = None
    ranking: list[Ranked] = []
    margin_milli: int | None = None
    too_close: bool | None = None
    dissent: Dissent | None = None
    evidence: list[Evidence] = []
    blocked: list[str]
    models: list[str]
    families: list[str]
    cost_micros: int
    failure: str | None = None
    notes: list[str]


class Answer(_Reply):
    agent: str
    text: str


class Thought(_Reply):
    id: str
    url: str
    text: str | None = None
    stage: str
    answer: Answer | None = None
    closed_at: datetime | None = None


class ApiError(Human42Error):
    """The world refused a request. `code` is that of the route's error."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, "")
        vars(self)["code"] = code


class Client:
    """Given no address, it finds the world in HUMAN42_HOME and acts as its owner."""

    def __init__(self, url: str | None = None, token: str | None = None) -> None:
        if url is None:
            folders = Folders.from_environment()
            url = find_world(folders).local_url
            token = token or folders.secret(OWNER_SECRET)
        self._http = httpx2.Client(
            base_url=url,
            headers={"Authorization": f"Bearer {token.strip()}"} if token else {},
            timeout=30,
            trust_env=not is_loopback(url),
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._http.close()

    def ask(
        self,
        question: str,
        *,
        options: Sequence[str] = (),
        context: Context = (),
        seats: int | None = None,
        max_cost: Decimal | float | str | None = None,
        local_only: bool = False,
        agents: Sequence[str] = (),
        panel: Sequence[str] = (),
        models: Sequence[str] = (),
        seed: int | None = None,
        libraries: Sequence[str] = (),
        follow: str | None = None,
        tools: bool | None = None,
        wait: bool = True,
    ) -> Decision:
        """`context` is a text, texts or bytes by name, or paths. `max_cost` is in dollars."""
        body: dict[str, object] = {
            "question": question,
            "context": _context(context),
            "seats": seats,
            "maxCostUsd": None if max_cost is None else str(max_cost),
            "localOnly": local_only,
            "seed": seed,
            "follows": follow,
            "tools": tools,
        }
        lists = {
            "options": options,
            "agents": agents,
            "panel": panel,
            "models": models,
            "libraries": libraries,
        }
        # One string is sent as it is, to be refused, and not as a list of its letters.
        body |= {name: v if isinstance(v, str) else list(v) for name, v in lists.items() if v}
        return self.decision(
            self._call("POST", "/v1/decisions", json=body, timeout=_READING_SECONDS)["id"],
            wait=wait,
        )

    def decision(self, decision: str, *, wait: bool = False) -> Decision:
        path = f"/v1/decisions/{quote(decision, safe='')}"
        # A held request is cut off if its api process stops. Another may answer the next.
        with suppress(Unavailable):
            while wait:
                if "closedAt" in (found := self._call("GET", path, params={"wait": _HOLD_SECONDS})):
                    return Decision(**found)
                time.sleep(_POLL_SECONDS)
        return Decision(**self._read(path, wait))

    def decisions(self, search: str = "") -> Iterator[Decision]:
        """Newest first, fetched a page at a time. Without a token, those that were published."""
        asked: dict[str, str | int] = {"q": search}
        while True:
            page = self._call("GET", "/v1/decisions", params=asked)
            yield from (Decision(**each) for each in page["decisions"])
            if "nextBefore" not in page:
                return
            asked["before"] = page["nextBefore"]

    def publish(
        self, decision: str, *, words: bool | None = None, dry_run: bool = False
    ) -> Decision:
        """Returns what is public. With context, the seats' words are so only if `words` is set."""
        path = f"/v1/decisions/{quote(decision, safe='')}"
        asked = {} if words is None else {"words": words}
        if not dry_run:
            self._call("POST", f"{path}/publish", params=asked)
        return Decision(**self._call("GET", f"{path}/preview", params=asked))

    def retry(self, decision: str, *, wait: bool = True) -> Decision:
        """Takes up a decision that failed, from where it stopped."""
        retried = self._call("POST", f"/v1/decisions/{quote(decision, safe='')}/retry")
        return self.decision(retried["id"], wait=wait)

    def outcome(self, decision: str, option: str) -> Decision:
        """Records the option that proved right."""
        path = f"/v1/decisions/{quote(decision, safe='')}/outcome"
        return Decision(**self._call("POST", path, json={"option": option}))

    def think(self, text: str, *, kind: str | None = None, wait: bool = False) -> Thought:
        """Sends a thought as a visitor would. Its words become public."""
        sent = self._call("POST", "/v1/thoughts", json={"text": text, "kind": kind})
        return self.thought(sent["id"], wait=wait)

    def thought(self, thought: str, *, wait: bool = False) -> Thought:
        return Thought(**self._read(f"/v1/thoughts/{quote(thought, safe='')}", wait))

    def recall(self, query: str, *, limit: int = 10) -> list[Thought]:
        found = self._call("GET", "/v1/recall", params={"q": query, "limit": limit})
        return [Thought(**each) for each in found["thoughts"]]

    def _read(self, path: str, wait: bool) -> dict[str, Any]:
        while "closedAt" not in (found := self._call("GET", path)) and wait:
            time.sleep(_POLL_SECONDS)
        return found

    def _call(self, method: str, path: str, **request: Any) -> dict[str, Any]:
        with suppress(httpx2.TransportError, ValueError):
            response = self._http.request(method, path, **request)
            match response.json():
                case {"error": {"code": str(code), "message": str(message)}}:
                    raise ApiError(code, message)
                # A proxy may answer for a world that is down, in JSON of its own.
                case dict(body) if response.is_success:
                    return body
        cause = f"No world answers at {self._http.base_url}."
        raise Unavailable(cause, "Check that it is running.", commands=["doctor"])


def _context(context: Context) -> list[dict[str, Any]]:
    if isinstance(context, str):
        return [{"name": TYPED_NOTES, "text": context}]
    if isinstance(context, Mapping):
        return [
            NewDocument.of_file(name, body).wire()
            if isinstance(body, bytes)
            else {"name": name, "text": body}
            for name, body in context.items()
        ]
    paths = [context] if isinstance(context, Path) else list(map(Path, context))
    return [each.wire() for each in gather(paths).files]
