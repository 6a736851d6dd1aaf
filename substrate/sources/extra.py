"""The libraries that only sources need, which are installed apart."""

import shlex
import sys
from importlib.util import find_spec
from typing import Final

from substrate.settings.sources import Source, SourceKind
from substrate.sources.items import SourceFailed

_LIBRARIES: Final[dict[SourceKind, str]] = {
    "feed": "feedparser",
    "imap": "imapclient",
    "webhook": "standardwebhooks",
}


def require_library(source: Source) -> None:
    if (library := _LIBRARIES.get(source.kind)) and find_spec(library) is None:
        command = shlex.join([sys.executable, "-m", "pip", "install", "human42[sources]"])
        raise SourceFailed(f"The library {library} is not installed.", f"Run: {command}")
