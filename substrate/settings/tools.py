"""The MCP servers whose tools a decision's seats may call."""

from typing import Annotated, Self

from pydantic import Field, model_validator

from substrate.settings.values import Section, WebAddress, is_private_route, named_apart


class ToolServer(Section):
    name: str = Field(pattern=r"^[a-z][a-z0-9-]{0,29}$")
    """A label. A seat calls a tool as `name.tool`."""
    command: tuple[str, ...] = ()
    """A program and its arguments. The broker starts it, and speaks MCP on its standard streams."""
    url: WebAddress | None = None
    """In place of a command, the address of a server that speaks Streamable HTTP."""
    allow: tuple[str, ...] = Field(min_length=1, max_length=20)
    """The tools that seats may call. No other is offered."""
    token_file: str | None = Field(None, repr=False)
    """A file of mode 600 with a secret. It is sent to `url` as a bearer token."""
    token_variable: str | None = Field(None, pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")
    """The environment variable in which a command is given that secret."""
    timeout_seconds: float = Field(20, gt=0, le=300)
    """For one call, with the server's start."""
    visitors: bool = False
    """Whether it also serves the decisions that visitors buy."""
    local: bool = False
    """Whether it keeps all on your machines, and so also serves `--local-only` decisions."""

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.url and not is_private_route(self.url):
            raise ValueError("url must use https, unless it is on this machine")
        if self.command and bool(self.token_file) != bool(self.token_variable):
            raise ValueError("a command takes token_file and token_variable together")
        return self


ToolServers = Annotated[tuple[ToolServer, ...], named_apart("tool servers")]
