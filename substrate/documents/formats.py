"""Turns a file's bytes into lines, and names each line's place. It runs in a process of its own."""

import csv
import io
import json
import re
import resource
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, time
from itertools import count, islice, zip_longest
from pathlib import PurePosixPath
from typing import Any, Final

from contract.text import printable

# A line of text, the label of its place, and its number under that label if lines are counted.
Line = tuple[str, str, int | None]

# A piped log is full of these, and with only its escape taken out each would leave a "[32m".
COLOUR_CODE: Final = re.compile(r"\x1b\[[0-9;]*m")
_OLE: Final = b"\xd0\xcf\x11\xe0"
_TITLE_ROWS_MAX: Final = 10
# The most that Word allows in a table.
_COLUMNS_MAX: Final = 63
_FIGURE: Final = re.compile(r"\W*\d[\d\W]*")
_PERIOD: Final = re.compile(r"(19|20)\d\d([-/.]\d\d?){0,2}|(\d\d?[-/.]){1,2}(19|20)\d\d")
_BLOCKS: Final = (
    "p,div,li,tr,h1,h2,h3,h4,h5,h6,dt,dd,pre,blockquote,br,hr,caption,section,article,"
    "nav,header,footer,main,aside,address,figure,figcaption,summary,option,button"
)
_BLOCK_END: Final = "\ue000"


class Unreadable(Exception):
    """Its argument is a key of `substrate.documents.reading.CAUSES`."""


def pdf(content: bytes, unread_pages: list[int]) -> Iterator[Line]:
    import pypdfium2

    try:
        pages = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unreadable("encrypted" if error.err_code in locked else "damaged") from None
    for number, page in enumerate(pages, 1):
        # The reader puts these marks where a word was hyphenated at the end of a line.
        text = page.get_textpage().get_text_bounded().replace("\ufffe", "").replace("\x02", "")
        if not text.strip() and next(page.get_objects(), None):
            unread_pages.append(number)
        yield from ((line, f"page {number}", None) for line in text.splitlines())


def docx(content: bytes, _: list[int]) -> Iterator[Line]:
    """Reads the XML itself below the body, so that tracked insertions and text boxes count."""
    import docx
    from docx.oxml import parse_xml
    from docx.oxml.ns import qn

    _refuse_if_locked(content)
    spaces = {qn("w:tab"): " ", qn("w:br"): " ", qn("w:noBreakHyphen"): "-"}

    def words(element: Any) -> str:
        parts = element.iter(qn("w:t"), qn("w:p"), *spaces)
        return "".join(
            (p.text or "") if p.tag == qn("w:t") else spaces.get(p.tag, " ") for p in parts
        )

    def cells(row: Any) -> Iterator[str]:
        """With a blank for each column that a merged or missing cell covers."""
        yield from [""] * min(row.grid_before, _COLUMNS_MAX)
        for cell in row.iterfind(qn("w:tc")):
            yield from [words(cell), *[""] * (min(cell.grid_span, _COLUMNS_MAX) - 1)]

    def blocks(parent: Any) -> Iterator[Any]:
        for child in parent:
            yield from [child] if child.tag in (qn("w:p"), qn("w:tbl")) else blocks(child)

    document, paragraphs, tables = docx.Document(io.BytesIO(content)), count(1), count(1)
    for block in blocks(document.element.body):
        if block.tag == qn("w:tbl"):
            rows = [list(cells(row)) for row in block.iterfind(qn("w:tr"))]
            yield from _rows(rows, f"table {next(tables)}, row")
        elif words(block).strip():
            yield words(block), "paragraph", next(paragraphs)
    for part in document.part.package.iter_parts():
        kind = PurePosixPath(part.partname).stem.rstrip("0123456789")
        if kind in ("footnotes", "endnotes", "comments", "header", "footer"):
            yield from ((words(block), kind, None) for block in blocks(parse_xml(part.blob)))


def workbook(content: bytes, _: list[int]) -> Iterator[Line]:
    from python_calamine import CalamineWorkbook, PasswordError

    _refuse_if_locked(content)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    except PasswordError:
        raise Unreadable("encrypted") from None
    for name in book.sheet_names:
        rows = book.get_sheet_by_name(name).to_python(skip_empty_area=False)
        yield from _rows([list(map(_cell, row)) for row in rows], f"sheet {name}, row")


