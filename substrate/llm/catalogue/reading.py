"""Fetches a provider's catalogue."""

from collections.abc import Mapping
from typing import Any, Final, TypeVar

import httpx2
from pydantic import BaseModel, ValidationError

from contract.errors import Unavailable
from substrate.settings.proxies import require_usable_proxies
from substrate.settings.values import is_loopback

Page = TypeVar("Page", bound=BaseModel)

_TIMEOUT_SECONDS: Final = 30


async def fetch(
    url: str,
    shape: type[Page],
    remedy: str,
    posted: Any = None,
    headers: Mapping[str, str] | None = None,
) -> Page:
    if remote := not is_loopback(url):
        require_usable_proxies()
    try:
        async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=remote) as client:
            method = "GET" if posted is None else "POST"
            response = await client.request(method, url, json=posted, headers=headers)
        return shape.model_validate_json(response.raise_for_status().content)
    except httpx2.HTTPStatusError as error:
        cause = f"it answered {error.response.status_code}"
    except httpx2.HTTPError as error:
        cause = str(error) or type(error).__name__
    except ValidationError:
        cause = "the reply is not a catalogue"
    raise Unavailable(f"{url} could not be read: {cause}.", remedy)
