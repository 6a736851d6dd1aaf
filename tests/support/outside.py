"""Stand-ins on loopback for a chat service, a monitor and a mail server."""

import email
import email.policy
import json
from dataclasses import dataclass
from http.server import ThreadingHTTPServer
from socketserver import StreamRequestHandler, ThreadingTCPServer

from substrate.settings.folders import write_private
from tests.support.threaded_servers import QuietHandler, Served


def saved(home, name, secret):
    write_private(home / "secrets" / name, secret + "\n")
    return f"secrets/{name}"


@dataclass
class Asked:
    path: str
    headers: object
    body: bytes


class WebService(Served):
    """Keeps each request that it takes. A subclass may give answers of its own."""

    def __init__(self):
        self.taken, self.status = [], 200
        service = self

        class Handler(QuietHandler):
            def do_GET(self):
                asked = Asked(self.path, self.headers, self.read_body())
                status, headers, answer = service.answer(asked)
                content = (answer if isinstance(answer, str) else json.dumps(answer)).encode()
                self.reply(status, content, headers)

            do_POST = do_GET

        super().__init__(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        self.url = f"http://127.0.0.1:{self.port}"

    def answer(self, asked):
        if self.status == 200:
            self.taken.append(asked)
        # Slack's webhooks answer with this word, and Apprise looks for it.
        return self.status, {}, "ok"

    def at(self, path):
        return [each for each in self.taken if each.path.startswith(path)]

    def titles(self, path):
        return [json.loads(each.body)["title"] for each in self.at(path)]


class MailServer(Served):
    def __init__(self):
        self.mails = mails = []

        class Handler(StreamRequestHandler):
            def handle(self):
                self.wfile.write(b"220 mail.test\r\n")
                while (line := self.rfile.readline().upper()) and not line.startswith(b"QUIT"):
                    if line.startswith(b"DATA"):
                        self.wfile.write(b"354 go on\r\n")
                        data = b"".join(iter(self.rfile.readline, b".\r\n"))
                        mails.append(email.message_from_bytes(data, policy=email.policy.default))
                    self.wfile.write(b"250 ok\r\n")
                self.wfile.write(b"221 bye\r\n")

        super().__init__(ThreadingTCPServer(("127.0.0.1", 0), Handler))
