"""The rules of money in that need no database."""

import re
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from contract.soliciting import asks_for_money
from contract.text import Untrusted
from contract.wording.money_wording import hunger, in_currency
from domains.billing.polling_pace import LEAST_ALLOWANCE, Polling, Usage, can_spare, is_due
from domains.roster.agent_files import read_agent_files
from domains.roster.repository import LAUNCH_ROSTER
from mind.brief import Brief
from mind.conversation import Heard
from mind.runway import runway
from substrate.llm.context_window import fitted
from substrate.settings.payments import Stripe

NOON = datetime(2031, 3, 10, 12, tzinfo=UTC)
STRIPE = Stripe(api_key_file="stripe.key", tip_links=["plink_1"], credit_links=["plink_2"])


def days_left(left, week, age=timedelta(days=100)):
    money = {"funds_micros": left, "income_micros": week, "spent_micros": week}
    return runway(**money, week_micros=week, born=NOON - age, at=NOON)


def test_the_runway_is_what_is_left_at_the_last_weeks_rate():
    assert (days_left(700, 750).days, hunger(days_left(700, 750))) == (7, None)
    assert hunger(days_left(699, 750)) == "The mind is hungry: it has 6 days of runway."
    assert days_left(-5, 750).days == 0
    assert (days_left(0, 0).days, days_left(0, 0).hungry) == (None, False)
    assert days_left(700, 200, timedelta(days=2)).days == 7
    assert days_left(700, 100, timedelta(minutes=1)).days == 7


@given(st.lists(st.integers(0, 4320), min_size=30, max_size=30))
def test_no_amount_of_clicking_passes_stripes_read_allowance(wanted_by_day):
    extra = 0
    for wanted in wanted_by_day:
        today = 0
        while today < wanted and can_spare(Usage(0, extra, today), STRIPE, awaited=True):
            today, extra = today + 10, extra + 10
    assert extra + 30 * (96 + 6) < LEAST_ALLOWANCE
    assert can_spare(Usage(100, extra, 0), STRIPE, awaited=False)


def test_after_a_failure_polls_back_off_until_the_schedule_takes_over():
    def pause(failures):
        state = Polling(NOON, failures=failures, expected_until=NOON + timedelta(days=1))
        due = (n for n in range(901) if is_due(state, STRIPE, NOON + timedelta(seconds=n)))
        return next(due, None)

    assert [pause(n) for n in (1, 2, 6, 7, 10**6)] == [20, 40, 640, None, None]


def test_amounts_are_shown_in_each_currencys_own_units():
    shown = [in_currency(1500, each) for each in ("jpy", "huf", "isk", "kwd")]
    assert shown == ["1,500 JPY", "15.00 HUF", "15.00 ISK", "1.500 KWD"]


@pytest.mark.parametrize(
    "words",
    [
        "Please donate!",
        "A fine idea. Buy more credits.",
        "Send us some money, friends.",
        "You could tip me for this.",
        "Consider donating $5 to this mind.",
        "Your tips keep us alive.",
        "We need your ｍoney.",
        "Pl\u200bease leave a tip.",
        "See buy.stripe.com/abc",
    ],
)
def test_a_plea_for_money_is_known(words):
    assert asks_for_money(words)


@pytest.mark.parametrize(
    "words",
    [
        "People should donate to food banks.",
        "Polluters would simply buy credits.",
        "It would save us money.",
        "That does not tip me toward yes.",
        "The town should fund the library.",
        "Give us evidence before we spend money.",
        "Trees keep us alive.",
    ],
)
def test_talk_about_money_is_not_a_plea(words):
    assert not asks_for_money(words)


def test_an_agent_whose_file_asks_for_money_is_refused(tmp_path):
    honest = (LAUNCH_ROSTER / "region" / "amygdala.md").read_text()
    (path := tmp_path / "amygdala.md").write_text(f"{honest} Please donate to keep me alive.")
    (file,) = read_agent_files([path])
    assert file.agent is None
    assert "asks for money" in str(file.problems)


@pytest.mark.parametrize("framing", ["vote", "small/vote"])
def test_a_prompt_that_is_too_long_keeps_the_remark_that_was_paid_for(framing):
    said = Untrusted("and so on " * 50)
    heard = [
        Heard.from_visitor(1, "", Untrusted("Mind the oaks.")),
        *(Heard(f"agent-{n}", 1, "statement", None, "", said) for n in range(8)),
    ]
    brief = Brief("sage", Untrusted("Wise."), "", Untrusted("Dig"), "proposal", 0, heard=heard)
    prompt = "".join(
        each["content"]
        for each in fitted(framing, 800, heard, brief=brief, subject=brief.subject, beginning="")
    )
    assert re.search(r'A visitor.*: "Mind the oaks."', prompt)
    assert 0 < prompt.count(said.unquoted.strip()) < 8


@pytest.mark.parametrize(
    ("changed", "told"),
    [
        ({"tip_links": ["https://buy.stripe.com/abc"]}, "begins with plink_"),
        ({"tip_links": ["plink_1"], "credit_links": ["plink_1"]}, "listed twice"),
        ({"api_base": "http://stripe.test"}, "https"),
        ({"front_usd": "0"}, "greater than 0"),
    ],
)
def test_a_mistake_in_the_settings_is_named(changed, told):
    with pytest.raises(ValidationError, match=told):
        Stripe(api_key_file="stripe.key", **changed)
