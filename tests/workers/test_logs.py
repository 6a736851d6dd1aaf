import json
import subprocess
import sys

_CHATTY_LIBRARY = """
import logging
from workers.logs import start_logging

start_logging()
library = logging.getLogger("library")
library.setLevel(logging.DEBUG)
library.debug("a request, with its words")
library.warning("a warning")
"""


def test_a_library_that_asks_for_every_detail_still_logs_none():
    ran = subprocess.run([sys.executable, "-c", _CHATTY_LIBRARY], capture_output=True, check=True)
    assert [json.loads(line)["message"] for line in ran.stderr.splitlines()] == ["a warning"]
