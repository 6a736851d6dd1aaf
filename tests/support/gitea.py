"""A real Gitea on loopback, as an OpenID provider and as a forge."""

import os
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx2

from human42.stack.ports import free_port
from human42.stack.programs import Program
from tests.support.compose import fetched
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
