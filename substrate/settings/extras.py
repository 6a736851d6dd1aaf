"""Libraries that are installed apart, because few worlds need them."""

import shlex
import sys
from importlib.util import find_spec

from contract.errors import InvalidRequest


def require_extra(extra: str, *, library: str) -> None:
    if find_spec(library) is None:
        named = f"'human42[{extra}]'"
        raise InvalidRequest(
            f"The library for {extra.capitalize()} is not installed.",
            f"Run: {shlex.quote(sys.executable)} -m pip install {named} "
            f"(with pipx: pipx runpip human42 install {named})",
        )
