"""What a route takes in order to page through a list, and to search it."""

from typing import Annotated, Final

from fastapi import Query

from contract.vocabulary import SEQ_MAX

PER_PAGE: Final = 20
Words = Annotated[str, Query(max_length=200, description="Words in a question or its options.")]
Before = Annotated[int | None, Query(ge=0, le=SEQ_MAX)]
