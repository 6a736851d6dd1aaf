"""Asks `up` for the report of `status`, which spares the command the database's libraries.

`up` reads the database afresh for each request. Without an answer, the command reads it itself.
"""

import json
import os
import socket
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Final, TypedDict

from human42.cli.output import Output, ending_plainly
from substrate.settings.folders import Folders

ANSWER_SECONDS: Final = 3
SOCKET_NAME: Final = "status.sock"


class Report(TypedDict):
    # Each is an `Entry` on the wire.
    lines: list[list[Any]]
    result: dict[str, Any]


def exit_if_answered(folders: Folders, *, as_json: bool) -> None:
    with ending_plainly(out := Output("status", as_json)):
        if report := ask_up(folders):
            show_report(out, report)
            sys.exit(0)


def ask_up(folders: Folders) -> Report | None:
    try:
        with socket.socket(socket.AF_UNIX) as connection, socket_address(folders) as address:
            connection.settimeout(ANSWER_SECONDS)
            connection.connect(address)
            with connection.makefile("rb") as answer:
                report: Report = json.load(answer)
    except (OSError, ValueError):
        return None
    return report


def show_report(out: Output, report: Report) -> None:
    if not out.as_json:
        from human42.cli.layout import Entry

        out.say(*map(Entry.from_wire, report["lines"]))
    out.done(report["result"], ["doctor", "events"])


@contextmanager
def socket_address(folders: Folders) -> Iterator[str]:
    """An address holds only about 100 bytes, so on Linux the folder is named by a descriptor."""
    descriptor = os.open(folders.run, os.O_RDONLY)
    try:
        folder = f"/proc/self/fd/{descriptor}" if sys.platform == "linux" else folders.run
        yield f"{folder}/{SOCKET_NAME}"
    finally:
        os.close(descriptor)
