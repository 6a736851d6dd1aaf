import pytest
from hypothesis import given, strategies

from contract.evidence import Document
from contract.text import Untrusted
from mind.citations import cite
from mind.passages import passages_of

LEASE = Document(
    name="lease",
    text="Terms\nThe rent is £30,000 a year.\n"
    "The tenant’s dog is\nnot allowed inside.\n家賃は毎月払う。",
)


@pytest.mark.parametrize(
    ("quotation", "place", "words"),
    [
        ("the rent is 30,000 a year", "line 2", "The rent is £30,000 a year"),
        ("The tenant's dog is not allowed", "line 3", "The tenant’s dog is\nnot allowed"),
        ("dog is\\nnot allowed", "line 3", "dog is\nnot allowed"),
        ("The rent is … a year", "line 2", "The rent is £30,000 a year"),
        ("毎月払う", "line 5", "毎月払う"),
    ],
)
def test_a_quotation_is_given_the_sources_own_words_and_place(quotation, place, words):
    cited = cite(Untrusted(quotation), [Document(name="other", text="Nothing."), LEASE])
    assert (cited.document, cited.place.unquoted, cited.text.unquoted) == (1, place, words)


@pytest.mark.parametrize(
    "quotation",
    [
        "The rent is £30",
        "000 a year",
        "The rent is £3,000 a year",
        "dog is allowed inside",
        "he rent is",
        "a year … The rent",
        "(.*)",
    ],
)
def test_words_that_the_source_does_not_hold_are_not_found(quotation):
    assert cite(Untrusted(quotation), [LEASE]) is None


@pytest.mark.parametrize(
    ("quotation", "source", "shown"),
    [
        ("15% growth last year", "It saw -15% growth last year.", "-15% growth last year"),
        ("it rose by 15", "So it rose by 15%.", "it rose by 15%"),
        ("rent is 1200 a month", "The rent is 1,200 a month.", "rent is 1,200 a month"),
        ("rent is 1,200 a month", "The rent is 1200 a month.", "rent is 1200 a month"),
        ("rent is 1200", "The rent is 1,200,000.", None),
        (r'log("it failed\n", tries', r'log("it failed\n", tries)', r'log("it failed\n", tries'),
        (r"must be \u003c 200\tms", "It must be < 200\tms.", "must be < 200\tms"),
        ("the tenant can", "So the tenant can't sublet.", None),
        ("выгодно для нас", "Это невыгодно для нас.", None),
    ],
)
def test_a_quotation_is_not_cut_from_a_word_or_a_sign_that_reverses_it(quotation, source, shown):
    cited = cite(Untrusted(quotation), [Document(name="a", text=source)])
    assert (cited and cited.text.unquoted) == shown


def test_words_that_are_in_two_files_are_placed_where_the_seat_read_them():
    cited = cite(Untrusted("dog is not allowed"), [LEASE, LEASE], [(0, (0, 5)), (1, (30, 70))])
    assert cited.document == 1


@given(
    strategies.lists(
        strategies.sampled_from(["word ", "x" * 90, ". ", "\n", "。", "\n\n"]), max_size=300
    )
)
def test_passages_leave_nothing_out_and_none_is_long(parts):
    text = "".join(parts)
    passages = passages_of([Document(name="a", text=text)])
    assert "".join(text[start:end] for _, start, end in passages) == text
    assert all(0 < end - start <= 400 for _, start, end in passages)
