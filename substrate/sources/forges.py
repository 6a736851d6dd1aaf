"""The open issues that have a label, at GitHub or Gitea."""

import re
from collections.abc import Iterator
from typing import Final

from pydantic import BaseModel, TypeAdapter, ValidationError

from contract.figures import counted
from contract.text import Untrusted
from substrate.forges.kinds import FORGES
from substrate.settings.forges import GITHUB_API_URL, gitea_site
from substrate.settings.sources import Source
from substrate.sources import web
from substrate.sources.items import Cursor, Item, Poll, SourceFailed, item_text

PAGES_MAX: Final = 40
# An issue template's instructions, which the forge does not show either.
_COMMENT: Final = re.compile(r"(^ *|(?<!`))<!--.*?-->", re.DOTALL | re.MULTILINE)
_UNCLOSED_COMMENT: Final = re.compile(r"^ *<!--.*", re.DOTALL | re.MULTILINE)


class _Label(BaseModel):
    name: str


class _Issue(BaseModel):
    number: int
    title: str
    body: str | None = None
    labels: list[_Label] | None = None
    pull_request: object = None


_PAGE: Final = TypeAdapter(list[_Issue])


def poll(source: Source, secret: str | None, cursor: Cursor | None) -> Poll:
    """Reads them all each time, since an issue of any age may have just been given the label."""
    label = (source.label or "").casefold()
    issues = {
        issue.number: issue
        for issue in _open_issues(source, secret)
        # Gitea ignores a label that it does not know, and then lists every issue.
        if label in (each.name.casefold() for each in issue.labels or ())
        and issue.pull_request is None
    }
    items = [
        Item(
            key=Untrusted(f"{source.url or ''} {source.repository}#{number}".lower()),
            text=item_text(issue.title, _without_comments(issue.body or "")),
        )
        for number, issue in sorted(issues.items())
    ]
    summary = f"It has {counted(len(items), 'open issue')} with the label '{source.label}'."
    return Poll(items=items, cursor={}, summary=summary)


def _open_issues(source: Source, secret: str | None) -> Iterator[_Issue]:
    forge = FORGES[source.kind]
    api = (source.url or GITHUB_API_URL).rstrip("/")
    if source.kind == "gitea":
        api = f"{gitea_site(api, source.repository or '')}/api/v1"
    query = {"state": "open", "labels": source.label or "", **forge.ISSUES_PAGE}
    headers = {**forge.headers(api), **({"Authorization": f"Bearer {secret}"} if secret else {})}
    # Pages go by number. Following a `Link` would send the token wherever it points.
    for page in range(1, PAGES_MAX + 1):
        reply = web.get(
            f"{api}/repos/{source.repository}/issues",
            headers,
            query=query | {"page": page},
            if_absent="Check its url and repository. A private one needs a token in a secret_file.",
        )
        try:
            yield from _PAGE.validate_json(reply.content)
        except ValidationError:
            raise SourceFailed(
                "The server's answer is not a list of issues.", "Check its kind and url."
            ) from None
        if not reply.has_next_page:
            return
    raise SourceFailed(
        f"The forge lists over {PAGES_MAX} pages of open issues.",
        "Check how the label is spelt, or use one that fewer issues have.",
    )


def _without_comments(body: str) -> str:
    # Past the last end of one, each opening would be searched to the end of the text in vain.
    closed, end, rest = body.rpartition("-->")
    return _UNCLOSED_COMMENT.sub("", _COMMENT.sub("", closed + end) + rest)
