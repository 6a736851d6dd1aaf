"""Recognises private keys, and the tokens of services whose prefixes are well known."""

import re
from typing import Final

_KEY: Final = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY[A-Z ]*-*(?:\s+[-+]?[A-Za-z0-9+/=]{16,})*"
    r"|AGE-SECRET-KEY-1[A-Z0-9]{50,}|\bAKIA[A-Z0-9]{16}\b"
    r"|(?<![\w/])(?:sk-|[sr]k_live_|gh[oprsu]_|github_pat_|glpat-|xox[abp]-|AIza|hf_)"
    r"[\w-]{0,30}?[A-Za-z0-9]{20}[\w-]*",
    re.ASCII,
)


def holds_key(content: bytes) -> bool:
    return _KEY.search(content.decode("latin-1")) is not None


def without_keys(text: str) -> str:
    """Every line keeps its number."""
    return _KEY.sub(lambda key: "[a secret key]" + "\n" * key[0].count("\n"), text)
