"""What the command says when something is wrong. None of these needs a running world."""

import json
import os
import socket
from contextlib import redirect_stderr

import pytest

from contract.errors import InvalidRequest
from domains.roster.repository import LAUNCH_ROSTER
from human42.cli.output import Output
from tests.support.commands import HEAVY, imported_by
from tests.support.world import World


@pytest.fixture
def idle(tmp_path):
    return World(tmp_path)


def failure(world, *arguments):
    done = world.run(*arguments, "--json")
    printed = json.loads(done.stdout)
    assert (done.returncode != 0, printed["ok"]) == (True, False)
    assert list(printed) == ["ok", "command", "error", "nextActions"]
    assert "Traceback" not in done.stderr
    return printed


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["think", "  "], "invalid_request", "The thought is empty"),
        (["think", "x" * 2001], "too_large", "Shorten it to 2,000"),
        (["think"], "invalid_request", "Missing argument"),
        (["think", "a", "--kind", "order"], "invalid_request", "question"),
        # As a script gives them when its variable is unset.
        (["ask", "Should we?", "--context", ""], "invalid_request", "'--context': it is empty"),
        (["ask", "Should we?", "--follow", ""], "invalid_request", "'--follow': it is empty"),
        (["events", "--since", "yesterday"], "invalid_request", "write it as"),
        (["up", "--port", "70000"], "invalid_request", "65535"),
        (["logs"], "not_found", "There are no logs"),
        (["logs", "--level", "loud"], "invalid_request", "warning"),
        (["restore", "s3://b/p"], "invalid_request", "--access-key-id and --secret-key-file"),
        (["restore", "https://127.0.0.1/b"], "invalid_request", "s3://BUCKET/PREFIX"),
        (["restore", "copy", "--region", "here"], "invalid_request", "given with a folder"),
        (["status"], "unavailable", "No world is running"),
    ],
)
def test_bad_input_gets_its_cause(idle, arguments, code, said):
    printed = failure(idle, *arguments)
    assert (printed["command"], printed["error"]["code"]) == (arguments[0], code)
    assert said in printed["error"]["message"]


def test_a_report_with_no_safe_place_is_refused_before_anything_is_asked(idle):
    (idle.home / "notes.md").write_text("Mine")
    (idle.home / "folder.md").mkdir()
    for report, said in (("./notes.md", "would replace"), ("folder.md", "No report can")):
        printed = failure(idle, "ask", "Should we?", "--context", "notes.md", "--report", report)
        assert said in printed["error"]["message"]
    printed = failure(idle, "ask", "Should we?", "--context", ".", "--report", "notes.md")
    assert "would replace" in printed["error"]["message"]
    assert not (idle.home / "postgres").exists()


@pytest.mark.parametrize("typed", [b"n\n", b"\x04"], ids=["no", "Ctrl-D"])
def test_a_person_is_asked_to_confirm_even_if_the_output_is_piped(monkeypatch, typed):
    keyboard, device = os.openpty()
    with (
        open(keyboard, "wb", 0) as keys,
        open(device) as stdin,
        open(os.dup(device), "w") as screen,
    ):
        monkeypatch.setattr("sys.stdin", stdin)
        keys.write(typed + b"y\n")
        with redirect_stderr(screen):
            with pytest.raises(InvalidRequest, match="Nothing was changed"):
                Output("publish", False).confirm("Publish it?", yes=False)
            Output("publish", False).confirm("Publish it?", yes=False)


def test_a_person_gets_the_cause_the_remedy_and_the_command(idle):
    done = idle.run("think", "Anyone there?")
    assert (done.returncode, done.stdout) == (1, "")
    assert done.stderr.startswith(f"Error: No world is running in {idle.home}.\nStart it")
    assert done.stderr.endswith("human42 up\n")


def test_a_taken_port_is_named_before_anything_starts(idle):
    with socket.create_server(("127.0.0.1", idle.port)):
        printed = failure(idle, "up", "--port", str(idle.port))
    assert f"Port {idle.port} is taken" in printed["error"]["message"]
    assert " up --port " in printed["nextActions"][0]
    assert not (idle.home / "postgres").exists()


@pytest.mark.parametrize("command", ["up", "doctor"])
def test_a_bad_config_is_named_before_anything_starts(tmp_path, command):
    printed = failure(World(tmp_path, "[comittee]\nseats = 3\n"), command)
    assert "Did you mean 'committee'?" in printed["error"]["message"]
    assert [path.name for path in tmp_path.iterdir()] == ["config.toml"]


def test_a_database_that_is_not_there_is_named_without_its_password(idle):
    idle.configure(database_url=f"postgresql://owner:hunter2@127.0.0.1:{idle.port}/mind")
    printed = failure(idle, "up", "--port", "0")
    assert "Check database_url" in printed["error"]["message"]
    assert "hunter2" not in json.dumps(printed)


def test_a_home_that_is_a_file_is_named(idle):
    idle.configure(home=idle.home / "config.toml")
    assert "HUMAN42_HOME" in failure(idle, "up", "--port", "0")["error"]["message"]


def test_validate_names_the_file_and_line_and_counts_the_rest(idle):
    good = LAUNCH_ROSTER / "region" / "amygdala.md"
    (idle.home / "bad.md").write_text(good.read_text().replace("hue:", "size: 9\nhue:"))
    assert idle.command("agents", "validate", str(good))["agents"][0]["name"] == "amygdala"
    error = failure(idle, "agents", "validate", "bad.md", str(good), "absent.md")["error"]
    assert [(each["file"], each["line"]) for each in error["problems"]] == [
        ("bad.md", 6),
        ("absent.md", 1),
    ]
    assert error["valid"] == 1


def test_doctor_needs_no_running_world(idle):
    checks = {each["name"]: each["result"] for each in idle.command("doctor")["checks"]}
    assert (checks["git"], checks["config"], checks["world"]) == ("ok", "ok", "note")


def test_help_loads_none_of_the_heavy_libraries():
    printed, loaded = imported_by("--help")
    assert ("think" in printed, "typer" in loaded) == (True, True)
    assert loaded & {*HEAVY, "rich"} == set()
