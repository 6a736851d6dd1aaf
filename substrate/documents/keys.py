"""Recognises private keys, and the tokens of services whose prefixes are well known."""

import re
from typing import Final

# Between a key's lines: escaped breaks, its headers, and the marks of a diff or a comment.
_GAP: Final = r"(?:\\[rn]|(?:Proc-Type|DEK-Info|Version|Comment): [\w ,.:/-]{0,80}|[^\w()])++"
_KEY: Final = re.compile(
    rf"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-*(?:{_GAP}[A-Za-z0-9+/=]{{16,}})*"
    r"|AGE-SECRET-KEY-1[A-Z0-9]{50,}|\bAKIA[A-Z0-9]{16}\b"
    # These may have a dash or an underscore anywhere.
    r"|\b(?:AIza[\w-]{35,}|(?:glpat-|xox[abp]-\d|sk-(?:proj|svcacct|admin|ant)-)[\w-]{20,})"
    # In an address, a token is the login. A part of its path may only look like one.
    r"|(?<!\w)(?<![^/]/)(?:sk-|[sr]k_live_|gh[oprsu]_|github_pat_|hf_)"
    r"[\w-]{0,30}?[A-Za-z0-9]{20}[\w-]*",
    re.ASCII,
)


def holds_key(content: bytes) -> bool:
    return _KEY.search(content.decode("latin-1")) is not None


def without_keys(text: str) -> str:
    """Every line keeps its number."""
    return _KEY.sub(lambda key: "[a secret key]" + "\n" * key[0].count("\n"), text)
