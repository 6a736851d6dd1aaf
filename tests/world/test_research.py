"""One short life, exported, and then replayed and forked with the world stopped."""

import csv
import json
import zipfile
from collections import Counter
from types import SimpleNamespace

import pytest

from contract.research import Change, ForkOrder
from domains.research.bundle.reading import Bundle, Damaged
from domains.research.fork import Fork
from human42.research.replay import replay_histories, replay_log
from substrate.runners.interpreter import Interpreter
from tests.support.bundles import rewritten
from tests.support.load import small_roster
from tests.support.provider import Gate, Provider, number_from, vote
from tests.support.record import RELEASES
from tests.support.world import NO_LIMITS, World, scripted_config

pytestmark = pytest.mark.slow

PUBLIC = ["Plant a park", "Pave the river", "Is it raining?", "Open a night library"]
PRIVATE = "Should we sack the quartermaster?"
REFUSED = "Forge the receipts"
SEALED = "Seal this one"


def by_persona(call):
    if "You loathe everything" in call.prompt:
        return vote(-10)
    return vote(-6 if "Pave" in call.thought else 2 + number_from(call.agent) % 2)


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    provider = Provider()
    provider.script("vote", by_persona)
    provider.script("moderation", {"class": "crime"}, REFUSED)
    provider.script("vote", gate := Gate(2, lambda call: vote(9, "A sealed reason.")), SEALED)
    config = scripted_config(provider, price="0.5")
    small_roster(home := tmp_path_factory.mktemp("life"))
    world = World(
        home,
        config,
        budget__monthly_usd=50,
        committee__seats=5,
        **NO_LIMITS,
    )
    with world:
        thoughts = [world.ended(world.send(text)) for text in (*PUBLIC, REFUSED)]
        decided = world.command("ask", PRIVATE)
        world.send(SEALED)
        assert gate.holding.wait(120)
        whole = world.command("export", "whole.zip")
        second = thoughts[1]["committees"][0]["tick"]
        part = world.command("export", "part.zip", "--from", str(second), "--to", str(second + 1))
        before_it = world.events(type="tick.completed")[second - 2]["seq"]
        beyond = world.run("export", "beyond.zip", "--to", "999")
        gate.open()
    world.command("redact", thoughts[0]["id"])
    world.command("export", "redacted.zip")
    yield SimpleNamespace(**locals())
    provider.stop()


def failure(done):
    assert done.returncode != 0
    assert "Traceback" not in done.stderr
    return " ".join(done.stderr.split())


def test_a_bundle_replays_exactly_with_the_world_stopped(life):
    calls = len(life.provider.calls)
    replayed = life.world.command("replay", "whole.zip")
    assert (replayed["verdicts"], replayed["votes"]) == (4, 20)
    assert replayed["histories"] >= replayed["ticks"] >= 4
    assert replayed["head"] == life.whole["endHash"]
    assert len(life.provider.calls) == calls


def test_a_stretch_replays_from_its_own_starting_state(life):
    assert life.part["startSeq"] >= life.before_it > 0
    replayed = life.world.command("replay", "part.zip", "--no-histories")
    assert replayed["ticks"] == 2
    assert replayed["verdicts"] >= 1
    assert "completed" in failure(life.beyond)
    assert not (life.world.home / "beyond.zip").exists()


