"""The settings for forges: the roster's mirrors, and the repositories of docs/repositories.md."""

from dataclasses import dataclass, field
from typing import Annotated, Final, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from substrate.settings.values import (
    HostName,
    RepositoryName,
    SafeAddress,
    Section,
    listed,
    named_apart,
    written_as,
)

ForgeKind = Literal["github", "gitea"]

GITHUB_URL: Final = "https://github.com"
GITHUB_API_URL: Final = "https://api.github.com"
# In a listed repository, nothing is pushed but branches whose names begin so.
OUR_BRANCHES: Final = "human42/"

_Branch = Annotated[
    str,
    Field(max_length=200),
    written_as(r"(?!.*\.\.)\w[\w.+-]*(/\w[\w.+-]*)*", "write a branch's name, such as main"),
]
_Command = Annotated[
    str, Field(max_length=2000), written_as(r"\s*[^\s\x00][^\x00]*", "write a shell command")
]


@dataclass(frozen=True)
class ForgeAccess:
    """How to reach one repository, whichever section names it."""

    kind: ForgeKind
    repository: str
    api_url: str
    git_url: str
    token_file: str = field(repr=False)
    # These two tell the owner where to look.
    section: str
    token_setting: str

    @property
    def address(self) -> str:
        return f"{self.git_url}/{self.repository}"


def gitea_site(url: str, repository: str) -> str:
    """People also paste the address of the API, or of the repository."""
    return url.rstrip("/").removesuffix("/api/v1").removesuffix(f"/{repository}")


class GitHub(Section):
    repository: RepositoryName
    """The mirror's `owner/name`."""
    token_file: str = Field(repr=False)
    """A file of mode 600 with a personal access token."""
    api_url: SafeAddress = GITHUB_API_URL
    """Where it calls. Plain HTTP is for loopback only."""
    git_url: SafeAddress = GITHUB_URL
    """Where it pushes. Plain HTTP is for loopback only."""

    @property
    def access(self) -> ForgeAccess:
        return ForgeAccess(
            "github",
            self.repository,
            self.api_url,
            self.git_url,
            self.token_file,
            section="[github]",
            token_setting="github.token_file",  # noqa: S106
        )


class Gitea(Section):
    url: SafeAddress
    """The server's address. Plain HTTP is for loopback only."""
    repository: RepositoryName
    """The mirror's `owner/name`."""
    token_file: str = Field(repr=False)
    """A file of mode 600 with an access token."""

    @property
    def access(self) -> ForgeAccess:
        site = gitea_site(self.url, self.repository)
        return ForgeAccess(
            "gitea",
            self.repository,
            f"{site}/api/v1",
            site,
            self.token_file,
            section="[gitea]",
            token_setting="gitea.token_file",  # noqa: S106
        )


class Repository(Section):
    name: HostName
    """What `approve --repo` calls it. It is public, in the log."""
    forge: ForgeKind
    """`github` or `gitea`."""
    repository: RepositoryName
    """The forge's `owner/name`."""
    token_file: str = Field(repr=False)
    """A file of mode 600 with the token of the account that opens the pull requests."""
    url: SafeAddress | None = None
    """The server's address, if it is not `https://github.com`. Plain HTTP is for loopback only."""
    api_url: SafeAddress | None = None
    """The address of its API, if that is not the usual one for `url`."""
    base: _Branch | None = None
    """The branch that work starts from, and is offered to. Left out, the default branch."""
    verify: Annotated[tuple[_Command, ...], BeforeValidator(listed), Field(max_length=20)] = ()
    """Shell commands that a patch must pass."""
    network: bool = False
    """Whether its workloads may use the network."""
    run_ci: bool = False
    """Whether the forge's [CI](repositories.md#ci-and-its-secrets) may run on a patch unread."""
    edit_ci: bool = False
    """Whether a patch may change the files that define CI."""
    digest: bool = False
    """Whether the [weekly digest](repositories.md#the-weekly-digest) is committed to it."""
    incidents: bool = False
    """Whether each [fault](repositories.md#incidents) is opened as an issue in it."""

    @property
    def access(self) -> ForgeAccess:
        if self.forge == "gitea":
            site = gitea_site(self.url or "", self.repository)
            api = f"{site}/api/v1"
        else:
            site = (self.url or GITHUB_URL).removesuffix(f"/{self.repository}")
            api = GITHUB_API_URL if site == GITHUB_URL else f"{site}/api/v3"
        return ForgeAccess(
            self.forge,
            self.repository,
            self.api_url or api,
            site,
            self.token_file,
            section=f"the repository '{self.name}'",
            token_setting=f"the token_file of the repository '{self.name}'",
        )

    @model_validator(mode="after")
    def _keeps_its_token_and_base_safe(self) -> Self:
        if self.url is None and self.forge == "gitea":
            raise ValueError("the forge 'gitea' needs url")
        # Git would otherwise take another server's token to github.com.
        if self.url is None and self.api_url not in (None, GITHUB_API_URL):
            raise ValueError("api_url needs url, which is where git fetches and pushes")
        if self.forge == "github" and urlsplit(self.url or "").hostname == "www.github.com":
            raise ValueError("leave url out for github.com")
        if f"{self.base}/".startswith(OUR_BRANCHES):
            raise ValueError(f"base cannot be under {OUR_BRANCHES}, where patches are pushed")
        return self


def _listed_once(repositories: tuple[Repository, ...]) -> tuple[Repository, ...]:
    if len({each.access.address.lower() for each in repositories}) < len(repositories):
        raise ValueError("one repository is listed twice. Keep one")
    return repositories


Repositories = Annotated[
    tuple[Repository, ...], named_apart("repositories"), AfterValidator(_listed_once)
]
