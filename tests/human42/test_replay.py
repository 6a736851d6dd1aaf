"""Logs whose chain is sound and whose contents are not: only the rules can tell."""

import json

import pytest

from api.recording.routes import SHIPPED
from contract import events as e
from contract.errors import Human42Error
from domains.research.bundle.reading import Bundle
from human42.research.replay import Diverged, replay_histories, replay_log
from tests.support.bundles import rewritten, writing_bundle
from tests.support.simulation import Society


@pytest.fixture(scope="module")
def events():
    lived = []
    society = Society(7, lived.append)
    for _ in range(4):
        for _ in range(5):
            society.send()
        society.tick()
    return lived


def bundle_of(events, folder):
    with writing_bundle(path := folder / "life.zip") as append:
        for event in events:
            append(event)
    return path


def test_an_honest_log_replays(events, tmp_path):
    replayed = replay_log(Bundle(bundle_of(events, tmp_path)))
    assert (replayed.ticks, replayed.verdicts, replayed.votes) == (4, 12, 108)


def other_stance(event):
    first, *rest = event.votes
    return {"votes": (first.model_copy(update={"stance": first.stance % 10 + 1}), *rest)}


@pytest.mark.parametrize(
    ("kind", "forge", "named"),
    [
        (e.TickOpened, lambda event: {"rules_version": 99}, "rules version 99"),
        (e.TickTriaged, lambda event: {"digest": "0" * 64}, "its digest"),
        (e.CommitteeSeated, lambda event: {"seats": event.seats[::-1]}, "its seats"),
        (e.VoteCast, lambda event: {"agent": "nobody"}, "nobody has no vote"),
        (e.VoteRevealed, other_stance, "not those that were cast"),
        (e.VerdictReached, lambda event: {"mean_milli": event.mean_milli + 1}, "mean_milli"),
        (e.StandingMoved, lambda event: {"moves": dict.fromkeys(event.moves, 0)}, "its moves"),
    ],
)
def test_the_first_forged_event_is_named(events, tmp_path, kind, forge, named):
    place = [n for n, event in enumerate(events) if isinstance(event, kind)][2]
    forged = list(events)
    forged[place] = events[place].model_copy(update=forge(events[place]))
    with pytest.raises(Diverged, match=f"Event {place + 1} .*{named}"):
        replay_log(Bundle(bundle_of(forged, tmp_path)))


def test_a_verdict_that_was_left_out_is_missed(events, tmp_path):
    place = next(n for n, event in enumerate(events) if isinstance(event, e.VerdictReached))
    with pytest.raises(Diverged, match=f"Event {place + 1} .*the rules give"):
        replay_log(Bundle(bundle_of(events[:place] + events[place + 1 :], tmp_path)))


def cut_short(parts):
    parts["log.jsonl"] = b"".join(parts["log.jsonl"].splitlines(keepends=True)[:-1])


def head_start(parts):
    parts["start.json"] = parts["start.json"].replace(b'"promotions": 0', b'"promotions": 1')


def newer(parts):
    parts["manifest.json"] = json.dumps(json.loads(parts["manifest.json"]) | {"version": 99})


@pytest.mark.parametrize(
    ("edit", "named"),
    [
        (cut_short, "should end at"),
        (newer, "newer Human42"),
        (head_start, "start.json .* not the state"),
        (lambda parts: parts.pop("start.json"), "start.json"),
        (lambda parts: parts.update({"log.jsonl": b"[" * 100_000}), "log.jsonl"),
    ],
)
def test_a_damaged_bundle_says_what_is_wrong(events, tmp_path, edit, named):
    with pytest.raises(Human42Error, match=named):
        replay_log(Bundle(rewritten(bundle_of(events, tmp_path), edit)))


@pytest.mark.parametrize("path", sorted({SHIPPED, *SHIPPED.parent.glob("*/bundle.zip")}), ids=str)
async def test_every_saved_bundle_still_replays(path):
    assert replay_log(Bundle(path)).verdicts >= 3
    assert await replay_histories(Bundle(path)) >= 3
