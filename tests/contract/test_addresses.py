import pytest

from contract.addresses import id_in, page_url

PAGE = page_url("https://mind.example/under", "abc123")


@pytest.mark.parametrize(
    "typed", [" ABC123\n", PAGE, f"{PAGE}/", f"{PAGE}?from=/t/other", f"{PAGE}#votes"]
)
def test_an_id_is_read_from_the_address_of_its_page(typed):
    assert id_in(typed) == "abc123"
