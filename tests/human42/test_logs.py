"""`human42 logs`, on files as the processes write them."""

import json
import logging
import subprocess
from contextlib import closing
from datetime import UTC, datetime

import pytest

from human42.logs.reading import LogReader
from human42.stack.rotation import previous_log, rotate
from tests.support.world import World
from workers.logs import JsonLines

TRACE = "4bf92f3577b34da6a3ce929d0e0e4736"  # pragma: allowlist secret


def ours(second, message, level=logging.WARNING, **facts):
    record = logging.makeLogRecord(
        {
            "name": "workers",
            "msg": message,
            "levelname": logging.getLevelName(level),
            "created": datetime(2020, 1, 31, 9, 0, second, tzinfo=UTC).timestamp(),
            "facts": facts,
        }
    )
    return JsonLines().format(record) + "\n"


FILES = {
    "broker.previous.log": ours(1, "first run"),
    "broker.1.log": ours(3, "activity failed", workflow="idea-7k", trace=TRACE),
    "broker.log": ours(7, "stopped", logging.ERROR, error="KeyError", frames=["a.py:1 serve"]),
    "api-2.log": "a library's own words\n" + ours(4, "ready", logging.INFO),
    "postgres.log": "2020-01-31 09:00:02.000 UTC [7] LOG:  listening\n"
    "2020-01-31 09:00:06.000 UTC [9] FATAL:  out of room\n"
    "2020-01-31 09:00:06.000 UTC [9] STATEMENT:  SELECT\n\tFROM events\n",
    # In the machine's own zone, which below is an hour ahead.
    "temporal.log": "2020/01/31 10:00:00 WARNING: no policy\n"
    'time=2020-01-31T10:00:05.000 level=ERROR msg="no poller"\n',
    "api.log": "",
}


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    world.environment["TZ"] = "CET-1"
    world.folders.logs.mkdir()
    for name, content in FILES.items():
        (world.folders.logs / name).write_text(content)
    return world


def test_every_process_is_merged_in_the_order_of_time(world):
    # A forked command would keep the zone of the process that it came from.
    world.forks_commands = False
    assert world.run("logs").stdout.splitlines() == [
        "2020-01-31T09:00:00.000Z temporal warning no policy",
        "2020-01-31T09:00:01.000Z broker   warning first run",
        "2020-01-31T09:00:02.000Z postgres info    listening",
        "2020-01-31T09:00:03.000Z broker   warning activity failed workflow=idea-7k trace=" + TRACE,
        "2020-01-31T09:00:04.000Z api-2    info    a library's own words",
        "2020-01-31T09:00:04.000Z api-2    info    ready",
        '2020-01-31T09:00:05.000Z temporal error   msg="no poller"',
        "2020-01-31T09:00:06.000Z postgres error   out of room",
        "2020-01-31T09:00:06.000Z postgres error   STATEMENT:  SELECT",
        "2020-01-31T09:00:06.000Z postgres error   \tFROM events".expandtabs(),
        "2020-01-31T09:00:07.000Z broker   error   stopped error=KeyError",
        "    a.py:1 serve",
    ]


@pytest.mark.parametrize(
    ("typed", "messages"),
    [
        ("-p api", ["a library's own words", "ready"]),
        ("-p broker -p api --level error", ["stopped"]),
        ("--since 2020-01-31T09:00:02 --until 2020-01-31T10:00:03+01:00", ["listening"]),
        ("--since 10m", []),
        (f"--trace {TRACE.upper()}", ["activity failed"]),
        ("--thought 7K", ["activity failed"]),
        ("KEYERROR stop", ["stopped"]),
        ("-p broker -n 2", ["activity failed", "stopped"]),
    ],
)
def test_each_filter_keeps_only_its_lines(world, typed, messages):
    assert [line["message"] for line in world.command("logs", *typed.split())["lines"]] == messages


def test_control_characters_and_markup_stay_text(world):
    forged = "\x1b[2J[bold]\n2020-01-31T09:00:09.000Z broker"
    written = ours(8, forged, error="\x9b\u202e").encode() + b"\x1b]0;title\x07\r\xff\n"
    (world.folders.logs / "gate.log").write_bytes(written + b'{"at": 1, "level": [], "message": 2}')
    first, second, third = world.run("logs", "-p", "gate").stdout.split("\n")[:-1]
    assert first.endswith(
        ' <U+001B>[2J[bold]<U+000A>2020-01-31T09:00:09.000Z broker error="<U+009B><U+202E>"'
    )
    assert second.endswith(" <U+001B>]0;title<U+0007><U+000D>\ufffd")
    assert third.endswith(' {"at": 1, "level": [], "message": 2}')


def test_a_crash_before_logging_began_is_an_error(world):
    crash = 'Traceback (most recent call last):\n  File "x.py"\nImportError: x\nlater words\n'
    (world.folders.logs / "gate.log").write_text(crash)
    levels = [line["level"] for line in world.command("logs", "-p", "gate")["lines"]]
    assert levels == ["error", "error", "error", "info"]


def test_it_says_where_else_to_look(world):
    assert "Did you mean 'broker'?" in world.run("logs", "-p", "brokre").stderr
    (world.home / "deployment.json").write_text("{}")
    done = world.run("logs")
    assert (done.returncode, "docker compose logs" in done.stderr) == (1, True)


def test_following_loses_and_repeats_nothing_across_rotations_and_a_restart(tmp_path):
    log, numbers = tmp_path / "engine.log", iter(range(60))

    def write(count):
        written = [next(numbers) for _ in range(count)]
        with log.open("a") as file:
            file.writelines(ours(number, str(number)) for number in written)
        return written

    with closing(LogReader(tmp_path, lambda name: True, follows=True)) as reader:

        def read():
            return [int(line.message) for line in reader.read()]

        assert read() == []
        assert write(2) == read()
        # The emptied file may well be longer again than it was at the last read.
        for rotations in (1, 2, 3, 1):
            expected = []
            for _ in range(rotations):
                expected += write(1)
                rotate(log, 0)
            assert expected + write(4) == read()

        expected = write(1)
        log.replace(previous_log(log))
        assert read() == expected
        assert write(2) == read()

        with log.open("a", buffering=1) as file:
            print((line := ours(59, "59"))[:20], end="", file=file, flush=True)
            assert read() == []
            file.write(line[20:])
        assert (read(), read()) == ([59], [])


def test_follow_prints_each_new_line_as_it_comes(world):
    command = [world.program, "logs", "--follow", "--json", "--lines", "0", "--level", "error"]
    with subprocess.Popen(command, env=world.environment, stdout=subprocess.PIPE) as following:
        try:
            assert json.loads(following.stdout.readline())["result"]["lines"] == []
            (world.folders.logs / "runner.log").write_text(ours(9, "new", logging.ERROR))
            (line,) = json.loads(following.stdout.readline())["result"]["lines"]
        finally:
            following.terminate()
    assert (line["process"], line["message"]) == ("runner", "new")
