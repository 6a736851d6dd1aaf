"""Visitors' answers about what they saw, which are kept only as sums."""

from typing import Final, Protocol

from substrate.db.columns import table


class AnswerTallyRow(Protocol):
    renderer: str
    correct: int
    wrong: int
    unsure: int


answer_tallies: Final = table("answer_tallies", AnswerTallyRow)


class AnswerQuotaRow(Protocol):
    renderer: str
    bucket: int
    used: int


answer_quotas: Final = table("answer_quotas", AnswerQuotaRow)
