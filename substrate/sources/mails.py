"""Takes from a mail what its sender wrote, and nothing that says who they are."""

import re
from collections.abc import Collection
from contextlib import suppress
from datetime import UTC, datetime
from email import message_from_bytes, policy
from email.message import EmailMessage
from typing import Final

from selectolax.lexbor import LexborHTMLParser

from contract.text import cleaned
from substrate.sources.items import HTML_MAX_CHARS, MASK, Item, item_text, text_of_html

_SUBJECT_PREFIXES: Final = re.compile(r"^(\s*(re|fwd?|aw|wg|sv|tr)\s?:)+", re.IGNORECASE)
# Where a signature begins, or a mail that is answered or forwarded.
_END_OF_OWN_WORDS: Final = re.compile(
    r"^(-- ?|_{20,}|-{4,} ?[^\n-]{3,60}-{4,}|-{2,} ?(original|forwarded) message ?-{2,}"
    r"|begin forwarded message:"
    # "From:" in the commoner languages, folded if it has an address, above any other header.
    r"|\*?(from|von|de|van|da|fra|från|od|от|发件人|差出人) ?[:：]((?=.*@).*\n)?.*\n"
    r"\*?[\w ][\w -]{0,14}[:：].*)$",
    re.IGNORECASE | re.MULTILINE,
)
# With the line before them that says who wrote them, which a mail program may have folded.
_QUOTED_LINES: Final = re.compile(
    r"^((On .{1,200}\n)?.{0,200}:\n{1,2})?(>.*(\n|\Z))+", re.MULTILINE
)
_QUOTED_MARKUP: Final = (
    "blockquote, .gmail_quote, .gmail_signature, .moz-cite-prefix, .moz-signature, .yahoo_quoted"
)


def read_mail(raw: bytes, place: str, senders: Collection[str]) -> Item | None:
    """None for a bounce, an automatic reply, or a mail from someone who is not among `senders`."""
    mail = message_from_bytes(raw, policy=policy.default)
    authors = [each.addr_spec.lower() for each in getattr(mail["from"], "addresses", ())]
    if senders and not (authors and all(_is_among(each, senders) for each in authors)):
        return None
    # A program's mail may hold a sign-in code, so it is taken only from a listed sender.
    made = str(mail.get("auto-submitted", "no")).lower()
    automatic = made.startswith("auto-replied") if senders else not made.startswith("no")
    if automatic or mail.get_content_type() == "multipart/report":
        return None
    subject, body = _SUBJECT_PREFIXES.sub("", str(mail.get("subject", ""))), _own_words(mail)
    # One such as ada@localhost does not look like an address, and would otherwise stay.
    for author in (each for each in authors if "@" in each):
        written = re.compile(rf"(?<![\w.+-]){re.escape(author)}(?![\w-]|\.\w)", re.IGNORECASE)
        subject, body = written.sub(MASK, subject), written.sub(MASK, body)
    key = cleaned(str(mail.get("message-id", ""))) or cleaned(place)
    return Item(key=key, text=item_text(subject, body), published_at=_sent_at(mail))


def _is_among(address: str, senders: Collection[str]) -> bool:
    return address in senders or f"@{address.rpartition('@')[2]}" in senders


def _own_words(mail: EmailMessage) -> str:
    if (part := mail.get_body(("plain", "html"))) is None:
        return ""
    content = part.get_payload(decode=True)
    text = _decoded(content if isinstance(content, bytes) else b"", part.get_content_charset())
    if part.get_content_subtype() == "html":
        page = LexborHTMLParser(text[:HTML_MAX_CHARS])
        for quoted in reversed(page.css(_QUOTED_MARKUP)):
            # As a quoted line, so that the line which says who wrote it goes too.
            if quoted.tag == "blockquote":
                quoted.insert_before(LexborHTMLParser("<p>&gt;</p>").css("p")[0])
            quoted.decompose()
        text = text_of_html(page.html or "")
    # French mail programs put a space that does not break before each colon.
    text = cleaned(text).unquoted.replace("\N{NO-BREAK SPACE}", " ")
    own = _END_OF_OWN_WORDS.split(text, maxsplit=1)[0]
    return _QUOTED_LINES.sub("", own)


def _decoded(content: bytes, charset: str | None) -> str:
    """Mail that names no charset, or an unknown one, is nearly always UTF-8."""
    with suppress(LookupError):
        return content.decode(charset or "utf-8", errors="replace")
    return content.decode(errors="replace")


def _sent_at(mail: EmailMessage) -> datetime | None:
    with suppress(AttributeError, ValueError, OverflowError):
        sent: datetime = mail["date"].datetime
        return sent.astimezone(UTC) if sent.tzinfo else sent.replace(tzinfo=UTC)
    return None
