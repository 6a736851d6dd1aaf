"""A real Gitea on loopback, as an OpenID provider and as a forge."""

import os
import secrets
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path

import httpx2

from human42.stack.ports import free_port
from human42.stack.programs import Program
from substrate.git.commands import git, git_line
from tests.support.compose import fetched
from tests.support.intercepting import Interceptor
from tests.support.outside import saved
from tests.support.world import eventually

PASSWORD = "hunter2"
_SETTINGS = """
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
[api]
MAX_RESPONSE_ITEMS = 3
[security]
INSTALL_LOCK = true
MIN_PASSWORD_LENGTH = 6
; A cheap hash, since each of a test's own calls comes with a password.
PASSWORD_HASH_ALGO = pbkdf2$1$50
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Error
"""


@dataclass
class Gitea:
    url: str

    def post(self, path, **fields):
        """As the first user."""
        made = httpx2.post(
            f"{self.url}/api/v1/{path}",
            json=fields,
            auth=("first", PASSWORD),
            trust_env=False,
            timeout=60,
        )
        return made.raise_for_status().json()

    def settings(self, home, site):
        """Registers a site, whose owner is the first user."""
        client = {
            "name": "Human42",
            "confidential_client": True,
            "redirect_uris": [f"{site}/{door}/callback" for door in ("owner", "account")],
        }
        made = self.post("user/applications/oauth2", **client)
        return {
            "issuer": self.url,
            "client_id": made["client_id"],
            "client_secret_file": saved(home, "client.key", made["client_secret"]),
            "owner_subject": "1",
            "second_factor": False,
        }


class Hosted(Interceptor):
    """A new, empty repository of the first user's, and a relay by which `mind` reaches it."""

    def __init__(self, server, clone):
        super().__init__()
        self.server, self.clone, name = server, clone, f"r{secrets.token_hex(4)}"
        self.repository, self.pushed = f"first/{name}", {}
        self._http = httpx2.Client(base_url=server.url, trust_env=False, timeout=120)
        server.post("user/repos", name=name, private=True, default_branch="trunk")
        self.call("PUT", "/collaborators/mind", permission="write")
        self.token = self.new_token("write:repository", "write:issue", "read:user")
        clone.mkdir(parents=True)
        git(clone, "init", "--quiet", "--bare")
        self._origin = f"{server.url.replace('//', f'//first:{PASSWORD}@')}/{self.repository}.git"

    def stop(self):
        super().stop()
        self._http.close()

    def serve(self, method, path, query, headers, body):
        given = {name: value for name, value in headers.items() if name != "Host"}
        reply = self._http.request(method, f"{path}?{query}", headers=given, content=body)
        return reply.status_code, reply.content, {"Content-Type": reply.headers.get("content-type")}

    def new_token(self, *scopes):
        wanted = {"name": secrets.token_hex(4), "scopes": scopes}
        made = self._http.post("/api/v1/users/mind/tokens", json=wanted, auth=("mind", PASSWORD))
        return made.raise_for_status().json()["sha1"]

    def call(self, method, path, **fields):
        """As the first user, and not through the relay."""
        reply = self._http.request(
            method,
            f"/api/v1/repos/{self.repository}{path}",
            json=fields or None,
            auth=("first", PASSWORD),
        )
        return reply.raise_for_status().json() if reply.content else None

    def every(self, kind):
        """The `pulls` or the `issues`, oldest first."""
        found = []
        for page in count(1):
            if not (listed := self.call("GET", f"/{kind}?state=all&type={kind}&page={page}")):
                return sorted(found, key=lambda each: each["number"])
            found += listed

    def rendered(self, markdown):
        """As Gitea shows it in a comment."""
        asked = {"Text": markdown, "Mode": "comment", "Context": f"/{self.repository}"}
        path = f"/api/v1/repos/{self.repository}/markdown"
        return self._http.post(path, json=asked, auth=("first", PASSWORD)).raise_for_status().text

    def branches(self):
        """Their tips, which are then in `clone`."""
        self._git("fetch", "--quiet", "--prune", self._origin, "+refs/heads/*:refs/heads/*")
        shape = "--format=%(refname:lstrip=2) %(objectname)"
        listed = git_line(self.clone, "for-each-ref", shape, "refs/heads")
        return dict(line.split() for line in listed.splitlines())

    def push(self, commit, branch):
        self.pushed[branch] = commit
        self._git("push", "--quiet", self._origin, f"+{commit}:refs/heads/{branch}")
        # Gitea takes note of a first push a moment later, and has no pull requests until then.
        eventually(lambda: not self.call("GET", "")["empty"])

    def _git(self, *arguments):
        git(self.clone, "-c", "http.proxy=", *arguments)


def sign_in_as(page, user):
    """From Gitea's own form, for the first time."""
    page.locator("#user_name").fill(user)
    page.locator("#password").fill(PASSWORD)
    page.keyboard.press("Enter")
    page.locator("#authorize-app").click()


@contextmanager
def gitea(*others):
    programs, port = fetched(Program("Gitea", "gitea", "1.25.5")), free_port()
    with tempfile.TemporaryDirectory() as home:
        (config := Path(home, "app.ini")).write_text(_SETTINGS.format(port=port))
        # It refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        for path in (home, config) if user else ():
            shutil.chown(path, user)
        command = [programs / "gitea", "--work-path", home, "--config", config]
        environment = {"HOME": home, "USER": user or os.environ["USER"], "PATH": os.defpath}
        running = {"user": user, "cwd": home, "env": environment}
        subprocess.run([*command, "migrate"], check=True, **running)
        for name in ("first", *others):
            person = f"--username={name}", f"--email={name}@mind.test", f"--password={PASSWORD}"
            creating = "admin", "user", "create", "--must-change-password=false"
            subprocess.run([*command, *creating, *person], check=True, **running)
        with subprocess.Popen([*command, "web"], **running) as server:
            try:
                url = f"http://127.0.0.1:{port}"
                eventually(lambda: httpx2.get(url, trust_env=False).raise_for_status())
                yield Gitea(url)
            finally:
                server.kill()
