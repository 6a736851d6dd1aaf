from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from contract.parameters import PoolRules
from mind.pace import IdleState, seconds_until_tick
from mind.pool import Pool, PooledIdea
from mind.promotion import overflow, promote


def idea(sender="ann", daydream=False, eligible_tick=0):
    return PooledIdea("id", sender, daydream, eligible_tick)


def promoted(pool, salience, count=1, so_far=0, served=None):
    return promote(
        Pool(replace(each, thought=str(n)) for n, each in enumerate(pool)).columns(),
        salience,
        tick=5,
        count=count,
        promotions_so_far=so_far,
        last_served=served or {},
        rules=PoolRules(),
    )


def test_people_go_before_daydreams():
    assert promoted([idea(daydream=True), idea()], [900, 1]) == [1]


def test_the_least_recently_served_sender_goes_first_and_then_salience_decides():
    pool = [idea("ann"), idea("bob"), idea("bob"), idea("cy")]
    assert promoted(pool, [900, 1, 5, 800], count=2, so_far=9, served={"ann": 9, "cy": 4}) == [2, 3]


def test_every_third_promotion_takes_the_oldest():
    pool = [idea(daydream=True), idea(), idea(), idea()]
    assert promoted(pool, [0, 7, 9, 8], count=3) == [2, 3, 0]


def test_an_idea_that_waits_out_a_void_ballot_is_passed_over():
    assert promoted([idea(eligible_tick=6), idea(eligible_tick=5)], [9, 1], count=3, so_far=2) == [
        1
    ]


def test_past_the_pools_size_the_least_salient_expire_but_never_a_promoted_one():
    assert overflow([0, 5, 0, 0, 9, 1], {3}, PoolRules(size=4)) == [2]
    assert overflow([0, 5, 0], set(), PoolRules(size=3)) == []


NOW = datetime(2027, 1, 1, tzinfo=UTC)


@pytest.mark.parametrize(
    ("changed", "wait"),
    [
        ({}, 20),
        ({"pooled": 0, "eligible": 0, "last_verdicts": 1}, None),
        ({"person_newly_pooled": True}, 0),
        ({"last_verdicts": 1}, 0),
        ({"last_verdicts": 1, "can_promote": False}, 20),
        ({"last_verdicts": 1, "eligible": 0}, 20),
        ({"last_opened_at": NOW - timedelta(hours=1)}, 0),
        ({"last_opened_at": NOW + timedelta(hours=1)}, 30),
    ],
)
def test_when_the_next_tick_starts(changed, wait):
    usual = {
        "pooled": 1,
        "eligible": 1,
        "person_newly_pooled": False,
        "last_opened_at": NOW - timedelta(seconds=10),
        "last_verdicts": 0,
        "can_promote": True,
    }
    assert seconds_until_tick(IdleState(**usual | changed), NOW, 30) == wait
