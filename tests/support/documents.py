"""Small documents of each format, made as the tests run."""

import io

import docx
import openpyxl
from PIL import Image


def pdf(*pages, encrypted=False):
    """Each page is a list of lines. None is a page with a drawing and no text."""
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        "",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica >>",
    ]
    for lines in pages:
        shown = "".join(f"({line}) Tj 0 -14 Td " for line in lines or ())
        stream = "0 0 99 99 re f" if lines is None else f"BT /F1 11 Tf 50 750 Td {shown}ET"
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
        fonts = "/Resources << /Font << /F1 3 0 R >> >>"
        objects.append(
            f"<< /Type /Page /Parent 2 0 R /MediaBox [0 0 612 792] "
            f"/Contents {len(objects)} 0 R {fonts} >>"
        )
    kids = " ".join(f"{5 + 2 * n} 0 R" for n in range(len(pages)))
    objects[1] = f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>"
    keys = f"/O <{'ab' * 32}> /U <{'cd' * 32}>"
    lock = f"/ID [<00> <00>] /Encrypt << /Filter /Standard /V 1 /R 2 /P -4 {keys} >>" * encrypted
    body = "".join(f"{n} 0 obj\n{each}\nendobj\n" for n, each in enumerate(objects, 1))
    return f"%PDF-1.4\n{body}trailer\n<< /Root 1 0 R {lock} >>\n%%EOF\n".encode()


def scan():
    Image.new("L", (40, 40)).save(file := io.BytesIO(), "PDF")
    return file.getvalue()


def word(*blocks):
    """A string is a paragraph, and a list of rows a table."""
    document = docx.Document()
    for block in blocks:
        if isinstance(block, str):
            document.add_paragraph(block)
            continue
        table = document.add_table(len(block), len(block[0]))
        for row, values in zip(table.rows, block, strict=True):
            for cell, value in zip(row.cells, values, strict=True):
                cell.text = value
    document.save(file := io.BytesIO())
    return file.getvalue()


def excel(*merged, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        for cells in merged:
            sheet.merge_cells(cells)
    book.save(file := io.BytesIO())
    return file.getvalue()


def filler(characters):
    """Office small talk, of which no two sentences are the same."""
    sentences = (
        f"In week {n} the {('north', 'south', 'east')[n % 3]} office ordered {n % 17 + 2} boxes of "
        f"{('pens', 'paper', 'tea', 'staples', 'folders')[n % 5]} "
        f"for the {('kitchen', 'lobby')[n % 2]}.\n"
        for n in range(characters // 55)
    )
    return "".join(sentences)
