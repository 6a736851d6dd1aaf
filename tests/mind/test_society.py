from collections import Counter
from dataclasses import replace
from typing import get_args

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contract import events as e
from contract.parameters import PoolRules, StandingRules
from contract.vocabulary import AgentKind
from mind.daydream import IdleTime, seconds_until_daydream
from mind.pool import Pool, PooledIdea
from mind.promotion import promote
from mind.roster import Member, departures
from mind.standing import settle_forecasts, settle_late
from substrate.settings.registry import parameters
from tests.support.simulation import Society
from tests.support.store import scripted_settings

RULES = StandingRules()
PARAMETERS = parameters(scripted_settings(roster={"least": 3}, committee={"seats": 3}))
seats = st.dictionaries(
    st.sampled_from("abcdefghi"), st.tuples(st.integers(-10, 10), st.integers(0, 3000))
)


@given(seats, st.integers(-10_000, 10_000))
def test_forecasts_conserve_standing_and_take_nobody_under_the_floor(seated, mean_milli):
    standing = {agent: held for agent, (_, held) in seated.items()}
    moves = settle_forecasts({a: n for a, (n, _) in seated.items()}, mean_milli, standing, RULES)
    assert sum(moves.values()) == 0
    assert all(
        move >= -5 and standing[a] + move >= min(standing[a], 500) for a, move in moves.items()
    )


@given(seats, st.sampled_from([1, -1]))
def test_late_payment_conserves_standing_and_goes_from_the_wrong_to_the_right(seated, right):
    standing = {agent: held for agent, (_, held) in seated.items()}
    moves = settle_late({a: n for a, (n, _) in seated.items()}, right, standing, RULES)
    assert sum(moves.values()) == 0
    for agent, move in moves.items():
        assert move * seated[agent][0] * right > 0
        assert move >= -min(20, standing[agent])


def test_the_nearer_forecast_wins_and_a_lone_dissenter_is_paid_late():
    par = dict.fromkeys("abc", 1000)
    assert settle_forecasts({"a": 4, "b": -6}, 4000, par, RULES) == {"a": 2, "b": -2}
    assert settle_late({"a": 3, "b": -10, "c": -5}, 1, par, RULES) == {"a": 30, "b": -20, "c": -10}


@settings(deadline=None)
@given(st.integers(1, 30), st.integers(1, 3), st.randoms())
def test_no_idea_starves_however_many_louder_ones_follow(older, count, chance):
    pool = [PooledIdea(f"old-{n}", "ann", chance.random() < 0.5, 0) for n in range(older)]
    promotions = 0
    while any(idea.thought.startswith("old") for idea in pool):
        pool += [
            PooledIdea(f"loud-{promotions}-{n}", f"new-{promotions}-{n}", False, 0)
            for n in range(4)
        ]
        salience = [10**6 * idea.thought.startswith("loud") for idea in pool]
        places = promote(
            Pool(pool).columns(),
            salience,
            tick=1,
            count=count,
            promotions_so_far=promotions,
            last_served={"ann": 1},
            rules=PoolRules(),
        )
        pool, promotions = (
            [idea for n, idea in enumerate(pool) if n not in places],
            promotions + count,
        )
        assert promotions < 3 * older + count


def roster(**changed):
    members = {name: Member("region", {}, 1000) for name in "abcd"} | {
        "e": Member("facet", {}, 1000)
    }
    return members | {name: replace(members[name], **fields) for name, fields in changed.items()}


def leaving(members, shared=None, tick=600):
    return [
        (event.agent, event.reason) for event in departures(tick, members, shared or {}, PARAMETERS)
    ]


def test_low_standing_archives_in_time_but_never_the_last_of_a_kind_or_past_the_bound():
    low = {"low_since": 100}
    assert leaving(roster(a=low), tick=599) == []
    assert leaving(roster(a=low, e=low)) == [("a", "low_standing")]
    assert len(leaving(roster(a=low, b=low, c=low))) == 2


def test_of_two_that_vote_and_react_alike_the_weaker_goes():
    alike = [[n % 7, n % 7 + 1, n * 100, n * 90] for n in range(30)]
    members = roster(a={"standing": 900})
    assert leaving(members, {("a", "b"): alike}) == [("a", "redundant")]
    assert leaving(members, {("a", "b"): alike[:29]}) == []
    assert leaving(members, {("a", "b"): [[a, b, c, -d] for a, b, c, d in alike]}) == []
    assert leaving(members, {("a", "b"): [[5, 5, c, d] for _, _, c, d in alike]}) == []


def test_three_hook_faults_quarantine_while_a_committee_can_still_sit():
    assert leaving(roster(a={"faults": 2}, b={"faults": 3})) == [("b", "hook_faults")]
    assert len(leaving(roster(**{name: {"faults": 3} for name in "abcde"}))) == 2


@pytest.mark.parametrize(
    ("changed", "wait"),
    [
        ({}, 500),
        ({"open_thoughts": 1}, None),
        ({"can_promote": False}, None),
        ({"left_micros": 74}, None),
        ({"streak": 3}, 500),
        ({"streak": 3, "on_local_models": True}, 4700),
        ({"streak": 300, "on_local_models": True}, 14_300),
    ],
)
def test_when_the_mind_may_daydream(changed, wait):
    quiet = replace(IdleTime(0, 100, 0, False, True, 100, 75), **changed)
    assert seconds_until_daydream(quiet, 600, 14_400) == wait


@pytest.mark.slow
@pytest.mark.timeout(1200)
@pytest.mark.long
def test_five_thousand_ticks_leave_a_varied_society():
    society, sat, committees, resting, reversals = Society(seed=5), Counter(), 0, {}, 0
    for tick in range(1, 5001):
        for _ in range(society.chance.randint(1, 4)):
            society.send(f"visitor-{society.chance.randrange(50)}")
        if raised := resting.pop(tick - 51, None):
            society.append(e.IdeaRaised(thought=raised, origin="visitor", sender="visitor"))
        seated, closing = society.tick()
        committees += len(seated)
        sat.update(seat.agent for committee in seated for seat in committee.seats)
        resting[tick] = next((x.thought for x in closing if isinstance(x, e.IdeaAbandoned)), None)
        reversals += sum(getattr(event, "reason", "") == "reversal" for event in closing)
    state = society.world_state.state
    standing = [member.standing for member in state.members.values()]
    assert reversals > 100
    assert sum(standing) + sum(member.standing for member in state.archived.values()) == 102_000
    assert {member.kind for member in state.members.values()} == set(get_args(AgentKind))
    assert max(standing) <= sum(standing) / 10
    assert max(sat.values()) <= committees / 5
    print(
        f"{committees:,} committees, {reversals} reversals, {len(state.members)} agents left;",
        f"most standing {max(standing) / sum(standing):.2%},",
        f"most committees {max(sat.values()) / committees:.2%}",
    )
