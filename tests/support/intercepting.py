"""The front of a forge in a test, whether a stand-in or a real server is behind it."""

import json
import re
from http.server import ThreadingHTTPServer
from urllib.parse import urlsplit

from tests.support.threaded_servers import QuietHandler, Served

# The act is done, and its answer never comes.
LOST = object()


class Interceptor(Served):
    """A server that notes each request, and can fail the next one that matches."""

    def __init__(self):
        self.requests, self._faults = [], []
        super().__init__(ThreadingHTTPServer(("127.0.0.1", 0), _handler(self)))
        self.url = f"http://127.0.0.1:{self.port}"

    def once(self, request, reply):
        """`reply` is LOST, or a status, a body and headers, for the next request that matches."""
        self._faults.append((request, reply))

    def answer(self, method, path, query, headers, body):
        self.requests.append(request := f"{method} {path}")
        fault = next((each for each in self._faults if re.search(each[0], request)), None)
        if fault:
            self._faults.remove(fault)
            if fault[1] is not LOST:
                return fault[1]
        reply = self.serve(method, path, query, headers, body)
        return LOST if fault else reply


def _handler(server):
    class Handler(QuietHandler):
        def respond(self):
            address = urlsplit(self.path)
            body = self.read_body()
            reply = server.answer(self.command, address.path, address.query, self.headers, body)
            if reply is LOST:
                return
            status, content, *headers = reply
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.reply(status, content, *headers)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

    return Handler
