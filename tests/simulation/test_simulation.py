from collections import Counter

import pytest

from domains.budget import ledger
from tests.simulation.run import STEPS
from tests.simulation.world import Failed, simulate

pytestmark = pytest.mark.slow

SEEDS = range(1, 17)
# Checks that are never put to the test hold by themselves. A run has each of these far more often.
AT_LEAST = {
    "steps": 100_000,
    "crashes before a commit": 20,
    "crashes after a commit": 20,
    "connections lost after a commit": 20,
    "attempts left running": 50,
    "retries with a reply on record": 10,
    "waits for a lock": 300,
    "calls packed": 100,
    "calls archived": 100,
    "faults while archiving": 40,
    "archived words redacted": 5,
    "redactions": 50,
    "caps over 90% spent": 3,
    "vote.revealed": 30,
    "ballot.voided": 5,
    "revealed votes seen": 50,
    "decision.closed": 10,
}


@pytest.mark.timeout(1800)
def test_money_ballots_and_redaction_hold_under_crashes_and_retries(postgres, tmp_path_factory):
    outcomes = [simulate(postgres, tmp_path_factory.mktemp("world"), s, STEPS) for s in SEEDS]

    counts = sum((outcome.counts for outcome in outcomes), Counter())
    assert {name: counts[name] for name, least in AT_LEAST.items() if counts[name] < least} == {}
    assert len({outcome.head for outcome in outcomes}) == len(SEEDS)


def test_the_same_seed_gives_the_same_run(postgres, tmp_path_factory):
    first, second = (simulate(postgres, tmp_path_factory.mktemp("world"), 7, 2000) for _ in "12")

    assert first == second


def test_a_broken_cap_is_reported_with_its_seed_and_step(postgres, tmp_path_factory, monkeypatch):
    monkeypatch.setattr(ledger, "admits", lambda *asked, **how: True)

    with pytest.raises(Failed, match=r"Seed \d+ failed at step \d+: .*a cap was passed"):
        [simulate(postgres, tmp_path_factory.mktemp("world"), seed, STEPS) for seed in SEEDS]
