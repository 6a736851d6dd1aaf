"""The libraries that few users need, which are installed as the package's extras."""

import shlex
import sys
from importlib.util import find_spec

from contract.errors import InvalidRequest


def require_extra(extra: str, module: str) -> None:
    """`module` is a top-level one that the extra brings. It is not imported."""
    if find_spec(module) is None:
        wanted = shlex.quote(f"human42[{extra}]")
        raise InvalidRequest(
            f"The library {module}, of the extra '{extra}', is not installed.",
            f"Run: {shlex.quote(sys.executable)} -m pip install {wanted} "
            f"(with pipx: pipx runpip human42 install {wanted})",
        )