def table(content: bytes, _: list[int]) -> Iterator[Line]:
    text = decoded(content)
    csv.field_size_limit(len(text) + 1)
    # Excel writes the separator on a line of its own, and does not count that as a row.
    if named := re.match(r"sep=(.)\r?\n", text):
        text = text[named.end() :]

    def rows(separator: str) -> Iterator[list[str]]:
        return csv.reader(io.StringIO(text, newline=""), delimiter=separator)

    def evenly_split(separator: str) -> tuple[int, int]:
        widths = Counter(len(row) for row in islice(rows(separator), 200) if len(row) > 1)
        return max(((n, width) for width, n in widths.items()), default=(0, 0))

    yield from _rows(list(rows(named[1] if named else max("\t;,|", key=evenly_split))), "row")


def html(content: bytes, _: list[int]) -> Iterator[Line]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(content, encoding=True)
    page.strip_tags(["script", "style", "template", "noscript", "svg"])
    for cell in page.css("td + td, th + td, th + th, td + th"):
        cell.insert_before(" | ")
    for raised in page.css("sup"):
        raised.insert_before("^")
    for struck in page.css("del, s, strike"):
        struck.insert_before("[struck out: ")
        struck.insert_after("] ")
    in_cells = {each.mem_id for each in page.css("td p, td div, td br, th p, th div, th br")}
    for block in page.css(_BLOCKS):
        end = " " if block.mem_id in in_cells else _BLOCK_END
        block.insert_before(end)
        block.insert_after(end)
    text = page.body.text() if page.body else ""
    blocks = (each for each in text.split(_BLOCK_END) if each.replace("|", "").strip())
    yield from ((block, "paragraph", number) for number, block in enumerate(blocks, 1))


READERS: Final = {
    ".pdf": pdf,
    ".docx": docx,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook),
    **dict.fromkeys((".csv", ".tsv"), table),
    **dict.fromkeys((".html", ".htm"), html),
}


def decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("not_text") from None
    # RTF is all ASCII, but its words are lost among its commands.
    if "\0" in text or text.startswith("{\\rtf"):
        raise Unreadable("not_text")
    return COLOUR_CODE.sub("", text)


def _refuse_if_locked(content: bytes) -> None:
    if content.startswith(_OLE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise Unreadable("encrypted")


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.15g}"
    if isinstance(value, datetime) and value.time() == time():
        return value.date().isoformat()
    return str(value)


def _is_header(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """If in doubt it is data, since a wrong name makes a row say what the file does not."""
    figures = [cell for cell in row if _FIGURE.fullmatch(cell)]
    if sum(map(bool, row)) > 2:
        return not figures or (len(figures) > 1 and all(map(_PERIOD.fullmatch, figures)))
    # Two columns are often a name and its value.
    return not figures and bool(below) and all(any(map(_FIGURE.fullmatch, r)) for r in below)


def _rows(rows: Sequence[Sequence[str]], label: str) -> Iterator[Line]:
    """Each row repeats the header's names, so that it can be found and read by itself."""
    filled = [(n, [cell.strip() for cell in row]) for n, row in enumerate(rows, 1)]
    filled = [(n, row) for n, row in filled if any(row)]
    widths = [sum(map(bool, row)) for _, row in filled[:_TITLE_ROWS_MAX]]
    first = next((at for at, width in enumerate(widths) if 2 * width > max(widths)), 0)
    header = filled[first][1] if filled else []
    if not _is_header(header, [row for _, row in filled[first + 1 : first + 4]]):
        header = []
    for at, (number, row) in enumerate(filled):
        named = zip_longest(header if at > first else (), row, fillvalue="")
        yield "; ".join(f"{n}: {cell}" if n else cell for n, cell in named if cell), label, number


def _read(suffix: str, content: bytes, most_chars: int) -> dict[str, Any]:
    lines, places, unread_pages = list[str](), list[dict[str, Any]](), list[int]()
    expected, characters = None, 0
    for words, label, number in READERS[suffix](content, unread_pages):
        if not (line := " ".join(printable(" ".join(words.split())).split())):
            continue
        if (characters := characters + len(line) + 1) > most_chars + 1:
            raise Unreadable("too_long")
        if (label, number) != expected:
            places.append({"line": len(lines), "label": label, "number": number})
        expected = label, number and number + 1
        lines.append(line)
    if unread_pages and not lines:
        raise Unreadable("scanned")
    return {"text": "\n".join(lines), "places": places, "unread_pages": unread_pages or None}


def _serve(memory_bytes: int, most_chars: int) -> None:
    """Each request is a line with a suffix and a size, and then the bytes."""
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    while request := sys.stdin.buffer.readline().split():
        try:
            read = _read(request[0].decode(), sys.stdin.buffer.read(int(request[1])), most_chars)
        except Unreadable as unreadable:
            read = {"cause": unreadable.args[0]}
        except MemoryError:
            read = {"cause": "too_heavy"}
        except Exception:
            read = {"cause": "damaged"}
        print(json.dumps(read), flush=True)


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