def test_private_refused_and_sealed_words_stay_out_and_the_gap_is_named(life):
    with zipfile.ZipFile(life.world.home / "whole.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert all(text in content for text in PUBLIC)
    for hidden in (PRIVATE, REFUSED, "A sealed reason", str(life.world.home)):
        assert hidden not in content
    assert any("Left out" in gap for gap in life.whole["gaps"])


def test_a_stopped_world_exports_without_what_was_redacted_and_that_replays(life):
    with zipfile.ZipFile(path := life.world.home / "redacted.zip") as archive:
        content = b"".join(map(archive.read, archive.namelist())).decode()
    assert [text in content for text in PUBLIC] == [False, True, True, True]
    assert replay_log(Bundle(path)).verdicts >= 4


def test_a_changed_byte_is_caught_by_the_chain(life):
    def edit(parts):
        parts["log.jsonl"] = parts["log.jsonl"].replace(b'"stance":-6', b'"stance":6', 1)

    path = rewritten(life.world.home / "whole.zip", edit)
    assert "does not match its hash" in failure(life.world.run("replay", path))


def test_a_changed_starting_state_is_caught(life):
    def edit(parts):
        parts["start.json"] = parts["start.json"].replace(b'"body": "', b'"body": "Never. ', 1)

    with pytest.raises(Damaged, match="not the state that was exported"):
        Bundle(rewritten(life.world.home / "part.zip", edit)).start()


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (lambda runs: runs.partition(b"\n")[2], "should hold"),
        (lambda runs: runs.replace(b'"eventId":"1"', b'"eventId":"one"'), "cannot be read"),
    ],
)
async def test_a_missing_or_garbled_history_is_caught(life, edit, named):
    def edit_histories(parts):
        parts["histories.jsonl"] = edit(parts["histories.jsonl"])

    with pytest.raises(Damaged, match=named):
        await replay_histories(Bundle(rewritten(life.world.home / "part.zip", edit_histories)))


def test_a_history_that_the_workflows_would_not_write_is_named(life):
    def edit(parts):
        parts["histories.jsonl"] = parts["histories.jsonl"].replace(b'"close_tick"', b'"other"')

    path = rewritten(life.world.home / "part.zip", edit)
    assert "The history of 'tick-" in failure(life.world.run("replay", path))


def test_a_fork_that_changes_nothing_asks_no_model(life):
    calls = len(life.provider.calls)
    forked = life.world.command("fork", "whole.zip", "--at", "1", "--max-cost", "1")
    assert (forked["changed"], forked["newAnswers"], forked["costMicros"]) == (0, 0, 0)
    assert [each["forked"] for each in forked["verdicts"]] == [
        thought["committees"][0]["verdict"] for thought in life.thoughts[:4]
    ]
    assert len(life.provider.calls) == calls


async def test_a_redacted_thought_keeps_its_turn_in_a_fork(life):
    path = life.world.home / "redacted.zip"
    order = ForkOrder(bundle=str(path), at=1, ticks=1, change=Change(), resample=False)
    async with Interpreter() as sandbox:
        (park,) = await Fork(order, Bundle(path), None, sandbox).run()
    assert (park.thought, park.text) == (life.thoughts[0]["id"], None)
    assert park.forked == park.recorded


def test_a_fork_pays_only_for_what_its_change_touches_and_the_control_for_all(life):
    park = life.thoughts[0]
    name = park["votes"][0]["agent"]
    (source,) = life.world.folders.roster.glob(f"agents/*/{name}.md")
    (life.world.home / source.name).write_text(source.read_text() + "You loathe everything.\n")
    if (hook := source.with_suffix(".py")).exists():
        (life.world.home / hook.name).write_text(hook.read_text())
    forked = life.world.command(
        *("fork", "whole.zip", "--at", "1", "--edit", source.name, "--control", "--max-cost", "1")
    )
    first = forked["verdicts"][0]
    assert (first["thought"], first["changed"]) == (park["id"], True)
    assert (first["recorded"]["outcome"], first["forked"]["outcome"]) == ("graduated", "abandoned")
    control = forked["control"]
    assert (control["changed"], control["answersFromRecord"]) == (0, 0)
    assert 0 < forked["newAnswers"] < forked["answersFromRecord"]
    assert 0 < forked["costMicros"] < control["costMicros"]


def test_a_fork_is_no_way_around_the_cap(life):
    fork = ("fork", "whole.zip", "--at", "1", "--seed", "7")
    calls = len(life.provider.calls)
    assert "--max-cost" in failure(life.world.run(*fork))
    assert "above the monthly cap" in failure(life.world.run(*fork, "--max-cost", "51"))
    assert "Raise --max-cost" in failure(life.world.run(*fork, "--max-cost", "0.0001"))
    assert len(life.provider.calls) == calls


