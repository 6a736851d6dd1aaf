"""Turns a file's bytes into lines, and names each line's place. It runs in a process of its own."""

import json
import resource
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, Final

from contract.text import printable
from substrate.documents.lines import Line, Unreadable
from substrate.documents.tables import separated_values, workbook
from substrate.documents.word import docx

_BLOCKS: Final = (
    "p,div,li,tr,h1,h2,h3,h4,h5,h6,dt,dd,pre,blockquote,br,hr,caption,section,article,"
    "nav,header,footer,main,aside,address,figure,figcaption,summary,option,button"
)
_IN_CELLS: Final = ",".join(
    f"{cell} {block}" for cell in ("td", "th") for block in _BLOCKS.split(",") if block != "tr"
)
# A scanner's stamp, or a page's number.
_STAMP_MAX_CHARS: Final = 40
_BLOCK_END: Final = "\ue000"


def pdf(content: bytes, unread_pages: list[int]) -> Iterator[Line]:
    import pypdfium2

    try:
        pages = pypdfium2.PdfDocument(content)
    except pypdfium2.PdfiumError as error:
        locked = (pypdfium2.raw.FPDF_ERR_PASSWORD, pypdfium2.raw.FPDF_ERR_SECURITY)
        raise Unreadable("encrypted" if error.err_code in locked else "damaged") from None
    has_text = False
    for number, page in enumerate(pages, 1):
        # The reader puts these marks where a word was hyphenated at the end of a line.
        text = page.get_textpage().get_text_bounded().replace("\ufffe", "").replace("\x02", "")
        if _is_picture(page, text.strip()):
            unread_pages.append(number)
        elif text.strip():
            has_text = True
        yield from ((line, f"page {number}", None) for line in text.splitlines())
    if unread_pages and not has_text:
        raise Unreadable("scanned")


def _is_picture(page: Any, text: str) -> bool:
    from pypdfium2.raw import FPDF_PAGEOBJ_IMAGE

    if not text:
        return next(page.get_objects(), None) is not None
    bounds = (each.get_bounds() for each in page.get_objects([FPDF_PAGEOBJ_IMAGE]))
    half = page.get_width() * page.get_height() / 2
    return len(text) <= _STAMP_MAX_CHARS and any(
        (right - left) * (top - bottom) > half for left, bottom, right, top in bounds
    )


def html(content: bytes, _: list[int]) -> Iterator[Line]:
    from selectolax.lexbor import LexborHTMLParser

    page = LexborHTMLParser(content, encoding=True)
    page.strip_tags(["script", "style", "template", "noscript", "svg"])
    _separate_cells(page)
    for raised in page.css("sup"):
        raised.insert_before("^")
    for struck in page.css("del, s, strike"):
        struck.insert_before("[struck out: ")
        struck.insert_after("] ")
    in_cells = {each.mem_id for each in page.css(_IN_CELLS)}
    for block in page.css(_BLOCKS):
        end = " " if block.mem_id in in_cells else _BLOCK_END
        block.insert_before(end)
        block.insert_after(end)
    text = page.body.text() if page.body else ""
    # The parser puts this for each byte that is not in the page's encoding.
    if "\ufffd" in text and "\ufffd".encode() not in content:
        raise Unreadable("not_text")
    blocks = (each for each in text.split(_BLOCK_END) if each.replace("|", "").strip())
    yield from ((block, "paragraph", number) for number, block in enumerate(blocks, 1))


def _separate_cells(page: Any) -> None:
    """With a bar for each column, so that a value after a merged cell keeps its own."""
    # For each table's body, and each of its columns, how many more rows a cell covers.
    bodies = defaultdict[int, Counter[int]](Counter)
    for row in page.css("tr"):
        covered, column = bodies[row.parent.mem_id], 0
        for cell in [each for each in row.iter() if each.tag in ("td", "th")]:
            previous = column
            while covered[column]:
                column += 1
            cell.insert_before(" | " * (column - previous))
            for spanned in range(column, column + _span(cell, "colspan")):
                covered[spanned] = _span(cell, "rowspan")
        covered -= Counter(covered.keys())


def _span(cell: Any, attribute: str) -> int:
    written = (cell.attributes.get(attribute) or "").strip()
    return max(int(written), 1) if written.isdecimal() and len(written) <= 3 else 1


READERS: Final = {
    ".pdf": pdf,
    ".docx": docx,
    **dict.fromkeys((".xlsx", ".xlsm", ".xls", ".ods"), workbook),
    **dict.fromkeys((".csv", ".tsv"), separated_values),
    **dict.fromkeys((".html", ".htm"), html),
}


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
    return {"text": "\n".join(lines), "places": places, "unread_pages": unread_pages or None}


def _serve(memory_bytes: int, most_chars: int) -> None:
    """Each request is a line with a suffix and a size, and then the bytes."""
    if sys.platform == "linux":
        resource.setrlimit(resource.RLIMIT_DATA, (memory_bytes, memory_bytes))
    while request := sys.stdin.buffer.readline().split():
        try:
            read = _read(request[0].decode(), sys.stdin.buffer.read(int(request[1])), most_chars)
        except Unreadable as unreadable:
            read = {"cause": unreadable.cause, "line": unreadable.line}
        except MemoryError:
            read = {"cause": "too_heavy"}
        except Exception:
            read = {"cause": "damaged"}
        print(json.dumps(read), flush=True)


if __name__ == "__main__":
    _serve(*map(int, sys.argv[1:]))
