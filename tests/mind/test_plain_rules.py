"""The rules are written for speed. Here each is written plainly, and the two must agree exactly."""

import hashlib
import random
from collections import Counter
from math import isqrt

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from contract import events as e
from contract.features import FEATURES
from contract.hooks import HookResult, idea_as_seen
from contract.parameters import Norms, PoolRules, TriageRules
from mind import triage
from mind.agenda import draw_agenda, ideas_as_seen
from mind.chance import draw, shuffled
from mind.pool import Pool, PooledIdea
from mind.promotion import promote
from mind.seating import seat
from tests.support.simulation import MODEL, TEXT, Society

untimed = settings(deadline=None, suppress_health_check=[HealthCheck.too_slow])
words = st.sampled_from(["", "a", "b c", "%d", "\x1f", "é", "世界"])
seeds = st.integers(0, 2**53)
triage_rules = st.builds(TriageRules, points=st.integers(1, 10_000), reactions=st.integers(1, 50))
# Few distinct strengths, so that ties are common.
scores = st.sampled_from([0, 1, -1, 7, -7, 10_000, -10_000]) | st.integers(-10_000, 10_000)


def toward_zero(dividend, divisor):
    return abs(dividend) // divisor * (1 if dividend > 0 else -1)


def plain_score(values, features, norms, gain):
    total = sum(
        weight * toward_zero(1000 * (features[n] - norms.typical[n]), max(norms.spread[n], 25))
        for n, weight in values.items()
    )
    length = isqrt(1000**2 * sum(weight**2 for weight in values.values()))
    return max(-10_000, min(toward_zero(1000 * gain * total, length), 10_000))


def plain_allocation(agent, row, rules):
    strongest = sorted(range(len(row)), key=lambda place: -abs(row[place]))[: rules.reactions]
    return triage.spend(agent, {place: row[place] for place in strongest}, rules)


def plain_draw(*label):
    return int(hashlib.sha256("\x1f".join(map(str, label)).encode()).hexdigest()[:32], 16)


def plain_shuffle(names, *label):
    return sorted(names, key=lambda name: plain_draw(*label, name))


@untimed
@given(st.integers(0, 60), st.lists(scores, min_size=1), triage_rules, seeds)
def test_the_whole_roster_allocates_as_each_agent_would(ideas, drawn, rules, seed):
    rows = {agent: random.Random(f"{seed}{agent}").choices(drawn, k=ideas) for agent in "abcd"}
    assert triage.allocate_all(rows, np.array(list(rows.values()), np.int16), rules) == {
        agent: plain_allocation(agent, row, rules) for agent, row in rows.items()
    }


@untimed
@given(st.dictionaries(words, st.lists(scores, max_size=5)), triage_rules)
def test_the_digest_is_of_a_line_for_each_agent(rows, rules):
    spent = {agent: plain_allocation(agent, row, rules) for agent, row in rows.items()}
    lines = (
        " ".join([agent, *map("{}:{}".format, spent[agent].places, spent[agent].points)]) + "\n"
        for agent in sorted(rows)
    )
    plain = hashlib.sha256("".join(lines).encode()).hexdigest()
    assert triage.triage_digest(spent.values()) == plain


def upset(society, chance):
    """One of the things that can change a score between two ticks."""
    state, parameters = society.world_state.state, society.world_state.parameters
    agent = chance.choice(sorted(state.members))
    norms = Norms(
        typical={name: chance.randint(0, 1000) for name in FEATURES},
        spread={name: chance.randint(0, 300) for name in FEATURES},
    )
    gained = {"triage": TriageRules(gain=chance.randint(1, 100))}
    texts = {"description": TEXT, "persona": TEXT, "digest": "none"}
    values = {name: chance.choice([-10, -1, 3]) for name in chance.sample(FEATURES, 3)}
    return [
        e.AssessorCalibrated(assessor=MODEL, norms=norms, ideas_assessed=1),
        e.WorldConfigured(parameters=parameters.model_copy(update=gained)),
        e.AgentRevised(agent=agent, kind="region", hue=1, values=values, **texts),
        e.AgentQuarantined(agent=agent, reason="invalid"),
        e.AgentRevived(agent=agent, standing=1000),
        e.IdeaExpired(tick=1, thought=chance.choice(society.world_state.pool), reason="pool_full"),
    ]


def test_kept_scores_are_those_that_the_present_state_gives():
    society, chance = Society(3), random.Random(3)
    state = society.world_state.state
    for turn in range(18):
        society.send()
        society.send()
        changes = upset(society, chance)
        society.append(changes[turn % len(changes)])
        inputs = society.world_state.tick_inputs(society.opening())
        rules = inputs.parameters.triage
        for (agent, member), kept in zip(inputs.roster.items(), inputs.scores_milli, strict=True):
            row = [
                plain_score(member.values, idea.features, state.norms[MODEL], rules.gain)
                for idea in inputs.pool
            ]
            assert kept.tolist() == row
            assert inputs.natural[agent] == plain_allocation(agent, row, rules)


