"""A fault in a file that someone wrote."""

from contract.shape import Shape


class Problem(Shape):
    """A fault on one line of a file, and its remedy."""

    line: int
    cause: str
    remedy: str
