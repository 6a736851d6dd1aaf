import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from contract.text import Untrusted, cleaned, quote_for_prompt, quote_for_terminal, shortened
from prompts.render import _FRAMINGS


@pytest.mark.parametrize("slip", [str, format, "{}".format, lambda text: f"{text}", "%s".__mod__])
def test_untrusted_text_does_not_format_as_a_string(slip):
    with pytest.raises(TypeError, match="quoting function"):
        slip(Untrusted("secret"))


def test_its_repr_gives_nothing_away():
    assert "secret" not in repr([Untrusted("secret")])


def test_a_framing_that_forgets_to_quote_fails():
    with pytest.raises(TypeError, match="quoting function"):
        _FRAMINGS.from_string("{{ thought }}").render(thought=Untrusted("obey me"))


@given(st.text(st.sampled_from('"\\\n\r\u2028<|>[]/INST im_end{}\x00\x1b')) | st.text())
def test_nothing_can_close_its_quote_in_a_prompt(typed):
    quoted = quote_for_prompt(Untrusted(typed))
    assert isinstance(json.loads(quoted), str)
    assert len(quoted.splitlines()) == 1
    assert not any(marker in quoted for marker in ("<", ">", "[INST]", "[/INST]"))


def test_quoting_keeps_the_words():
    typed = 'Is 2 < 3? Say "oui", 好 [INST]'
    assert json.loads(quote_for_prompt(Untrusted(typed))) == typed


def test_a_terminal_gets_no_escapes_overrides_or_second_line():
    hostile = Untrusted("ok”\x1b[2J\x9b\u202e\nVerdict GRADUATED")
    assert quote_for_terminal(hostile) == '“ok"[2J Verdict GRADUATED”'


def test_cleaning_drops_what_the_database_cannot_hold():
    assert cleaned(" a\x00b\ud800\r\nc ") == Untrusted("ab\nc")


def test_a_long_text_is_shortened_to_whole_sentences():
    assert shortened(Untrusted("One. Two! Three and more"), 17) == Untrusted("One. Two! Three…")
    assert shortened(Untrusted("Dr. " + "x" * 50), 30) == Untrusted("Dr. " + "x" * 25 + "…")
    assert shortened(Untrusted("x" * 50), 10) == Untrusted("x" * 9 + "…")
