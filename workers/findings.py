"""One of `doctor`'s findings, which the command makes itself or has a one-off broker make."""

import json
from typing import Literal

from contract.shape import Shape


class Check(Shape):
    """One line of `doctor`'s report."""

    name: str
    result: Literal["ok", "note", "failed"]
    message: str


def ok(name: str, message: str) -> Check:
    return Check(name=name, result="ok", message=message)


def note(name: str, message: str) -> Check:
    return Check(name=name, result="note", message=message)


def failed(name: str, message: str) -> Check:
    return Check(name=name, result="failed", message=message)


def either(name: str, passed: bool, good: str, bad: str) -> Check:
    return ok(name, good) if passed else failed(name, bad)


def tell_doctor(check: Check) -> None:
    print(json.dumps(check.wire()), flush=True)
