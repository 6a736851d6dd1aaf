"""Fetches an address that the owner wrote, and no other."""

import re
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from email.utils import parsedate_to_datetime
from typing import Final

import httpx2

from substrate.settings.proxies import require_usable_proxies
from substrate.settings.values import is_loopback
from substrate.sources.items import TIMEOUT_SECONDS, SourceFailed

REPLY_MAX_BYTES: Final = 10_000_000
_LIMIT_WAIT_SECONDS: Final = 60
_LONGEST_WAIT_SECONDS: Final = 86_400
_PLAIN_ADDRESS: Final = re.compile(r"https?://[\w.:/%~\[\]-]{1,200}", re.ASCII)
_AGAIN: Final = "It will be tried again."


@dataclass(frozen=True)
class Reply:
    unchanged: bool
    headers: Mapping[str, str]
    charset: str | None
    has_next_page: bool
    content: bytes


def get(
    url: str,
    headers: Mapping[str, str],
    *,
    query: Mapping[str, str | int] | None = None,
    auth: tuple[str, str] | None = None,
    if_absent: str = "Check its url.",
) -> Reply:
    if remote := not is_loopback(url):
        require_usable_proxies()
    try:
        with httpx2.stream(
            "GET",
            url,
            params=query,
            headers={"User-Agent": "human42", **headers},
            auth=auth,
            follow_redirects=False,
            timeout=TIMEOUT_SECONDS,
            trust_env=remote,
        ) as response:
            if not (unchanged := response.status_code == httpx2.codes.NOT_MODIFIED):
                _require_success(response, if_absent)
            charset, paged = response.charset_encoding, "next" in response.links
            return Reply(unchanged, response.headers, charset, paged, _content(response))
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            raise untrusted_certificate() from None
        raise SourceFailed(
            f"The server did not answer ({type(error).__name__}).", "Check its url."
        ) from None


def untrusted_certificate() -> SourceFailed:
    return SourceFailed(
        "The server's certificate is not trusted.",
        "Check its url. For an authority of your own, set SSL_CERT_FILE.",
    )


def _content(response: httpx2.Response) -> bytes:
    content = bytearray()
    for chunk in response.iter_bytes():
        content += chunk
        if len(content) > REPLY_MAX_BYTES:
            raise SourceFailed(
                f"The server's answer is over {REPLY_MAX_BYTES // 10**6} MB.",
                "Name something shorter.",
            )
    return bytes(content)


def _require_success(response: httpx2.Response, if_absent: str) -> None:
    status, headers = response.status_code, response.headers
    answered = f"The server answered {status}."
    if response.is_success:
        return
    if response.is_redirect:
        raise SourceFailed(
            f"The server redirects to {_destination(response)}, and no redirect is followed.",
            "If you trust the new address, write it in the settings.",
        )
    # GitHub says 403 both for a limit and for a missing permission.
    if status == 429 or "retry-after" in headers or headers.get("x-ratelimit-remaining") == "0":
        raise SourceFailed(f"{answered} It asks for a pause.", _AGAIN, _wait_seconds(headers))
    if status in (401, 403):
        raise SourceFailed(answered, "Give a secret_file with a secret that may read this.")
    raise SourceFailed(answered, _AGAIN if status >= 500 else if_absent)


def _destination(response: httpx2.Response) -> str:
    """Without its query, and only if it is so plain that it is safe in any message."""
    target = str(response.url.join(response.headers.get("location", ""))).partition("?")[0]
    return target if _PLAIN_ADDRESS.fullmatch(target) else "another address"


def _wait_seconds(headers: Mapping[str, str]) -> int:
    seconds: float = _LIMIT_WAIT_SECONDS
    with suppress(KeyError, ValueError, OverflowError):
        if (after := headers.get("retry-after")) is None:
            seconds = int(headers["x-ratelimit-reset"]) - time.time()
        elif after.isdecimal():
            seconds = int(after)
        else:
            seconds = parsedate_to_datetime(after).timestamp() - time.time()
    return round(min(max(seconds, 0), _LONGEST_WAIT_SECONDS))
