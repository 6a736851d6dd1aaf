"""Reads spreadsheets and CSV, and writes any table's rows as lines."""

import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice, pairwise, zip_longest
from typing import Final

from substrate.documents.lines import Line, Unreadable, decoded, refuse_if_locked
from substrate.documents.separated import numbered_rows, unclosed_quotation

_TITLE_ROWS_MAX: Final = 10
_YEARS_APART_MAX: Final = 10
_FIGURE: Final = re.compile(r"\W*\d[\d\W]*")
_PERIOD: Final = re.compile(r"(19|20)\d\d([-/.]\d\d?){0,2}|(\d\d?[-/.]){1,2}(19|20)\d\d")
# A cell of an XLSX sheet with a formula and no result, as a script leaves it.
_UNCALCULATED: Final = re.compile(rb"<c(?![^<>]* t=)[^<>]*><f[^<>]*>[^<]*</f>(<v ?/>|<v></v>)?</c>")

Row = Sequence[str]
# Its row and column, from 0.
Cell = tuple[int, int]


def workbook(content: bytes, _: list[int]) -> Iterator[Line]:
    from python_calamine import CalamineWorkbook, PasswordError

    refuse_if_locked(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise Unreadable("encrypted") from None
    if content.startswith(b"PK"):
        parts = zipfile.ZipFile(io.BytesIO(content))
        sheets = (name for name in parts.namelist() if name.startswith("xl/worksheets/"))
        if any(_UNCALCULATED.search(parts.read(name)) for name in sheets):
            raise Unreadable("uncalculated")
    for name in book.sheet_names:
        sheet = book.get_sheet_by_name(name)
        rows = [list(map(_cell, row)) for row in sheet.to_python(skip_empty_area=False)]
        _spread_labels(rows, sheet.merged_cell_ranges or ())
        yield from lines_of_table(rows, f"sheet {name}, row")


def _spread_labels(rows: list[list[str]], merged: Iterable[tuple[Cell, Cell]]) -> None:
    """Gives a merged cell's label to the rows beside it, or to the column names under it."""
    labels = [
        (top, left, bottom, right)
        for (top, left), (bottom, right) in merged
        if top < len(rows) and left < len(rows[top]) and rows[top][left].strip()
    ]
    for top, left, bottom, _ in labels:
        # An amount that stood in each row would be counted several times.
        if not _FIGURE.fullmatch(label := rows[top][left]) or _PERIOD.fullmatch(label):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = label
    groups = [(t, left, r) for t, left, b, r in labels if t == b and _is_a_group(rows, t, left, r)]
    for top, left, right in groups:
        label, rows[top][left] = rows[top][left].strip(), ""
        names = rows[top + 1][left : right + 1]
        rows[top + 1][left : right + 1] = [f"{label} {name.strip()}" for name in names]


def _is_a_group(rows: Sequence[Row], at: int, left: int, right: int) -> bool:
    """Whether the cell stands over some of a header's names. A title begins over the first."""
    if at >= _TITLE_ROWS_MAX or not _have_figures(below := rows[at + 2 : at + 3]):
        return False
    names = rows[at + 1]
    is_title = not any(names[:left]) and sum(map(bool, rows[at])) == 1
    return not is_title and all(names[left : right + 1]) and _is_header(names, below)


def separated_values(content: bytes, _: list[int]) -> Iterator[Line]:
    text = decoded(content)
    # Excel writes the separator on a line of its own, and does not count that as a row.
    if named := re.match(r"sep=(.)\r?\n", text):
        text = text[named.end() :]

    def evenly_split(separator: str) -> tuple[int, int]:
        top = islice(numbered_rows(text, separator), 200)
        widths = Counter(len(row) for _, row in top if len(row) > 1)
        return max(((n, width) for width, n in widths.items()), default=(0, 0))

    separator = named[1] if named else max("\t;,|", key=evenly_split)
    if line := unclosed_quotation(text, separator):
        raise Unreadable("unclosed", line + bool(named))
    yield from lines_of_table([row for _, row in numbered_rows(text, separator)], "row")


def lines_of_table(rows: Sequence[Row], label: str) -> Iterator[Line]:
    """Each row repeats the header's names, so that it can be found and read by itself."""
    numbers = [number for number, row in enumerate(rows, 1) if any(map(str.strip, row))]
    filled = [[cell.strip() for cell in rows[number - 1]] for number in numbers]
    widths = [sum(map(bool, row)) for row in filled]
    top = widths[:_TITLE_ROWS_MAX]
    first = next((at for at, width in enumerate(top) if 2 * width > max(top)), 0)
    header: Row = []
    for at, (number, row) in enumerate(zip(numbers, filled, strict=True)):
        below = filled[at + 1 : at + 4]
        is_apart = at > first and (
            number > numbers[at - 1] + 1 or widths[at - 1] == 1 or _is_under_a_title(filled, at)
        )
        # A second table is told from the first one's rows only by names that stand over figures.
        may_begin = at == first or (is_apart and widths[at] > 1 and _have_figures(below[:1]))
        begins = may_begin and _is_header(row, below if at == first else below[:1])
        # A stray separator, as in 1,900, moves every later cell under the wrong name.
        is_unnamed = begins or (is_apart and widths[at] == 1) or any(row[len(header) :])
        named = zip_longest(() if is_unnamed else header, row)
        cells = (f"{name}: {cell}" if name else cell for name, cell in named if cell)
        yield "; ".join(cells), label, number
        header = row if begins else header


def _is_under_a_title(rows: Sequence[Row], at: int) -> bool:
    """Whether this row and the next reach further to the right than all above them."""
    if at > _TITLE_ROWS_MAX:
        return False
    ends = [max(n for n, cell in enumerate(row) if cell) for row in rows[: at + 2]]
    return min(ends[at:]) > max(ends[:at])


def _is_header(row: Row, below: Sequence[Row]) -> bool:
    """If in doubt it is data, since a wrong name makes a row say what the file does not."""
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    if sum(map(bool, row)) > 2:
        return not figures or _are_periods(figures)
    # Two columns are often a name and its value.
    return not figures and _have_figures(below)


def _have_figures(rows: Sequence[Row]) -> bool:
    return bool(rows) and all(any(map(_FIGURE.fullmatch, row)) for row in rows)


def _are_periods(figures: Row) -> bool:
    if len(figures) < 2 or not all(map(_PERIOD.fullmatch, figures)):
        return False
    years = [int(each) for each in figures if each.isdecimal()]
    return all(0 < abs(a - b) <= _YEARS_APART_MAX for a, b in pairwise(years))


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)
