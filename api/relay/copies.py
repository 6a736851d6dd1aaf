"""A page as a relay keeps it: changed for a relay's visitors once, and compressed once."""

import gzip
import re
from dataclasses import dataclass
from http import HTTPStatus
from typing import Final, Self
from urllib.parse import urlsplit

from markupsafe import Markup, escape
from starlette.datastructures import Headers
from starlette.responses import Response

from contract.chain import sha256_hex
from contract.relay import ERASURE_HEADER, PageHead

# How long a relay takes a copy as fresh, and how long a CDN may keep it after that.
PAGE_SECONDS: Final = 5
FILE_SECONDS: Final = 60
_UPKEEP_BYTES: Final = 2000
_POLICY: Final = "content-security-policy"
# Text can match none of these, since its brackets and quotation marks are escaped.
_ROOT: Final = b'<html lang="en">'
_MAIN: Final = b'<main id="main"'
_ONCE: Final = re.compile(rb'<input type="hidden" name="once" value="[^"]*">')
_SHARED: Final = rb'(data-share="|property="og:(?:url|image)" content=")'
_NOTICE: Final = Markup('<p class="fact" id="outage" role="status">{}</p>')


def is_file(target: str) -> bool:
    """The release's own files hold nobody's words."""
    return target.startswith("/static/")


def origin_of(address: str) -> str:
    parts = urlsplit(address)
    return f"{parts.scheme}://{parts.netloc}"


def letting_forms_go_to(site: str, policy: str) -> str:
    """A browser holds a form's redirect to the policy too."""
    return policy.replace("form-action 'self'", f"form-action 'self' {origin_of(site)}")


@dataclass(frozen=True)
class Copy:
    """One page or file."""

    status: int
    headers: dict[str, str]
    body: bytes
    gzipped: bytes | None
    is_page: bool
    fetched_at: float
    fresh_seconds: int

    @classmethod
    def of(
        cls, target: str, head: PageHead, body: bytes, at: float, *, site: str, own: str | None
    ) -> Self:
        """`own` is the relay's public origin, if what its visitors share should lead to it."""
        headers = {name: value for name, value in head.headers.items() if name != ERASURE_HEADER}
        kind = headers.get("content-type", "")
        is_page = kind.startswith("text/html") and not target.startswith("/renderer/")
        if is_page:
            # Every visitor gets this copy, so a form's number would not be theirs alone.
            body = _ONCE.sub(b"", body).replace(_ROOT, _ROOT[:-1] + b" data-relay>", 1)
            headers[_POLICY] = letting_forms_go_to(site, headers[_POLICY])
            if own:
                home = _SHARED + re.escape(escape(origin_of(site)).encode())
                body = re.sub(home, lambda link: link[1] + escape(own).encode(), body)
        seconds = FILE_SECONDS if is_file(target) and head.status == HTTPStatus.OK else PAGE_SECONDS
        headers |= {
            "cache-control": f"public, max-age={seconds}, must-revalidate",
            "etag": f'W/"{sha256_hex(body)[:20]}"',
            "vary": "Accept-Encoding",
        }
        gzipped = None if kind == "image/png" else gzip.compress(body, 6, mtime=0)
        return cls(head.status, headers, body, gzipped, is_page, at, seconds)

    @property
    def size_bytes(self) -> int:
        return len(self.body) + len(self.gzipped or b"") + _UPKEEP_BYTES

    def response(self, asked: Headers, notice: str | None) -> Response:
        body, gzipped, headers = self.body, self.gzipped, self.headers
        wants_gzip = "gzip" in asked.get("accept-encoding", "")
        if notice and self.is_page:
            body = body.replace(_MAIN, _NOTICE.format(notice).encode() + _MAIN, 1)
            gzipped = gzip.compress(body, 1, mtime=0) if wants_gzip else None
            headers = headers | {"etag": f'W/"{sha256_hex(body)[:20]}"'}
        if self.status == HTTPStatus.OK and headers["etag"][2:] in asked.get("if-none-match", ""):
            return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=headers)
        if gzipped and wants_gzip:
            return Response(gzipped, self.status, headers | {"content-encoding": "gzip"})
        return Response(body, self.status, headers)
