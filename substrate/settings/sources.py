"""The settings of docs/sources.md: where thoughts come from, besides people."""

import re
from typing import Annotated, Final, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from contract.vocabulary import ThoughtKind
from substrate.settings.values import RepositoryName, Section, is_private_route, listed, named_apart

SourceKind = Literal["feed", "imap", "github", "gitea", "webhook"]

_OTHER_NAMES: Final = {"rss": "feed", "atom": "feed", "forgejo": "gitea"}
_OF_EVERY_KIND: Final = {"name", "kind", "daily_limit", "thought_kind", "secret_file"}
_POLLED: Final = {"url", "poll_seconds", "first_items"}
# By kind, the keys that it needs, and the others that it takes.
_KEYS: Final[dict[SourceKind, tuple[tuple[str, ...], set[str]]]] = {
    "feed": (("url",), _POLLED | {"user"}),
    "imap": (("url", "user", "secret_file"), _POLLED | {"folder", "senders"}),
    "github": (("repository", "label"), _POLLED),
    "gitea": (("url", "repository", "label"), _POLLED),
    "webhook": (("secret_file",), {"text_field"}),
}


def _folded(written: object) -> object:
    return written.strip().lower() if isinstance(written, str) else written


def _kind(written: object) -> object:
    return _OTHER_NAMES.get(str(_folded(written)), _folded(written))


def _one_line(pattern: str, remedy: str) -> AfterValidator:
    def check(written: str) -> str:
        if not (re.fullmatch(pattern, written := written.strip()) and written.isprintable()):
            raise ValueError(remedy)
        return written

    return AfterValidator(check)


_Line = Annotated[str, _one_line(r".{1,2000}", "write one line of up to 2,000 characters")]
_Name = Annotated[
    str,
    BeforeValidator(_folded),
    _one_line(r"[a-z0-9][a-z0-9_-]{0,39}", "write up to 40 letters, digits and dashes"),
]
_Label = Annotated[str, _one_line(r"[^,]{1,100}", "write one label, with no comma")]
_Sender = Annotated[
    str,
    BeforeValidator(_folded),
    _one_line(r"[^@\s<>*]*@[^@\s<>*,]+", "write ada@example.org, or @example.org for a domain"),
]


class Source(Section):
    name: _Name
    """A label, which is public beside each of its thoughts."""
    kind: Annotated[SourceKind, BeforeValidator(_kind)]
    """`feed`, `imap`, `github`, `gitea` or `webhook`."""
    url: _Line | None = Field(None, repr=False)
    """The address of the feed, the mail server or the forge. For `github`, that of its API, if it
    is not `https://api.github.com`."""
    user: _Line | None = Field(None, repr=False)
    """The login at a mail server, or for a feed behind Basic authentication."""
    secret_file: str | None = Field(None, repr=False)
    """A file of mode 600 with the password, the token or the webhook's signing secret."""
    folder: _Line = "INBOX"
    """The mail folder to read."""
    senders: Annotated[tuple[_Sender, ...], BeforeValidator(listed)] = Field((), repr=False)
    """If given, only mail from these addresses and `@domains` is taken."""
    repository: RepositoryName | None = None
    """The forge's `owner/name`."""
    label: _Label | None = None
    """The label that an open issue must have."""
    text_field: _Line = "data.text"
    """Where the text is in a webhook's JSON, with a dot between keys."""
    daily_limit: int = Field(10, ge=0, le=1000)
    """Thoughts in a UTC day. Further items wait."""
    first_items: int = Field(0, ge=0, le=50)
    """How many of the newest items a first poll takes."""
    poll_seconds: int = Field(900, ge=1, le=604_800)
    """The pause between polls."""
    thought_kind: Annotated[ThoughtKind | None, BeforeValidator(_folded)] = None
    """`question`, `proposal` or `change`. Left out, the assessor decides."""

    @property
    def is_polled(self) -> bool:
        return self.kind != "webhook"

    @property
    def secret_setting(self) -> str:
        return f"the secret_file of the source '{self.name}'"

    def without_its_path(self) -> Self:
        site = self.url and "{0.scheme}://{0.netloc}".format(urlsplit(self.url))
        return self.model_copy(update={"url": site})

    @model_validator(mode="after")
    def _has_the_keys_of_its_kind(self) -> Self:
        needed, optional = _KEYS[self.kind]
        if missing := [key for key in needed if not getattr(self, key)]:
            raise ValueError(f"the kind '{self.kind}' needs {' and '.join(missing)}")
        for key, field in Source.model_fields.items():
            taken = key in _OF_EVERY_KIND or key in needed or key in optional
            if not taken and getattr(self, key) != field.default:
                raise ValueError(f"the kind '{self.kind}' has no use for {key}. Remove it")
        if self.user and not self.secret_file:
            raise ValueError("user needs a secret_file, with the password")
        if self.url:
            self._check_url(self.url)
        return self

    def _check_url(self, url: str) -> None:
        mail = self.kind == "imap"
        example = "imaps://mail.example.org" if mail else "https://example.org"
        try:
            parts = urlsplit(url)
            sound = bool(parts.hostname) and parts.port != 0 and " " not in parts.netloc
        except ValueError:
            sound = False
        if not sound or parts.scheme not in (("imaps", "imap") if mail else ("https", "http")):
            raise ValueError(f"write url as {example}")
        if "@" in parts.netloc:
            raise ValueError("take the login out of url, and give it as user and secret_file")
        if mail and (parts.path.strip("/") or parts.query):
            raise ValueError(f"write url as {example}, and give the folder as folder")
        if self.repository and (parts.query or parts.fragment):
            raise ValueError(f"write url as {example}, with no query")
        if self.kind == "github" and parts.hostname in ("github.com", "www.github.com"):
            raise ValueError("leave url out for github.com")
        if self.secret_file and not (mail or is_private_route(url)):
            raise ValueError("url must use https, since a secret is sent there")


Sources = Annotated[tuple[Source, ...], named_apart("sources")]
