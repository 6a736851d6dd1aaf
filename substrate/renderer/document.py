"""Builds the one document in which a renderer runs, and the headers that confine it.

Every file is inside the document, so its policy allows no address at all. The renderer runs in
an inner frame, because only the policy of a frame's parent can stop the frame from navigating.
"""

import base64
import hashlib
import html
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.resources import files
from typing import Final
from urllib.parse import quote

from substrate.git.trees import Tree
from substrate.renderer.files import renderer_files

_BOOTSTRAP: Final = (files(__package__) / "bootstrap.js").read_text("utf-8")
_BASE_STYLE: Final = (files(__package__) / "base.css").read_bytes()
# A module that comes from a data: address has no folder, so an import map stands for it.
_RELATIVE_IMPORT: Final = re.compile(rb"""(?<=["'])\./(?=[\w-]+\.js["'])""")
_HEAD: Final = (
    '<!doctype html><html lang="en"><meta charset="utf-8">'
    '<meta name="color-scheme" content="dark"><title>The mind</title>'
)
# The bootstrap turns each on.
_SHEET: Final = 'rel="stylesheet" media="not all"'
# Unlike base64, text that is left as it is compresses well.
_LEFT_AS_IT_IS: Final = " !$()*+,/:;=?@[]^`{|}"
_FILLED: Final = "position:fixed;inset:0;width:100%;height:100%;border:0"


@dataclass(frozen=True)
class FrameDocument:
    body: bytes
    headers: Mapping[str, str]


def frame_document(tree: Tree) -> FrameDocument:
    """Serve the body with all of the headers. Files outside `observatory/` are left out."""
    own = renderer_files(tree)
    modules = {path: _module(path, own[path]) for path in own if path.endswith(".js")}
    import_map = json.dumps({"imports": modules})
    styles = [_BASE_STYLE, *(own[path] for path in own if path.endswith(".css"))]
    inner = (
        _HEAD
        + "".join(f'<link {_SHEET} href="{_inline("css", each)}">' for each in styles)
        + f'<script type="importmap">{import_map}</script>'
        + f'<body><div id="root"></div><script type="module">{_BOOTSTRAP}</script>'
    )
    outer = (
        f'{_HEAD}<iframe title="The mind" sandbox="allow-scripts" style="{_FILLED}"'
        f' srcdoc="{html.escape(inner)}"></iframe>'
    )
    headers = _headers(import_map, _BOOTSTRAP)
    version = hashlib.sha256(f"{headers}{outer}".encode()).hexdigest()[:32]
    return FrameDocument(outer.encode(), headers | {"etag": f'"{version}"'})


def _headers(*scripts: str) -> dict[str, str]:
    hashes = (base64.b64encode(hashlib.sha256(each.encode()).digest()).decode() for each in scripts)
    policy = [
        "sandbox allow-scripts",
        "default-src 'none'",
        "script-src data: " + " ".join(f"'sha256-{each}'" for each in hashes),
        "style-src data: 'unsafe-inline'",
        "img-src data:",
        "worker-src 'none'",
        "form-action 'none'",
        "base-uri 'none'",
        "frame-ancestors 'self'",
        # No string becomes markup, so text stays text and no nested frame gets a script.
        "require-trusted-types-for 'script'",
        "trusted-types 'none'",
    ]
    return {
        "content-type": "text/html; charset=utf-8",
        "content-security-policy": "; ".join(policy),
        # Also stops what no content policy covers: WebRTC, and connections that are made early.
        "connection-allowlist": "()",
        "x-content-type-options": "nosniff",
        "x-dns-prefetch-control": "off",
        "referrer-policy": "no-referrer",
    }


def _module(path: str, source: bytes) -> str:
    mapped = _RELATIVE_IMPORT.sub(b"observatory/", source)
    return _inline("javascript", mapped + f"\n//# sourceURL={path}".encode())


def _inline(kind: str, content: bytes) -> str:
    return f"data:text/{kind};charset=utf-8,{quote(content, _LEFT_AS_IT_IS)}"
