"""Lineage, fit, and the spread of the roster over families."""

from collections import Counter
from itertools import permutations

from hypothesis import given
from hypothesis import strategies as st

from mind import lineage
from mind.assignment import assign
from mind.fit import Tally, expected_fit_milli, fit_of, tally_of
from mind.routing import route
from substrate.settings.registry import ENCODER

AGENTS = [f"agent-{number}" for number in range(100)]
SCORES = (-8000, -3000, 0, 4000, 9000)


def card(name, *roles):
    return ENCODER.model_copy(update={"id": name, "family": name[0], "roles": roles or ("agent",)})


def tally(stance_of):
    return sum((tally_of(score, stance_of(score), [0, 0]) for score in SCORES), Tally())


FAITHFUL, CONTRARY = tally(lambda score: score // 1000), tally(lambda score: -score // 1000)
registries = st.lists(
    st.tuples(st.sampled_from("abcde"), st.sets(st.sampled_from(lineage.SEPARATED), min_size=1)),
    max_size=7,
).map(lambda listed: [card(f"{f}{n}", *sorted(roles)) for n, (f, roles) in enumerate(listed)])


@given(registries)
def test_no_family_holds_two_of_the_separated_roles_and_all_that_can_be_are_staffed(registry):
    separated = lineage.separated(registry)
    held = {(model.family, role) for model in separated for role in model.roles}
    assert len(held) == len({family for family, _ in held})
    assert all(lineage.permits(separated, m, role) for m in separated for role in m.roles)
    willing = {(model.family, role) for model in registry for role in model.roles}
    most = max(
        len(willing.intersection(zip(families, lineage.CORE, strict=True)))
        for families in permutations("abcde", 4)
    )
    assert len({role for _, role in held} - {"grader"}) == most


@given(registries)
def test_the_grader_gets_only_a_family_that_no_other_role_asks_for(registry):
    def core(models):
        return [
            m.model_copy(update={"roles": tuple(r for r in m.roles if r != "grader")})
            for m in models
        ]

    separated = lineage.separated(registry)
    assert core(separated) == lineage.separated(core(registry))
    asked_for = {model.family for model in core(registry) if model.roles}
    grading = {model.family for model in separated if "grader" in model.roles}
    assert grading == {model.family for model in registry} - asked_for


def test_a_call_that_would_cross_the_lineage_is_not_permitted():
    registry = [card("a1", "agent"), card("a2", "reviewer"), card("b1", "judge")]
    permitted = [lineage.permits(registry, model, model.roles[0]) for model in registry]
    assert permitted == [False, False, True]
    assert not lineage.permits(registry, registry[2], "agent")


def test_fit_rewards_following_ones_values_and_differing_from_colleagues():
    faithful, contrary, dull = map(fit_of, (FAITHFUL, CONTRARY, tally(lambda score: 0)))
    assert [each.fidelity_milli for each in (faithful, contrary, dull)] == [1000, -1000, 0]
    assert (faithful.distinctiveness_milli, dull.distinctiveness_milli) == (480, 0)
    assert faithful.fit_milli > dull.fit_milli > contrary.fit_milli
    assert fit_of(tally_of(1000, 1, [])).fit_milli is None


def test_fallback_is_ordered_by_fit():
    fit = expected_fit_milli({"awe": {"encoder/b1": CONTRARY, "encoder/d1": FAITHFUL}}, "awe")
    models = [card(name) for name in ("a1", "b1", "c1", "d1")]
    order = route(models, "agent", {}, assigned="encoder/c1", fit_milli=fit)
    assert [model.id for model in order] == ["c1", "d1", "a1", "b1"]


def test_the_roster_is_dealt_evenly_over_families_whatever_their_number_of_models():
    models = [card(name) for name in ("a1", "a2", "b1")]
    dealt = {name: len(agents) for name, agents in assign(AGENTS, models, {}, 42).items()}
    assert dealt == {"encoder/a1": 25, "encoder/a2": 25, "encoder/b1": 50}
    assert assign(AGENTS, [], {}, 42) == {}


@given(st.integers(3, 6), st.integers(60, 100))
def test_however_well_one_family_fits_it_takes_at_most_two_fifths(families, size):
    models = [card(f"{family}1") for family in "abcdef"[:families]] + [card("a2")]
    tallies = {agent: {"encoder/a1": FAITHFUL, "encoder/b1": CONTRARY} for agent in AGENTS}
    dealt = Counter()
    for model, agents in assign(AGENTS[:size], models, tallies, 42).items():
        dealt[model[8]] += len(agents)
    assert dealt.total() == size
    assert dealt["b"] < dealt["a"] <= 0.4 * size


def test_an_agent_keeps_the_model_that_suits_it():
    models = [card("a1"), card("b1")]
    tallies = {"agent-1": {"encoder/a1": FAITHFUL}, "agent-2": {"encoder/a1": CONTRARY}}
    for seed in range(10):
        dealt = assign(AGENTS, models, tallies, seed)
        assert "agent-1" in dealt["encoder/a1"]
        assert "agent-2" in dealt["encoder/b1"]
