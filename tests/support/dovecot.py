"""A real Dovecot on loopback, with a certificate of its own. It takes any user name."""

import grp
import imaplib
import os
import pwd
import shutil
import subprocess
import tempfile
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from human42.stack.ports import free_port
from tests.support.outside import saved
from tests.support.world import eventually

PHRASE = 'a "pass" wörd'
# Loopback too, though not an address that Human42 trusts without TLS.
ELSEWHERE = "127.0.0.2"
_SETTINGS = """
base_dir = {home}/run
state_dir = {home}/state
log_path = {home}/log
protocols = imap
listen = 127.0.0.1, {elsewhere}
ssl = {ssl}
ssl_cert = <{home}/cert.pem
ssl_key = <{home}/key.pem
auth_failure_delay = 0
default_login_user = {user}
default_internal_user = {user}
default_internal_group = {group}
first_valid_uid = 1
mail_location = maildir:~/mail
mail_fsync = never
passdb {{
  driver = passwd-file
  args = username_format=anyone {home}/users
}}
userdb {{
  driver = static
  args = uid={uid} gid={gid} home={home}/homes/%u
}}
service anvil {{
  chroot =
  unix_listener anvil-auth-penalty {{
    mode = 0
  }}
}}
service imap-login {{
  chroot =
  inet_listener imap {{
    port = {port}
  }}
  inet_listener imaps {{
    port = {tls_port}
  }}
}}
"""


@dataclass
class Mailbox:
    port: int
    user: str

    def source(self, home, **keys):
        return {
            "name": "post",
            "kind": "imap",
            "url": f"imap://127.0.0.1:{self.port}",
            "user": self.user,
            "secret_file": saved(home, "mail.key", PHRASE),
        } | keys

    @contextmanager
    def session(self):
        with imaplib.IMAP4("127.0.0.1", self.port) as client:
            client.authenticate("PLAIN", lambda _: f"\0{self.user}\0{PHRASE}".encode())
            yield client

    def deliver(self, *mails, folder="INBOX"):
        with self.session() as client:
            client.create(folder)
            for each in mails:
                assert client.append(folder, None, None, bytes(each))[0] == "OK"


@dataclass
class Dovecot:
    port: int
    tls_port: int
    certificate: Path
    log: Path


@contextmanager
def dovecot(*, tls=True):
    program = shutil.which("dovecot", path=f"{os.environ['PATH']}:/usr/sbin")
    assert program, "install dovecot-imapd, as .ci/run does"
    # It refuses to read mail as root.
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())
    with tempfile.TemporaryDirectory() as folder:
        home, port, tls_port = Path(folder), free_port(), free_port()
        os.chown(home, user.pw_uid, user.pw_gid)
        home.chmod(0o755)
        _make_certificate(home)
        (home / "users").write_text(f"anyone:{{PLAIN}}{PHRASE}\n")
        (config := home / "dovecot.conf").write_text(
            _SETTINGS.format(
                home=home,
                elsewhere=ELSEWHERE,
                ssl="yes" if tls else "no",
                user=user.pw_name,
                group=grp.getgrgid(user.pw_gid).gr_name,
                uid=user.pw_uid,
                gid=user.pw_gid,
                port=port,
                tls_port=tls_port if tls else 0,
            )
        )
        with subprocess.Popen([program, "-F", "-c", config]) as server:
            try:
                eventually(lambda: server.poll() is not None or _greets(port))
                assert server.poll() is None
                yield Dovecot(port, tls_port, home / "cert.pem", home / "log")
            finally:
                server.terminate()


def _make_certificate(home):
    key = "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"
    names = "-subj", "/CN=mail.test", "-addext", f"subjectAltName=IP:{ELSEWHERE}"
    command = ["openssl", "req", "-x509", *key, *names, "-out", "cert.pem"]
    subprocess.run(command, cwd=home, check=True, capture_output=True)


def _greets(port):
    with suppress(OSError), imaplib.IMAP4("127.0.0.1", port):
        return True
