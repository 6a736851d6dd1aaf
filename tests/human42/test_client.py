import json
from http.server import HTTPServer

import pytest

from contract.errors import Unavailable
from human42 import Client
from tests.support.threaded_servers import QuietHandler, Served


def answering(status, body, heard):
    class Handler(QuietHandler):
        def do_GET(self):
            heard.append(self.headers["Authorization"])
            self.reply(status, json.dumps(body).encode())

    return Served(HTTPServer(("127.0.0.1", 0), Handler))


def test_a_token_that_was_read_from_a_file_may_end_in_a_line_break():
    served = answering(200, {"thoughts": []}, heard := [])
    with served, Client(f"http://127.0.0.1:{served.port}", "abc\r\n") as client:
        assert client.recall("trams") == []
    assert heard == ["Bearer abc"]


@pytest.mark.parametrize("body", [{"message": "No upstream"}, {"error": "Bad gateway"}])
def test_a_proxys_own_error_is_not_taken_for_the_worlds_answer(body):
    with (
        answering(502, body, []) as served,
        Client(f"http://127.0.0.1:{served.port}") as client,
        pytest.raises(Unavailable, match="No world answers"),
    ):
        client.recall("trams")
