"""Reads DOCX from its XML, so that tracked insertions, text boxes and content controls count."""

import io
from collections.abc import Iterator
from itertools import count
from pathlib import PurePosixPath
from typing import Any, Final

from substrate.documents.lines import Line, Unreadable, refuse_if_locked
from substrate.documents.tables import lines_of_table

_W: Final = "{http://schemas.openxmlformats.org/wordprocessingml/2006/main}"
_MATH: Final = "{http://schemas.openxmlformats.org/officeDocument/2006/math}"
_ALTERNATIVES: Final = (
    "{http://schemas.openxmlformats.org/markup-compatibility/2006}AlternateContent"
)
_MARKS: Final = {
    **{_W + name: " " for name in ("tab", "ptab", "br", "cr")},
    f"{_W}noBreakHyphen": "-",
    # A tracked move keeps its words at their old place too.
    f"{_W}moveFrom": "",
    # Its characters alone would make a half into 12.
    f"{_MATH}oMath": " [an equation] ",
}
# The most that Word allows in a table.
_COLUMNS_MAX: Final = 63


def docx(content: bytes, _: list[int]) -> Iterator[Line]:
    from docx import Document
    from docx.oxml import parse_xml

    refuse_if_locked(content)
    document, paragraphs, tables = Document(io.BytesIO(content)), count(1), count(1)
    body = document.element.body
    if not body.xpath(".//w:t[normalize-space()]") and body.xpath(".//w:drawing | .//w:pict"):
        raise Unreadable("scanned")
    for block in _outermost(body, "p", "tbl"):
        if block.tag == f"{_W}tbl":
            rows = [list(_cells(row)) for row in _outermost(block, "tr")]
            yield from lines_of_table(rows, f"table {next(tables)}, row")
        elif (words := _words(block)).strip():
            yield words, "paragraph", next(paragraphs)
    for part in document.part.package.iter_parts():
        kind = PurePosixPath(part.partname).stem.rstrip("0123456789")
        if kind in ("footnotes", "endnotes", "comments", "header", "footer"):
            for block in _outermost(parse_xml(part.blob), "p", "tbl"):
                yield _words(block), kind, None


def _outermost(parent: Any, *names: str) -> Iterator[Any]:
    """The elements of these names, through whatever is wrapped around them."""
    for child in parent:
        yield from [child] if child.tag in [_W + n for n in names] else _outermost(child, *names)


def _cells(row: Any) -> Iterator[str]:
    """With a blank for each column that a merged or missing cell covers."""
    yield from [""] * min(row.grid_before, _COLUMNS_MAX)
    for cell in _outermost(row, "tc"):
        yield from [_words(cell), *[""] * (min(cell.grid_span, _COLUMNS_MAX) - 1)]


def _words(element: Any) -> str:
    return _shown(element).replace("] [struck out: ", "")


def _shown(element: Any) -> str:
    if element.tag == f"{_W}t":
        return _as_it_looks(element)
    if element.tag in _MARKS:
        return _MARKS[element.tag]
    # Word saves a text box twice, for newer and for older readers.
    if element.tag == _ALTERNATIVES:
        return max(map(_shown, element), key=len, default="")
    words = "".join(map(_shown, element))
    return f" {words} " if element.tag == f"{_W}p" else words


def _as_it_looks(text: Any) -> str:
    """Without its look, a struck-out 500 before 400 would be 500400, and a power a digit."""
    words, look = text.text or "", text.getparent().find(f"{_W}rPr")
    if look is None:
        return words
    if any(line is not None and line.val for line in (look.strike, look.dstrike)):
        return f"[struck out: {words}] "
    if look.vanish is not None and look.vanish.val:
        return f"[hidden: {words}] "
    return f"^{words}" if look.superscript and not words[:1].isalpha() else words
