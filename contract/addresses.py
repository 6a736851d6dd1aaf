"""The addresses of pages that messages and views link to."""

import re

from contract.text import typed_id


def page_url(site: str, thought: str) -> str:
    return f"{site}/t/{thought}"


def id_in(typed: str) -> str:
    """An id that was given by itself, or as the address of its page."""
    path = re.split("[?#]", typed_id(typed), maxsplit=1)[0]
    return path.rstrip("/").rpartition("/")[2]
