"""A feed on loopback, signed deliveries, and a source's round run by hand."""

import hmac
import json
import time
from base64 import b64encode
from email.message import EmailMessage
from xml.sax.saxutils import escape

from domains.sources.steps import SourceSteps
from substrate.sources.polling import poll_here
from tests.support.outside import WebService
from tests.support.store import scripted_settings

SIGNING_KEY = b"thirty-two bytes, for tests only"
SIGNING_SECRET = f"whsec_{b64encode(SIGNING_KEY).decode()}"


def rss(*entries):
    """Each is a title, which is then also its id, or its elements by name. The newest is first."""

    def item(entry):
        fields = entry if isinstance(entry, dict) else {"guid": entry, "title": entry}
        return "".join(f"<{name}>{escape(value)}</{name}>" for name, value in fields.items())

    items = "".join(f"<item>{item(entry)}</item>" for entry in entries)
    return f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>'


class Feed(WebService):
    def __init__(self, *entries):
        super().__init__()
        self.entries, self.headers, self.body = list(entries), {}, None

    def publish(self, *entries):
        self.entries[:0] = reversed(entries)

    def answer(self, asked):
        self.taken.append(asked)
        if asked.headers.get("If-None-Match", "none") == self.headers.get("ETag"):
            return 304, {}, ""
        return self.status, self.headers, rss(*self.entries) if self.body is None else self.body

    def source(self, **keys):
        return {"name": "news", "kind": "feed", "url": f"{self.url}/feed.xml"} | keys


def mail(subject, body="", sender="Ada Byron <ada@example.org>", subtype="plain", **headers):
    message = EmailMessage()
    message["From"], message["Subject"] = sender, subject
    for name, value in headers.items():
        message[name.replace("_", "-")] = value
    message.set_content(body, subtype=subtype)
    return message


def signed(payload, message="msg_1", *, key=SIGNING_KEY, age_seconds=0):
    """The arguments of a POST, worked out from the standard and not by the library under test."""
    body = payload if isinstance(payload, bytes) else json.dumps(payload).encode()
    at = int(time.time()) - age_seconds
    signature = hmac.digest(key, f"{message}.{at}.".encode() + body, "sha256")
    headers = {
        "Content-Type": "application/json",
        "webhook-id": message,
        "webhook-timestamp": str(at),
        "webhook-signature": f"v1,{b64encode(signature).decode()}",
    }
    return {"content": body, "headers": headers}


async def in_this_process(source, home, cursor):
    return poll_here(source, home, cursor)


async def run_round(store, *sources, poll=in_this_process, **sections):
    """Returns the words of every thought so far, in order."""
    settings = scripted_settings(sources=sources, **sections)
    await SourceSteps(store.broker, settings, store.folders, poll).gather()
    rows = await store.sql(
        "SELECT body FROM thoughts JOIN texts ON texts.id = text_id ORDER BY seq"
    )
    return [row.body for row in rows]


def texts(items):
    return [item.text.unquoted for item in items]
