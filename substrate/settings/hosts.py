"""The settings of a world that reaches beyond one machine."""

from typing import Protocol, Self

from pydantic import model_validator

from substrate.settings.values import Section


class TemporalTls(Section):
    ca_file: str | None = None
    """What its certificate is checked against, if not the system's authorities."""
    cert_file: str | None = None
    """A client certificate, if it demands one."""
    key_file: str | None = None
    """That certificate's key."""
    server_name: str | None = None
    """The name on its certificate, if not that of its address."""

    @model_validator(mode="after")
    def _both_or_neither(self) -> Self:
        if (self.cert_file is None) != (self.key_file is None):
            raise ValueError("give both cert_file and key_file, or neither")
        return self


class NamesTemporal(Protocol):
    """The settings do, and so does a running world's address."""

    @property
    def temporal_address(self) -> str | None: ...
    @property
    def temporal_namespace(self) -> str: ...
    @property
    def temporal_tls(self) -> TemporalTls | None: ...
    @property
    def temporal_api_key_file(self) -> str | None: ...