def test_a_hook_sees_and_moves_its_own_agents_scores():
    society = Society(5)
    society.send()
    inputs = society.world_state.tick_inputs(society.opening())
    (idea,), norms = inputs.pool, society.world_state.state.norms[MODEL]
    plain = {n: plain_score(m.values, idea.features, norms, 4) for n, m in inputs.roster.items()}
    natural = [inputs.natural[agent] for agent in inputs.roster]
    for each in natural:
        seen = [idea_as_seen(idea.number, plain[each.agent], idea.features)]
        assert ideas_as_seen(inputs, each) == seen[: len(each.places)]
    hooks = {each.agent: HookResult(moves_milli=(-7,)) for each in natural if each.places}
    (committee,) = draw_agenda(inputs, natural, hooks).seated
    for taken in committee.seats:
        assert taken.score_milli == max(plain[taken.agent] - 7 * (taken.agent in hooks), -10_000)


@untimed
@given(st.lists(st.tuples(st.sampled_from("abcde"), st.none() | st.integers(0, 3))))
def test_the_pool_keeps_its_order_as_a_dictionary_would(steps):
    pool, plain = Pool(), {}
    for thought, number in steps:
        before = pool.columns()
        if number is None:
            pool.remove(thought)
            plain.pop(thought, None)
        else:
            plain[thought] = PooledIdea(thought, f"s{number}", number == 1, number, hastened=number)
            pool.put(plain[thought])
        now, ideas = pool.columns(), list(plain.values())
        assert (list(pool), now.ideas) == (list(plain), ideas)
        for name in ("sender", "daydream", "eligible_tick", "hastened"):
            assert list(getattr(now, name)) == [getattr(idea, name) for idea in ideas]
        assert pool.gone_since(before) == {idea.thought for idea in before.ideas} - plain.keys()


def plain_promotions(pool, salience, *, tick, count, promotions_so_far, last_served, rules, gone):
    waiting = [n for n, idea in enumerate(pool) if idea.eligible_tick <= tick and n not in gone]
    served, promoted = dict(last_served), []
    for number in range(promotions_so_far + 1, promotions_so_far + 1 + min(count, len(waiting))):
        if number % rules.oldest_every == 0:
            place = waiting[0]
        elif paid := [n for n in waiting if pool[n].hastened is not None]:
            place = min(paid, key=lambda n: pool[n].hastened)
        else:
            place = min(
                waiting,
                key=lambda n: (pool[n].daydream, served.get(pool[n].sender, 0), -salience[n]),
            )
        waiting.remove(place)
        served[pool[place].sender] = number
        promoted.append(place)
    return promoted


@untimed
@given(seeds)
def test_promotion_follows_the_plain_rule(seed):
    chance = random.Random(seed)
    pool = [
        PooledIdea(
            str(number),
            chance.choice("abcd"),
            daydream=chance.random() < 0.3,
            eligible_tick=chance.randint(0, 6),
            hastened=chance.randint(0, 5) if chance.random() < 0.1 else None,
        )
        for number in range(chance.randint(0, 20))
    ]
    salience = [chance.randint(0, 3) for _ in pool]
    rest = {
        "tick": 5,
        "count": chance.randint(0, 10),
        "promotions_so_far": chance.randint(4, 9),
        "last_served": {sender: chance.randint(1, 4) for sender in chance.sample("abcd", 2)},
        "rules": PoolRules(oldest_every=chance.randint(1, 5)),
        "gone": [place for place in range(len(pool)) if chance.random() < 0.1],
    }
    columns = Pool(pool).columns()
    assert promote(columns, salience, **rest) == plain_promotions(pool, salience, **rest)


@untimed
@given(st.lists(words), seeds, st.lists(words | st.integers(), max_size=3))
def test_chance_is_the_hash_of_its_label(names, seed, purpose):
    assert draw(seed, *purpose) == plain_draw(seed, *purpose)
    assert shuffled(names, seed, *purpose) == plain_shuffle(names, seed, *purpose)


def plain_seats(scored, family, *, seats, seed, promotion):
    ranked = sorted(plain_shuffle(scored, seed, "ranking", promotion), key=scored.get)
    third, seated = seats // 3, []
    fifth = max(len(ranked) // 5, third)
    for count, candidates, purpose in (
        (third, ranked[len(ranked) - fifth :], "keen"),
        (third, ranked[:fifth], "cold"),
        (seats - 2 * third, ranked, "any"),
    ):
        order = plain_shuffle(candidates, seed, "seating", promotion, purpose)
        for _ in range(count):
            held = Counter(family[agent] for agent in seated)
            seated.append(min((a for a in order if a not in seated), key=lambda a: held[family[a]]))
    return plain_shuffle(seated, seed, "places", promotion)


@untimed
@given(st.integers(1, 25), st.integers(0, 40), st.integers(0, 50), st.integers(1, 6), seeds)
def test_seating_follows_the_plain_rule(seats, spare, widest, families, seed):
    chance = random.Random(seed)
    scored = {f"agent-{n}": chance.randint(-widest, widest) for n in range(seats + spare)}
    family = {name: f"family-{chance.randrange(families)}" for name in scored}
    rest = {"seats": seats, "seed": seed, "promotion": chance.randrange(99)}
    assert seat(scored, family, **rest) == plain_seats(scored, family, **rest)
