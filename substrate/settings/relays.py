"""What a world settles for its relays, and what each relay is told on its own host."""

from pydantic import Field, IPvAnyNetwork

from substrate.settings.values import Section, WebAddress


class Relays(Section):
    pages_per_second: int = Field(5, ge=1, le=1000)
    """How often one [relay](relay.md) may ask for a page, beside the front page and its files."""
    keep_seconds: int = Field(3600, ge=0, le=604_800)
    """How long a relay that cannot hear of redactions goes on serving people's words."""


class RelayOptions(Section):
    """The options of `human42 relay`."""

    host: str = "127.0.0.1"
    port: int = 8042
    public_url: WebAddress | None = None
    observers: int = 10_000
    connections_per_address: int = 300
    trusted_proxies: tuple[IPvAnyNetwork, ...] = ()
