"""The kinds of value that settings take, each with the remedy for a wrong one."""

import re
from decimal import Decimal
from typing import Annotated, Any, Final
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    HttpUrl,
)

_LOOPBACK_HOSTS: Final = ("127.0.0.1", "localhost", "::1")


def _plain(address: str) -> str:
    url = HttpUrl(address)
    if url.username or url.password or url.query or url.fragment:
        raise ValueError("give a plain address, with no password or query in it")
    return address


def _web_address(address: str) -> str:
    return _plain(address).rstrip("/")


def is_loopback(address: str) -> bool:
    return urlsplit(address).hostname in _LOOPBACK_HOSTS


def is_private_route(address: str) -> bool:
    """Whether nobody on the network can read or change what passes to it."""
    scheme = urlsplit(address).scheme
    return scheme == "https" or (scheme == "http" and is_loopback(address))


def _fit_for_a_secret(address: str) -> str:
    if not is_private_route(address):
        raise ValueError("use https, since a secret is sent there")
    return address


def listed(written: object) -> object:
    """One string stands for a list of one."""
    return [written] if isinstance(written, str) else written


def written_as(pattern: str, remedy: str) -> AfterValidator:
    def check(written: str) -> str:
        if not re.fullmatch(pattern, written):
            raise ValueError(remedy)
        return written

    return AfterValidator(check)


def named_apart(plural: str) -> AfterValidator:
    def check(entries: tuple[Any, ...]) -> tuple[Any, ...]:
        if len({each.name for each in entries}) < len(entries):
            raise ValueError(f"two {plural} have the same name. Rename one")
        return entries

    return AfterValidator(check)


_PORT: Final = r"([1-5]?\d{1,4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])"
_DATABASE_ADDRESS: Final = written_as(
    rf"postgres(ql)?(\+asyncpg)?://([^/]*@)?([^/@:?]*|\[[^/@]*\])(:{_PORT})?([/?].*)?",
    "write it as postgresql://user@host:5432/name",
)
_HOST_AND_PORT: Final = written_as(rf"[^/\s]+:{_PORT}", "write it as host:7233")
_ONE_WORD: Final = written_as(r"[\x21-\x7e]+", "write one word, with no spaces or accents")
_REPOSITORY: Final = written_as(r"(?a)[\w-]+/(?!\.+$)[\w.-]+(?<!\.git)", "write it as owner/name")

Usd = Annotated[Decimal, Field(ge=0, le=10**9, allow_inf_nan=False)]
Name = Annotated[str, Field(max_length=200), _ONE_WORD]
HostAndPort = Annotated[str, _HOST_AND_PORT]
HostName = Annotated[
    str, written_as(r"[a-z0-9][a-z0-9-]{0,39}", "write up to 40 small letters, digits and dashes")
]
WebAddress = Annotated[str, AfterValidator(_web_address)]
SafeAddress = Annotated[WebAddress, AfterValidator(_fit_for_a_secret)]
# Kept as it is written, since tokens are compared with it: Auth0's ends in a slash.
IssuerAddress = Annotated[str, AfterValidator(_plain), AfterValidator(_fit_for_a_secret)]
DatabaseAddress = Annotated[str, _DATABASE_ADDRESS]
RepositoryName = Annotated[str, Field(max_length=200), _REPOSITORY]
OptionalAddress = Annotated[str, AfterValidator(lambda given: given and _web_address(given))]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)
