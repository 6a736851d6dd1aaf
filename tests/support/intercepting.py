"""The front of a forge in a test, whether a stand-in or a real server is behind it."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

# The act is done, and its answer never comes.
LOST = object()


class Interceptor:
    """A server that notes each request, and can fail the next one that matches."""

    def __init__(self):
        self.requests, self._faults = [], []
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def stop(self):
        self._server.shutdown()
        self._server.server_close()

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
    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            address = urlsplit(self.path)
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = server.answer(self.command, address.path, address.query, self.headers, body)
            if reply is LOST:
                return
            status, content, *headers = reply
            content = content if isinstance(content, bytes) else json.dumps(content).encode()
            self.send_response(status)
            for name, value in dict(*headers, **{"Content-Length": len(content)}).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = respond

        def log_message(self, *args):
            pass

    return Handler
