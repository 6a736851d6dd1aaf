"""Splits CSV into rows, for a decision's documents and for an evaluation's sets."""

import csv
import io
from collections.abc import Iterator
from itertools import pairwise
from typing import Final

# Put after the file. If it is not read as a row of its own, a quotation has swallowed it.
_END: Final = "end of file"


def numbered_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """Each with the line on which it begins."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text) + 1))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def unclosed_quotation(text: str, separator: str) -> int | None:
    """Its line. It swallows the rows up to the end, or up to the next quotation mark in any."""
    ended = f"{text}\n{_END}"
    lines = io.StringIO(ended, newline="").readlines()
    starts = [line for line, _ in numbered_rows(ended, separator)]
    for first, following in pairwise(starts):
        if following > first + 1:
            own = lines[first - 1 : following - 1]
            try:
                list(csv.reader(own, delimiter=separator, skipinitialspace=True, strict=True))
            except csv.Error:
                return first
    return None if starts[-1] == len(lines) else starts[-1]
