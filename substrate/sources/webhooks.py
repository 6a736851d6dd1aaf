"""Checks and reads a delivery that is signed as Standard Webhooks says."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Final

from pydantic_core import from_json

from contract.errors import InvalidRequest, Unauthorized
from contract.text import cleaned
from substrate.extras import require_extra
from substrate.settings.secret_files import read_key
from substrate.settings.sources import Source
from substrate.sources.items import Item, SourceFailed, item_text

if TYPE_CHECKING:
    from standardwebhooks import Webhook

# The 24 bytes that the standard asks for, in base64.
_SECRET_LEAST_CHARS: Final = 32
_BASE64: Final = set("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")


def verifier(source: Source, home: Path) -> "Webhook":
    """Reads the secret each time, so that a new one needs no restart."""
    require_extra("sources", "standardwebhooks")
    from standardwebhooks import Webhook

    written = read_key(home, source.secret_file or "", source.secret_setting)
    secret = written.removeprefix("whsec_").rstrip("=")
    # The library passes over what is not base64, which could leave a key short enough to guess.
    if len(secret) < _SECRET_LEAST_CHARS or len(secret) % 4 == 1 or not set(secret) <= _BASE64:
        raise SourceFailed(
            "The signing secret is not 24 or more bytes in base64.",
            'Make one with: echo "whsec_$(openssl rand -base64 32)"',
        )
    return Webhook(secret)


def read_delivery(
    source: Source, webhook: "Webhook", headers: Mapping[str, str], body: bytes
) -> Item:
    from standardwebhooks import WebhookVerificationError

    try:
        webhook.verify(body, dict(headers), json_parse=False)
    except WebhookVerificationError:
        raise Unauthorized(
            "The signature is missing or wrong, or its time is over five minutes from ours.",
            "Send webhook-id, webhook-timestamp and a v1 webhook-signature of the exact body.",
        ) from None
    try:
        found: Any = from_json(body)
    except ValueError:
        raise InvalidRequest("The body is not JSON.", "Send a JSON object, in UTF-8.") from None
    for key in source.text_field.split("."):
        found = found.get(key) if isinstance(found, dict) else None
    if not isinstance(found, str):
        raise InvalidRequest(
            f"The body has no text at {source.text_field}.",
            "Put a string there, or change the source's text_field.",
        )
    return Item(key=cleaned(headers["webhook-id"]), text=item_text("", found))
