import re

from hypothesis import given, settings
from hypothesis import strategies as st

from contract.text import Untrusted
from substrate.chat.blocks import Block, quote, split, utf16_length


def fits(blocks):
    return sum(utf16_length(block.text) + 3 for block in blocks) <= 20


@settings(max_examples=60, deadline=None)
@given(
    st.lists(st.builds(Block, st.sampled_from(["text", "code"]), st.text("ab😀 \n", max_size=90)))
)
def test_every_part_fits_and_every_letter_keeps_its_place_and_style(blocks):
    def letters(listed):
        return [(block.style, c) for block in listed for c in block.text if c not in " \n…"]

    parts = split(blocks, fits)
    assert all(part and fits(part) for part in parts)
    assert letters(block for part in parts for block in part) == letters(blocks)


def test_a_line_is_kept_whole_if_it_can_be():
    parts = split([Block("code", "first line\n  second line")], fits)
    assert [block.text for (block,) in parts] == ["first line", "  second line"]


def test_the_rest_of_a_cut_line_of_code_does_not_pass_for_a_line():
    parts = split([Block("code", "+ total = price - discount")], fits)
    assert [block.text for (block,) in parts] == ["+ total = price ", "…- discount"]


def test_a_line_of_code_that_just_fits_is_not_marked_as_cut():
    line = "x" * max(size for size in range(100) if fits([Block("code", "x" * size)]))
    assert "…" not in "".join(block.text for (block,) in split([Block("code", f"{line}\ny")], fits))


def test_a_quote_reads_the_same_and_holds_nothing_that_a_client_would_make_live():
    typed = "@room, #general, https://evil.test/a, www.evil.test and /kill cost 1.50"
    quoted = quote(Untrusted(typed)).text
    assert quoted.replace("\u2060", "") == f"“{typed}”"
    assert not re.search(r"[@#/]\w|://|evil\.test", quoted)
    assert "1.50" in quoted
