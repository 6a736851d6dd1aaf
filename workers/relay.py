"""The relay process: serves the public side from copies, and holds only a certificate."""

import sys
from pathlib import Path
from typing import Final

from api.relay.app import Relay, make_relay_app
from api.relay.picture import Picture
from api.server import make_server
from substrate.gate.client import open_channel
from substrate.gate.identity import Identity
from substrate.settings.relays import RelayOptions
from workers.api import allow_many_sockets, listen
from workers.loops import Loop, looping
from workers.process import run_until_stopped
from workers.renewals import across_renewals

_UPKEEP_SECONDS: Final = 1


async def serve(gate: str, certificate: Path, options: RelayOptions) -> None:
    allow_many_sockets()
    relay = Relay.of(options, Picture())

    async def follow() -> None:
        async with open_channel(gate, Identity.read(certificate)) as channel:
            await relay.link.follow(channel)

    async def stay_linked() -> None:
        await across_renewals(certificate, follow)

    async with looping(Loop(stay_linked, _UPKEEP_SECONDS), *upkeep(relay)):
        await make_server(make_relay_app(relay)).serve([listen(options.host, options.port)])


def upkeep(relay: Relay, seconds: float = _UPKEEP_SECONDS) -> tuple[Loop, ...]:
    async def age_picture() -> None:
        relay.picture.show()

    return Loop(age_picture, seconds), Loop(relay.pages.keep_front_page, seconds)


if __name__ == "__main__":
    gate, folder, options = sys.argv[1:]
    run_until_stopped(serve(gate, Path(folder), RelayOptions.model_validate_json(options)))
