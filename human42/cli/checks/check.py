"""One of `doctor`'s findings."""

from typing import Literal

from contract.shape import Shape


class Check(Shape):
    name: str
    result: Literal["ok", "note", "failed"]
    message: str


def either(name: str, passed: bool, good: str, bad: str) -> Check:
    return Check(name=name, result="ok" if passed else "failed", message=good if passed else bad)
