from datetime import UTC, datetime, timedelta
from itertools import cycle, pairwise

import pytest

from contract.control import IncidentView
from contract.queues import Load, ObservationView, Suggestion
from mind.observing import DAY, RecentActions, is_due, reading_of, refusal_of

START = datetime(2031, 1, 1, tzinfo=UTC)
MINUTE = timedelta(minutes=1)
TROUBLE = {"broker": "clogged", "runner": "failing"}


def paused(queue, since, until, at, by="observer"):
    return IncidentView(
        id=1, kind="paused", subject=queue, since=since, until=until, open=until > at, imposed_by=by
    )


@pytest.mark.parametrize(
    ("queue", "load", "symptom"),
    [
        ("runner", Load(), None),
        ("runner", Load(backlog=1, queued=1), "no_worker"),
        ("runner", Load(backlog=9, oldest_seconds=9000), None),
        ("runner", Load(backlog=1, queued=1, running=100), None),
        ("runner", Load(backlog=1, queued=1, pollers=1, oldest_seconds=300), "clogged"),
        ("runner", Load(running=50, longest_running_seconds=900), None),
        ("broker", Load(running=50, longest_running_seconds=900), "clogged"),
        ("broker", Load(running=5, longest_running_seconds=900), None),
        ("engine", Load(failed_runs=4), None),
        ("engine", Load(failed_runs=5), "failing"),
    ],
)
def test_a_load_has_its_symptom(queue, load, symptom):
    assert reading_of(queue, load, ()).symptom == symptom


@pytest.mark.parametrize(
    ("action", "queue", "minutes", "refusal"),
    [
        ("pause", "runner", 15, None),
        ("pause", "runner", 16, "out_of_bounds"),
        ("pause", "runner", 0, "out_of_bounds"),
        ("pause", "engine", 5, "queue_is_well"),
        ("pause", "broker-intake", 5, None),
        ("prioritise", "broker", 30, None),
        ("prioritise", "broker", 31, "out_of_bounds"),
        ("prioritise", "broker-intake", 5, "queue_is_well"),
        ("prioritise", "runner", 5, "shares_no_model"),
        ("resume", "runner", 0, "not_its_pause"),
        ("alert", "runner", 0, None),
        ("alert", "engine", 0, "queue_is_well"),
    ],
)
def test_each_suggestion_has_its_bounds(action, queue, minutes, refusal):
    suggestion = Suggestion(action=action, queue=queue, minutes=minutes)
    assert refusal_of(suggestion, TROUBLE, RecentActions(START)) == refusal


def test_a_model_that_always_wants_a_pause_gets_an_hour_a_day_with_rests_between():
    pauses = []
    for minute, queue in zip(range(0, 3 * 1440, 5), cycle(TROUBLE)):
        at = START + minute * MINUTE
        lately = [paused(*each, at) for each in pauses if each[2] > at - DAY]
        wish = Suggestion(action="pause", queue=queue, minutes=15)
        if not refusal_of(wish, TROUBLE, RecentActions(at, incidents=lately)):
            pauses.append((queue, at, at + 15 * MINUTE))
    assert len(pauses) == 12
    assert all(later[1] - earlier[2] >= 30 * MINUTE for earlier, later in pairwise(pauses))
    assert all(fifth[1] - first[1] >= DAY for first, fifth in zip(pauses, pauses[4:], strict=False))


def test_a_priority_cannot_be_renewed_at_once():
    wish = Suggestion(action="prioritise", queue="broker", minutes=30)
    given = [ObservationView(id=1, at=START, symptoms=TROUBLE, suggestion=wish, applied=True)]
    refusals = [
        refusal_of(wish, TROUBLE, RecentActions(START + n * MINUTE, given)) for n in (10, 59, 60)
    ]
    assert refusals == ["too_soon", "too_soon", None]


def minutes_of_questions(symptoms_after):
    asked = []
    for minute in range(1440):
        at, symptoms = START + minute * MINUTE, symptoms_after(len(asked))
        if is_due(symptoms, RecentActions(at, asked)):
            asked.insert(0, ObservationView(id=minute, at=at, symptoms=symptoms))
    return [each.id for each in reversed(asked)]


def test_lasting_trouble_is_asked_about_ever_less_and_changing_trouble_48_times_a_day():
    assert minutes_of_questions(lambda _: {}) == []
    assert minutes_of_questions(lambda _: TROUBLE) == [0, 10, 30, 70, 150, 310, 630, 990, 1350]
    flapping = minutes_of_questions(lambda count: {"broker": ("clogged", "failing")[count % 2]})
    assert flapping == list(range(0, 240, 5))
