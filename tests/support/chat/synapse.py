"""A real Synapse on loopback, with people on it who are played as on the stand-ins."""

import secrets
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import yaml
from filelock import FileLock
from selectolax.lexbor import LexborHTMLParser

from human42.stack.ports import free_port
from substrate.settings.folders import FILLED, Folders, is_filled
from tests.support.chat.platform import Post
from tests.support.outside import saved
from tests.support.world import eventually

_VERSION = "1.163.2"
_UNLIMITED = {"per_second": 1000, "burst_count": 1000}


def _installed():
    """In an environment of its own, so that its libraries move none of our pins."""
    folder = Folders.from_environment().cache / f"synapse-{_VERSION}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not is_filled(folder):
            subprocess.run([sys.executable, "-m", "venv", "--clear", folder], check=True)
            wanted = f"matrix-synapse=={_VERSION}"
            subprocess.run([folder / "bin/pip", "install", "--quiet", wanted], check=True)
            (folder / FILLED).touch()
    return folder / "bin/python"


@contextmanager
def synapse():
    python, port = _installed(), free_port()
    listener = {"port": port, "type": "http", "bind_addresses": ["127.0.0.1"]}
    settings = {
        "server_name": "mind.test",
        "listeners": [listener | {"resources": [{"names": ["client"]}]}],
        "database": {"name": "sqlite3", "args": {"database": ":memory:"}},
        "signing_key": f"ed25519 a {secrets.token_hex(22)[:43]}",
        "macaroon_secret_key": secrets.token_hex(),
        "report_stats": False,
        "trusted_key_servers": [],
        "federation_domain_whitelist": [],
        "enable_registration": True,
        "enable_registration_without_verification": True,
        "bcrypt_rounds": 4,
        **dict.fromkeys(("rc_message", "rc_registration", "rc_room_creation"), _UNLIMITED),
    }
    with tempfile.TemporaryDirectory() as home, Path(home, "log").open("w") as log:
        Path(home, "server.yaml").write_text(yaml.safe_dump(settings))
        command = [python, "-m", "synapse.app.homeserver", "--config-path", "server.yaml"]
        with subprocess.Popen(command, cwd=home, stderr=log) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                eventually(
                    lambda: server.poll() or httpx2.get(f"{url}/health", trust_env=False).is_success
                )
                assert server.poll() is None, Path(home, "log").read_text()
                yield url
            finally:
                server.kill()


class Matrix:
    """A bot, its owner and a member, all new, and a room to which the bot is invited."""

    name = "matrix"

    def __init__(self, url):
        self.url, self._tokens = url, {}
        self._http = httpx2.Client(base_url=f"{url}/_matrix/client/v3", trust_env=False, timeout=60)
        self.bot, self.owner, self.member = (self._register() for _ in range(3))
        self.shared = self.make_room(self.bot, self.member)
        self.unlisted = self.make_room()
        self._direct = self.make_room(self.bot)

    def settings(self, home, **changed):
        token_file = saved(home, "matrix.token", self._tokens[self.bot])
        usual = {"homeserver": self.url, "token_file": token_file, "owner": self.owner}
        return usual | {"rooms": [self.shared]} | changed

    def direct_with(self, author):
        return self._direct

    def call(self, user, method, path, body=None, **query):
        bearer = {"Authorization": f"Bearer {self._tokens[user]}"}
        answer = self._http.request(method, path, json=body, params=query, headers=bearer)
        return answer.raise_for_status().json()

    def make_room(self, *invited, **options):
        room = self.call(self.owner, "POST", "/createRoom", {"invite": invited} | options)[
            "room_id"
        ]
        if self.member in invited:
            self.call(self.member, "POST", f"/join/{room}", {})
        return room

    def send(self, author, room, kind, content):
        path = f"/rooms/{room}/send/{kind}/{secrets.token_hex(8)}"
        return self.call(author, "PUT", path, content)["event_id"]

    def say(self, text, *, author=None, room=None, reply_to=None):
        content = {"msgtype": "m.text", "body": text}
        if reply_to:
            content["body"] = f"> <{self.bot}> what it answers\n\n{text}"
            content["m.relates_to"] = {"m.in_reply_to": {"event_id": reply_to}}
        return self.send(author or self.owner, room or self._direct, "m.room.message", content)

    def react(self, post, emoji, *, author=None):
        relation = {"rel_type": "m.annotation", "event_id": post.id, "key": f"{emoji}\ufe0f"}
        self.send(author or self.owner, post.room, "m.reaction", {"m.relates_to": relation})

    def press(self, post, command):
        """Matrix has no buttons."""
        self.react(post, {"approve": "✅", "reject": "❌"}[command])

    @property
    def posts(self):
        events = [
            event
            for room in self.call(self.bot, "GET", "/joined_rooms")["joined_rooms"]
            for event in self.call(self.bot, "GET", f"/rooms/{room}/messages", limit=1000, dir="f")[
                "chunk"
            ]
            if (event["sender"], event["type"]) == (self.bot, "m.room.message")
        ]
        return [_post(event) for event in sorted(events, key=lambda e: e["origin_server_ts"])]

    def _register(self):
        person = {"username": f"u{secrets.token_hex(6)}", "password": "hunter2"}
        made = self._http.post("/register", json=person | {"auth": {"type": "m.login.dummy"}})
        self._tokens[made.json()["user_id"]] = made.raise_for_status().json()["access_token"]
        return made.json()["user_id"]


def _post(event):
    content = event["content"]
    assert content["m.mentions"] == {}
    page = LexborHTMLParser(content["formatted_body"])
    text = page.text(separator="\n")
    page.strip_tags(["code"])
    reply = content.get("m.relates_to", {}).get("m.in_reply_to", {}).get("event_id")
    place, at = (event["event_id"], event["room_id"]), event["origin_server_ts"] / 1000
    return Post(*place, text, page.body.html, reply, "👍" in text, at)