def test_a_fork_can_remove_an_agent_and_seat_fewer(life):
    gone = life.thoughts[1]["votes"][0]["agent"]
    calls = len(life.provider.calls)
    forked = life.world.command(
        *("fork", "part.zip", "--at", str(life.second), "--max-cost", "1"),
        *("--remove", gone, "--set", "committee.seats=3"),
    )
    assert forked["verdicts"][0]["forked"]["against"] == 3
    assert gone not in {call.agent for call in life.provider.calls[calls:]}


def test_a_fork_varies_a_prompt_and_the_temperature_repeats_and_keeps_its_calls(life):
    (life.world.home / "mine.j2").write_text(
        '{% extends "seat.j2" %}{% block task %}You loathe everything.{% endblock %}'
    )
    change = ("--at", "1", "--ticks", "1", "--prompt", "vote=mine.j2", "--temperature", "0.2")
    calls = len(life.provider.calls)
    forked = life.world.command(
        "fork", "whole.zip", *change, "--repeat", "2", "--keep", "kept.zip", "--max-cost", "1"
    )
    assert [each["changed"] for each in (forked, *forked["repeats"])] == [1, 1]
    assert {call.body["temperature"] for call in life.provider.calls[calls:]} == {0.2}
    again = life.world.command("fork", "kept.zip", *change, "--max-cost", "1")
    assert (again["verdicts"], again["newAnswers"]) == (forked["verdicts"], 0)
    assert replay_log(Bundle(life.world.home / "kept.zip")).verdicts == 4


def test_a_prompt_that_no_seat_reads_is_no_null_result(life):
    (life.world.home / "unread.j2").write_text("Anything")
    change = ("--at", "1", "--ticks", "1", "--prompt", "small/vote=unread.j2", "--max-cost", "1")
    done = life.world.run("fork", "whole.zip", *change, "--json")
    assert json.loads(done.stdout)["error"]["cause"] == "No seat read the prompt small/vote."


def test_the_owners_decision_can_be_forked_without_one_of_its_seats(life):
    gone, *others = (seat["agent"] for seat in life.decided["seats"])
    forked = life.world.command("fork", life.decided["id"], "--remove", gone, "--max-cost", "1")
    (again,) = forked["forks"]
    assert sorted(seat["agent"] for seat in again["seats"]) == sorted(others)
    assert again["options"] == life.decided["options"]


def test_the_votes_export_as_a_table_without_what_was_redacted(life):
    life.world.command("export", "votes.csv", "--to", str(life.whole["lastTick"]))
    with (life.world.home / "votes.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    assert Counter(row["text"] for row in rows) == dict.fromkeys(["", *PUBLIC[1:]], 5)
    paving = {(row["stance"], row["outcome"]) for row in rows if row["text"] == "Pave the river"}
    assert paving == {("-6", "abandoned")}


def test_a_dry_run_names_the_seats_that_then_sit_and_calls_no_model(life):
    calls = len(life.provider.calls)
    planned = life.world.command("ask", PRIVATE, "--dry-run")
    assert [s["agent"] for s in planned["seats"]] == [s["agent"] for s in life.decided["seats"]]
    assert planned["worstCostMicros"] > life.decided["costMicros"] > 0
    assert not any(PRIVATE in call.prompt for call in life.provider.calls[calls:])


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
async def test_an_earlier_releases_bundle_forks_unchanged_with_no_model(release):
    bundle = Bundle(release / "bundle.zip")
    order = ForkOrder(bundle=str(bundle.path), at=1, ticks=None, change=Change(), resample=0)
    async with Interpreter() as sandbox:
        compared = await Fork(order, bundle, None, sandbox).run()
    assert len(compared) > 2
    assert all(each.forked == each.recorded for each in compared)
