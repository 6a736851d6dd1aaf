"""One folder of an IMAP mailbox. It is opened read-only, so no mail is marked, moved or deleted."""

import signal
import ssl
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime, timedelta
from typing import Final
from urllib.parse import urlsplit

from imapclient import IMAPClient
from imapclient.exceptions import CapabilityError, IMAPClientAbortError, IMAPClientError, LoginError

from contract.figures import counted
from contract.shape import Instant, Shape
from substrate.settings.sources import Source
from substrate.settings.values import is_loopback
from substrate.sources.items import TIMEOUT_SECONDS, Cursor, Item, Poll, SourceFailed
from substrate.sources.mails import read_mail
from substrate.sources.web import untrusted_certificate

MAILS_PER_POLL: Final = 100
# A mail's text comes before its attachments, which are never read.
MAIL_READ_BYTES: Final = 262_144
_READING_SECONDS: Final = 20
_ONE_MAIL_CPU_SECONDS: Final = 2


class _Place(Shape):
    """How far the folder has been read."""

    # The server changes this when it numbers the mails afresh.
    validity: int
    last_uid: int
    unread: tuple[int, ...]
    # When nothing was last left unread.
    level_at: Instant
    # The numbers no longer tell old mail from new, so each mail's own date must.
    renumbered: bool = False


def poll(source: Source, secret: str | None, cursor: Cursor | None) -> Poll:
    try:
        with _connected(source) as server:
            _log_in(server, source.user or "", secret or "")
            return _read(server, source, _Place.model_validate(cursor) if cursor else None)
    except ssl.SSLCertVerificationError:
        raise untrusted_certificate() from None
    except (OSError, IMAPClientError) as error:
        raise SourceFailed(
            f"The mail server did not answer ({type(error).__name__}).",
            "Check its url. Port 993 goes with imaps://, and port 143 with imap://.",
        ) from None


@contextmanager
def _connected(source: Source) -> Iterator[IMAPClient]:
    address, trust = urlsplit(source.url or ""), ssl.create_default_context()
    encrypted = address.scheme == "imaps"
    with IMAPClient(
        address.hostname, address.port, ssl=encrypted, ssl_context=trust, timeout=TIMEOUT_SECONDS
    ) as server:
        if not (encrypted or is_loopback(address.geturl())):
            try:
                server.starttls(trust)
            except CapabilityError:
                raise SourceFailed(
                    "The mail server offers no STARTTLS, so the password was not sent.",
                    "Begin its url with imaps://.",
                ) from None
        yield server


def _log_in(server: IMAPClient, user: str, password: str) -> None:
    # LOGIN cannot carry a password with an accent in it.
    log_in = server.plain_login if server.has_capability("AUTH=PLAIN") else server.login
    try:
        log_in(user, password)
    except (LoginError, UnicodeEncodeError):
        raise SourceFailed(
            "The mail server refuses the login.",
            "Check its user and secret_file. Many providers want an app password.",
        ) from None


def _read(server: IMAPClient, source: Source, before: _Place | None) -> Poll:
    began, deadline = datetime.now(UTC), time.monotonic() + _READING_SECONDS
    validity, held = _open(server, source.folder)
    if before and before.validity == validity:
        # A range that ends in * always takes in the last mail, however low its number.
        above = server.search(["UNDELETED", "UID", f"{before.last_uid + 1}:*"]) if held else []
        fresh = sorted(uid for uid in above if uid > before.last_uid)
        last, unread = max(fresh, default=before.last_uid), [*before.unread, *fresh]
    else:
        wanted = source.first_items
        newest = sorted(server.search(f"{max(held - wanted, 1)}:*")) if held else []
        last, unread = max(newest, default=0), newest[-wanted:] if wanted else []
        if before:
            # The server compares days, in each mail's own time zone.
            since = (before.level_at - timedelta(days=1)).date()
            unread = sorted(uid for uid in server.search(["SENTSINCE", since]) if uid <= last)
    level_at = before.level_at if before else began
    renumbered = before is not None and (before.renumbered or before.validity != validity)

    items: list[Item] = []
    for _ in range(MAILS_PER_POLL):
        if not unread or time.monotonic() > deadline:
            break
        item = _fetch(server, source, validity, unread.pop(0))
        if item and not (renumbered and (item.published_at or level_at) <= level_at):
            # Mail that is moved into the folder is new there, whenever it was sent.
            items.append(Item(key=item.key, text=item.text))
    after = _Place(
        validity=validity,
        last_uid=last,
        unread=unread,
        level_at=level_at if unread else began,
        renumbered=renumbered and bool(unread),
    )
    summary = f"The folder holds {counted(held, 'mail')}."
    return Poll(items=items, cursor=after.wire(), summary=summary)


def _open(server: IMAPClient, folder: str) -> tuple[int, int]:
    try:
        opened = server.select_folder(folder, readonly=True)
    except IMAPClientAbortError:
        raise
    except IMAPClientError:
        raise SourceFailed(
            "The mail server has no such folder.",
            "Write folder as the server does, with its capitals and parent folders.",
        ) from None
    return opened[b"UIDVALIDITY"], opened[b"EXISTS"]


def _fetch(server: IMAPClient, source: Source, validity: int, uid: int) -> Item | None:
    fetched = server.fetch([uid], [f"BODY.PEEK[]<0.{MAIL_READ_BYTES}>"]).get(uid, {})
    # Anyone can send a mail, so one that breaks the parser must not hold up those after it.
    with suppress(Exception), _cpu_limit(_ONE_MAIL_CPU_SECONDS):
        raw = next(value for name, value in fetched.items() if name.startswith(b"BODY["))
        return read_mail(raw, f"{validity}/{uid}", source.senders)
    return None


@contextmanager
def _cpu_limit(seconds: float) -> Iterator[None]:
    def expire(*_: object) -> None:
        raise TimeoutError

    signal.signal(signal.SIGVTALRM, expire)
    signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
