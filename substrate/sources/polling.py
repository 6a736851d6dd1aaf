"""Polls a source in a process of its own, since a stranger wrote what it parses."""

import asyncio
import resource
import signal
import subprocess
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from typing import Final

from pydantic import TypeAdapter, ValidationError

from contract.errors import Human42Error
from contract.shape import Shape
from substrate.extras import require_extra
from substrate.settings.secret_files import read_key, read_secret
from substrate.settings.sources import Source, SourceKind
from substrate.sources.items import Cursor, Poll, SourceFailed

POLL_SECONDS: Final = 60
MEMORY_BYTES: Final = 1_000_000_000
_MODULES: Final[dict[SourceKind, str]] = {
    "feed": "feeds",
    "imap": "mailboxes",
    "github": "forges",
    "gitea": "forges",
}
_LIBRARIES: Final[dict[SourceKind, str]] = {"feed": "feedparser", "imap": "imapclient"}


class _Order(Shape):
    source: Source
    home: Path
    cursor: Cursor | None


class _Failure(Shape):
    cause: str
    remedy: str
    wait_seconds: int = 0


async def poll_apart(
    source: Source, home: Path, cursor: Cursor | None, seconds: float = POLL_SECONDS
) -> Poll:
    """Only that process reads the source's secret. Raises `SourceFailed`."""
    order = _Order(source=source, home=home, cursor=cursor).model_dump_json().encode()
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", __name__),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )
    try:
        printed, _ = await asyncio.wait_for(process.communicate(order), seconds)
        answer = TypeAdapter[Poll | _Failure](Poll | _Failure).validate_json(printed)
    except (TimeoutError, ValidationError):
        raise _too_heavy() from None
    finally:
        with suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if isinstance(answer, _Failure):
        raise SourceFailed(answer.cause, answer.remedy, answer.wait_seconds)
    return answer


def poll_here(source: Source, home: Path, cursor: Cursor | None) -> Poll:
    if library := _LIBRARIES.get(source.kind):
        require_extra("sources", library)
    # A password may hold a space or an equals sign, and a token may not.
    read = read_secret if source.user else read_key
    secret = read(home, source.secret_file, source.secret_setting) if source.secret_file else None
    kind = import_module(f"substrate.sources.{_MODULES[source.kind]}")
    found: Poll = kind.poll(source, secret, cursor)
    return found


def _too_heavy() -> SourceFailed:
    return SourceFailed("Reading it takes too much time or memory.", "It will be tried again.")


def _answer(order: _Order) -> Poll | _Failure:
    try:
        return poll_here(order.source, order.home, order.cursor)
    except MemoryError:
        error: Human42Error = _too_heavy()
    except Human42Error as raised:
        error = raised
    except Exception as raised:
        error = SourceFailed(
            f"The server's answer could not be read ({type(raised).__name__}).",
            "Check its kind and url.",
        )
    wait_seconds = error.wait_seconds if isinstance(error, SourceFailed) else 0
    return _Failure(cause=error.cause, remedy=error.remedy, wait_seconds=wait_seconds)


if __name__ == "__main__":
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
    # It ends by itself if the broker dies meanwhile.
    signal.alarm(2 * POLL_SECONDS)
    answered = _answer(_Order.model_validate_json(sys.stdin.buffer.read()))
    sys.stdout.buffer.write(answered.model_dump_json().encode())
