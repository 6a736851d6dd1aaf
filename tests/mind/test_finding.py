import pytest

from contract.decisions import Scores
from contract.text import Untrusted
from mind import finding_v1
from mind.finding import Ballot, find, is_settled
from mind.options import own_order

OPTIONS = (Untrusted("A"), Untrusted("B"))
FOR_A, FOR_B = (8, -2), (-2, 8)
ACCURACY = {"strong": 900, "other": 900, "weak": 600, "weak too": 600}


def ballots(*cast, model="strong", doubt=None):
    rest = {"agent": "sage", "family": "", "rationale": "", "commitment": "", "salt": ""}
    return [
        Ballot(Scores(model=model, scores=s, doubt=doubt, **rest), n) for n, s in enumerate(cast)
    ]


def confidence(cast):
    return find(OPTIONS, cast, ACCURACY).confidence_milli


def test_a_vote_in_one_order_is_less_sure_than_its_model_is_right():
    assert 750 < confidence(ballots(FOR_A)) < 900 < confidence(ballots(FOR_A, FOR_A))


def test_two_models_that_each_take_what_comes_first_name_no_winner():
    second = Ballot(ballots(FOR_B, model="other")[0].vote, 1)
    assert find(OPTIONS, [*ballots(FOR_A), second], {"strong": 900, "other": 700}).too_close


def test_extreme_scores_from_weak_seats_do_not_hide_the_winner():
    cast = ballots((8, 3), (8, 3)) + ballots(*[(-10, 10)] * 4, model="weak")
    found = find(OPTIONS, cast, {"strong": 980, "weak": 700})
    assert (found.ranking[0].option, found.too_close) == (OPTIONS[0], False)


def test_a_crowd_on_one_model_is_worth_less_than_two_votes():
    two_independent = 1000 * 0.7**2 / (0.7**2 + 0.3**2)
    few, many = (find(OPTIONS, ballots(*[FOR_A] * n), {"strong": 700}) for n in (2, 25))
    assert few.confidence_milli < many.confidence_milli < two_independent


def test_a_second_model_adds_more_than_further_seats():
    accuracy = {"strong": 800, "other": 800}
    alike = find(OPTIONS, ballots(*[FOR_A] * 4), accuracy)
    unlike = find(OPTIONS, ballots(FOR_A, FOR_A) + ballots(FOR_A, FOR_A, model="other"), accuracy)
    assert unlike.confidence_milli > alike.confidence_milli


def test_weak_members_cannot_outvote_a_strong_one():
    weak = ballots(*[FOR_B] * 4, model="weak") + ballots(*[FOR_B] * 4, model="weak too")
    found = find(OPTIONS, ballots(FOR_A, FOR_A) + weak, ACCURACY)
    assert (found.ranking[0].option, found.too_close) == (OPTIONS[0], False)
    assert found.ranking[1].first_choices == 8


def test_a_majority_that_only_follows_the_order_names_no_winner():
    found = find(OPTIONS, ballots(FOR_A, FOR_B, FOR_A), {"strong": 990})
    assert (found.too_close, found.doubt, found.confidence_milli) == (True, "too_close", None)


def test_the_lesser_of_two_evils_does_not_win():
    found = find(OPTIONS, ballots(*[(-9, -5)] * 9), ACCURACY)
    assert (found.doubt, found.ranking[0].option) == ("none_is_good", OPTIONS[1])


@pytest.mark.parametrize(
    ("cast", "settled"),
    [
        (ballots(FOR_A), False),
        (ballots(FOR_A, FOR_A), True),
        (ballots(FOR_A, FOR_B), False),
        (ballots(FOR_A, FOR_A, model="weak"), True),
        (ballots(FOR_A, FOR_A, doubt="notes_do_not_say"), True),
        (ballots(FOR_A, FOR_B, (0, 0), (0, 0)), True),
    ],
)
def test_seats_are_spared_only_where_they_could_not_name_another_winner(cast, settled):
    to_come = [(cast[0].vote.model, place) for place in range(len(cast), 5)]
    assert is_settled(OPTIONS, cast, ACCURACY, to_come) == settled


@pytest.mark.parametrize("count", [2, 3, 4])
def test_each_pair_of_seats_reads_both_orders(count):
    options = [Untrusted(letter) for letter in "ABCD"[:count]]
    for place in (0, 2, 4):
        assert own_order(options, 7, place) == own_order(options[::-1], 7, place + 1)[::-1]


def test_a_decision_of_version_1_keeps_its_form_and_its_winner():
    votes = [each.vote for each in ballots(*[(-9, -5)] * 3)]
    found = finding_v1.find(OPTIONS, votes)
    assert (found.too_close, found.margin_milli, found.doubt) == (False, 4000, None)
    assert finding_v1.form_of(Untrusted("Can you recommend a queue for us?")) == "yes_no"
