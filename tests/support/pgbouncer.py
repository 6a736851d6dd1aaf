"""A real PgBouncer on loopback, set up as docs/scaling.md says. Its clients must use TLS."""

import os
import re
import secrets
import shutil
import signal
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from sqlalchemy import URL, make_url

from human42.stack.ports import free_port
from human42.stack.programs import POSTGRES
from tests.support.compose import fetched
from tests.support.servers import program, serving

_SETTINGS = """
[databases]
world = {server} {entry}
world_direct = {server} {entry} pool_mode=session

[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = scram-sha-256
auth_file = {home}/users
auth_query = SELECT rolname, rolpassword FROM pg_authid WHERE rolname = $1
client_tls_sslmode = require
client_tls_cert_file = {home}/cert.pem
client_tls_key_file = {home}/key.pem
"""


@cache
def version():
    told = subprocess.check_output([program("pgbouncer"), "--version"], text=True)
    return tuple(map(int, re.match(r"PgBouncer (\d+)\.(\d+)", told).groups()))


def carrying_statements(most):
    """Before 1.21 there is no such setting, and none is carried."""
    return {"max_prepared_statements": most} if version() >= (1, 21) else {}


@contextmanager
def certified_folder():
    """With a certificate for 127.0.0.1. PgBouncer and PostgreSQL both refuse to run as root."""
    with tempfile.TemporaryDirectory() as folder:
        key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"
        names = "-subj", "/CN=database.test", "-addext", "subjectAltName=IP:127.0.0.1"
        command = ["openssl", "req", "-x509", *key, *names, "-out", "cert.pem"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        if os.geteuid() == 0:
            for each in (folder, f"{folder}/key.pem"):
                shutil.chown(each, "nobody")
        yield Path(folder)


@dataclass
class PgBouncer:
    admin: URL
    process: subprocess.Popen
    config: Path

    def reload(self, **settings):
        self.config.write_text(self.config.read_text() + _lines(settings))
        self.process.send_signal(signal.SIGHUP)

    def url(self, login=None, *, host="127.0.0.1", **options):
        """The address of that login through the pooler, or else of the superuser's."""
        user = make_url(login or self.admin)
        address = self.admin.set(username=user.username, password=user.password, host=host)
        return address.update_query_dict(options).render_as_string(hide_password=False)

    @property
    def session_pool(self):
        return f"127.0.0.1:{self.admin.port}/world_direct"


def _lines(settings):
    return "".join(f"{name} = {value}\n" for name, value in settings.items() if value != "")


def _let_look_up(admin_url):
    """Returns the login with which the pooler reads the others' passwords."""
    name = f"pgbouncer_{secrets.token_hex(4)}"
    login = make_url(admin_url).set(username=name, password=secrets.token_hex(8))
    granting = (
        f"CREATE ROLE {name} LOGIN PASSWORD '{login.password}';"
        f"GRANT CONNECT ON DATABASE {login.database} TO {name};"
        f"GRANT SELECT (rolname, rolpassword) ON pg_authid TO {name}"
    )
    subprocess.run([fetched(POSTGRES) / "psql", "-qc", granting, admin_url], check=True)
    return login


@contextmanager
def pgbouncer(admin_url, entry="", listed=(), **settings):
    """`listed` are the logins that it knows without looking them up."""
    behind, own, port = make_url(admin_url), _let_look_up(admin_url), free_port()
    settings = {"auth_user": own.username} | settings
    if os.geteuid() == 0:
        settings["user"] = "nobody"
    with certified_folder() as home:
        users = (behind, own, *map(make_url, listed))
        (home / "users").write_text("".join(f'"{u.username}" "{u.password}"\n' for u in users))
        server = f"host=127.0.0.1 port={behind.port} dbname={behind.database}"
        (config := home / "pgbouncer.ini").write_text(
            _SETTINGS.format(server=server, entry=entry, port=port, home=home) + _lines(settings)
        )
        verified = {"sslmode": "verify-full", "sslrootcert": str(home / "cert.pem")}
        with serving([program("pgbouncer"), config], port, home / "log") as process:
            try:
                yield PgBouncer(
                    behind.set(port=port, database="world", query=verified), process, config
                )
            finally:
                # Since 1.23, TERM waits for every client to leave.
                process.kill()
                process.wait()
                # pytest shows this if the test fails.
                print((home / "log").read_text())
