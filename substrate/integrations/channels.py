"""Hands one message to one channel, through Apprise."""

import asyncio
import logging
from pathlib import Path
from typing import Final

from contract.errors import InvalidRequest, Unavailable
from contract.messages import MessageKind
from substrate.settings.owning import Channel
from substrate.settings.secret_files import channel_url, read_secret

SEND_SECONDS: Final = 30
_TONE: Final[dict[MessageKind, str]] = {
    "alert": "failure",
    "ask": "warning",
    "digest": "info",
    "receipt": "success",
}


async def send(channel: Channel, home: Path, kind: MessageKind, title: str, body: str) -> None:
    """The file is read each time, so that a token can be replaced without a restart."""
    url = read_secret(home, channel.url_file, channel_url(channel))
    await asyncio.to_thread(_notify, channel, url, kind, title, body)


def _notify(channel: Channel, url: str, kind: MessageKind, title: str, body: str) -> None:
    # Slow to import, and most worlds have no channel.
    import apprise

    # Its warnings quote addresses and services' replies.
    library_log = logging.getLogger("apprise")
    library_log.propagate = False
    if not library_log.handlers:
        library_log.addHandler(logging.NullHandler())
    asset = apprise.AppriseAsset(
        app_id="Human42", app_desc="Human42", app_url="", image_url_mask=""
    )
    services = apprise.Apprise(asset=asset)
    if not services.add(url):
        raise InvalidRequest(
            f"Apprise does not understand the address in {channel_url(channel)}.",
            "Write it as tgram://TOKEN/CHAT, slack://…, discord://… or mailtos://….",
        )
    # Declared as plain text, it is escaped for each service that would read markup in it.
    sent = services.notify(body, title, _TONE[kind], body_format="text", timeout=SEND_SECONDS)
    if not sent:
        late = sent.status == apprise.AppriseResultStatus.TIMEOUT
        outcome = "did not answer in time" if late else "refused it, or could not be reached"
        raise Unavailable(f"The service {outcome}.", f"Check {channel_url(channel)}.")
