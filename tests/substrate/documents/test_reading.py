import io
import zipfile
from datetime import datetime

import docx
import pypdfium2
import pytest
from docx.oxml import OxmlElement, parse_xml
from docx.oxml.ns import nsdecls
from PIL import Image

from contract.errors import InvalidRequest, TooLarge
from contract.evidence import NewDocument
from substrate.documents import reading
from substrate.documents.reading import document_of, read_documents
from tests.support.documents import excel, pdf, scan, word

ROWS = ["Site: Mill Lane; Rent: 900", "Site: Dock Road; Rent: 1200.5"]


async def placed(*files):
    """For each file, its lines, each with its place."""
    told = []
    for each in await read_documents([NewDocument.of_file(*file) for file in files]):
        document, offset, lines = document_of(each), 0, []
        for line in document.text.unquoted.split("\n"):
            lines.append((document.place_of(offset).unquoted, line))
            offset += len(line) + 1
        told.append(lines)
    return told


async def test_each_format_gives_its_words_and_their_places():
    sheet = [
        ["Rents, 2031"],
        [],
        ["Site", "Rent", "From"],
        ["Mill Lane", 900, datetime.fromisoformat("2031-03-01")],
    ]
    page = b"""<meta charset="windows-1252"><title>x</title><style>p {}</style><h1>Caf\xe9</h1>
        <p>It is <b>very</b> near.<script>steal()</script><table><tr><th>Rent<td>900</table>"""
    assert await placed(
        ("Lease.PDF", pdf(["One", "Two"], [], ["Three"])),
        ("terms.docx", word("Terms", "", [["Site", "Rent"], ["Mill Lane", "900"]], "The end.")),
        ("rents.xlsx", excel(Empty=[], Rents=sheet)),
        ("page.html", page),
        ("main.py", b"\xef\xbb\xbf\r\n\r\ndef run():\r\n\x0c\r\n    pass\r\n"),
    ) == [
        [("page 1", "One"), ("page 1", "Two"), ("page 3", "Three")],
        [
            ("paragraph 1", "Terms"),
            ("table 1, row 1", "Site; Rent"),
            ("table 1, row 2", ROWS[0]),
            ("paragraph 2", "The end."),
        ],
        [
            ("sheet Rents, row 1", "Rents, 2031"),
            ("sheet Rents, row 3", "Site; Rent; From"),
            ("sheet Rents, row 4", f"{ROWS[0]}; From: 2031-03-01"),
        ],
        [
            ("paragraph 1", "Café"),
            ("paragraph 2", "It is very near."),
            ("paragraph 3", "Rent | 900"),
        ],
        [("line 3", "def run():"), ("line 4", " "), ("line 5", "    pass")],
    ]


async def test_a_table_reads_the_same_however_it_was_saved():
    clean = "Site,Rent\nMill Lane,900\nDock Road,1200.5\n"
    saved = [
        clean,
        "\ufeff" + clean.replace("\n", "\r\n"),
        clean.replace("Mill Lane", "\x1b[32mMill Lane\x1b[0m"),
        clean.replace(",", ";"),
        clean.replace(",", "\t"),
        'Site, Rent\n"Mill Lane", "900"\n"Dock Road", "1200.5"\n',
        "sep=;\n" + clean.replace(",", ";"),
        "Rents\n\n" + clean.replace("\n", "\n,\n"),
        clean.replace("Mill Lane", '"Mill\nLane"').replace(",900", ", 900 "),
    ]
    for lines in await placed(*(("rents.csv", each.encode()) for each in saved)):
        assert [line for _, line in lines][-2:] == ROWS
    (commas,) = await placed(("a.csv", b"Site;Rent\nMill, Old;9,5\nDock;1,5\n"))
    assert commas[1] == ("row 2", "Site: Mill, Old; Rent: 9,5")
    (headless,) = await placed(("a.csv", b"Mill Lane,900\nDock Road,1200\n"))
    assert headless[1] == ("row 2", "Dock Road; 1200")


@pytest.mark.parametrize(
    ("name", "content", "last"),
    [
        ("a.csv", "Landlord,Acme\nTenant,Bob", "Tenant; Bob"),
        ("a.csv", "Rent,2000\nFood,300", "Food; 300"),
        ("a.csv", "Rent,2000,yes\nFood,300,no", "Food; 300; no"),
        ("a.csv", "item,2024-01,2024-02\nrent,5,6", "item: rent; 2024-01: 5; 2024-02: 6"),
        ("a.html", "10<sup>6</sup> <del>500</del>400", "10^6 [struck out: 500] 400"),
        ("a.html", "<table><tr><td><p>a</p><td><p>b</p></table>", "a | b"),
        ("a.html", "<table><tr><td>a<td><font><br></font><td>c<tr><td><td></table>", "a | | c"),
        ("a.html", "<table><tr><td>Pro<td><ul><li>40</ul></table>", "Pro | 40"),
        ("a.csv", "Rent,1950,2050\nFood,300,310", "Food; 300; 310"),
        ("a.csv", "Item,2030,2031\nFood,300,310", "Item: Food; 2030: 300; 2031: 310"),
        ("a.csv", "Item,Cost\nTea,3\n\nStaff\nName,Age\nAnn,41", "Name: Ann; Age: 41"),
        ("a.csv", "Account,12\nOwner,Ann\nItem,Cost,Tax\nTea,3,1", "Item: Tea; Cost: 3; Tax: 1"),
        ("a.csv", "Report,Acme,Draft,\nA,B,C,D\nx,1,2,3", "A: x; B: 1; C: 2; D: 3"),
        ("a.csv", ",Cost,Tax,Sum\nTea,tbd,tbd,tbd\nMilk,3,1,4", "Milk; Cost: 3; Tax: 1; Sum: 4"),
        ("a.csv", "Site,Rent,Years\nMill,1,900,5", "Mill; 1; 900; 5"),
        ("a.html", "<table><tr><td>a<td>b<td>c<tr><td colspan=2>Sum<td>9</table>", "Sum | | 9"),
        ("a.html", "<table><tr><td>a<td rowspan=2>b<td>c<tr><td>d<td>9</table>", "d | | 9"),
        ("a.html", "<table><tr><td rowspan=2>a<td>b<tr><td>c<tr><td>d<td>e</table>", "d | e"),
        ("a.csv", "A,B,C\nx,y,z\n\nu,v,w\nr,s,t", "A: r; B: s; C: t"),
        (
            "a.txt",
            "The o\ufb03ce of the cafe\u0301's ten\xadant",
            "The office of the café's tenant",
        ),
        ("a.html", f"Use ghp_{'a1' * 18} here", "Use [a secret key] here"),
        (
            "a.txt",
            "See /sk-telecom-AnnualReport2024English",
            "See /sk-telecom-AnnualReport2024English",
        ),
        ("a.diff", "+user\u202e // admin", "+user<U+202E> // admin"),
        ("a.html", "<nav>Home</nav><footer>End</footer>", "End"),
    ],
)
async def test_a_line_says_nothing_that_its_file_does_not(name, content, last):
    (lines,) = await placed((name, content.encode()))
    assert lines[-1][1] == last


async def test_a_value_after_merged_cells_keeps_its_column():
    document = docx.Document(io.BytesIO(word([["Item", "Count", "Sum"], ["Total", "", "9"]])))
    document.tables[0].cell(1, 0).merge(document.tables[0].cell(1, 1))
    document.save(file := io.BytesIO())
    (lines,) = await placed(("a.docx", file.getvalue()))
    assert lines[-1][1] == "Item: Total; Sum: 9"


async def test_words_content_controls_and_formatting_change_no_value():
    document = docx.Document(io.BytesIO(word([["Firm", "Fit", "Price"], ["Acme", "No", "900"]])))
    row = document.tables[0].rows[1]
    for wrapped in (row.cells[1]._tc, row._tr):
        wrapped.addprevious(control := OxmlElement("w:sdt"))
        control.append(content := OxmlElement("w:sdtContent"))
        content.append(wrapped)
    paragraph = document.add_paragraph("Rent is ")
    for digits in ("5", "00"):
        paragraph.add_run(digits).font.strike = True
    paragraph.add_run("400 for 10").font.strike = False
    paragraph.add_run("6").font.superscript = True
    document.save(file := io.BytesIO())
    (lines,) = await placed(("a.docx", file.getvalue()))
    assert [line for _, line in lines[1:]] == [
        "Firm: Acme; Fit: No; Price: 900",
        "Rent is [struck out: 500] 400 for 10^6",
    ]


def run(text, look=""):
    return f'<w:r><w:rPr>{look}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def alternatives(choice, fallback):
    return (
        '<w:r><AlternateContent xmlns="http://schemas.openxmlformats.org/markup-compatibility/2006">'
        f"<Choice>{choice}</Choice><Fallback>{fallback}</Fallback></AlternateContent></w:r>"
    )


async def test_a_paragraph_reads_as_word_shows_it():
    box = f"<w:txbxContent><w:p>{run('500')}</w:p></w:txbxContent>"
    moved = f"<w:moveFrom>{run('not ')}</w:moveFrom>{run('due, ')}<w:moveTo>{run('not')}</w:moveTo>"
    shown = {
        moved: "due, not",
        alternatives(box, box) + run("2 years"): "500 2 years",
        alternatives("", "<w:t>✓</w:t>"): "✓",
        run("5", "<w:vanish/>") + run("400"): "[hidden: 5] 400",
        "<w:r><w:t>5</w:t><w:cr/><w:t>6</w:t><w:ptab/><w:t>7</w:t></w:r>": "5 6 7",
        run("It is") + "<m:oMath><m:r><m:t>2</m:t></m:r></m:oMath>": "It is [an equation]",
    }
    document = docx.Document()
    for number, content in enumerate(shown):
        paragraph = parse_xml(f"<w:p {nsdecls('w', 'm')}>{content}</w:p>")
        document.element.body.insert(number, paragraph)
    document.save(file := io.BytesIO())
    (lines,) = await placed(("a.docx", file.getvalue()))
    assert [line for _, line in lines] == list(shown.values())


async def test_a_private_key_is_left_out_and_the_lines_keep_their_numbers():
    key = "\n".join(["-----BEGIN " + "PRIVATE KEY-----", "A" * 64, "B" * 64])
    (lines,) = await placed(("a.txt", f"{key}\nThe end.".encode()))
    assert [each for each in lines if each[1]] == [
        ("line 1", "[a secret key]"),
        ("line 4", "The end."),
    ]


def stamped_scan():
    stamp, pages = (pypdfium2.PdfDocument(each) for each in (pdf(["Scanned by phone"]), scan()))
    page = pages[0]
    page.insert_obj(stamp.page_as_xobject(0, pages).as_pageobject())
    page.set_mediabox(0, 0, 612, 792)
    next(page.get_objects()).transform(pypdfium2.PdfMatrix().scale(15, 19))
    page.gen_content()
    pages.save(file := io.BytesIO())
    assert "phone" in pypdfium2.PdfDocument(file.getvalue())[0].get_textpage().get_text_bounded()
    return file.getvalue()


def picture_in_word():
    Image.new("L", (40, 40)).save(picture := io.BytesIO(), "PNG")
    (document := docx.Document()).add_picture(picture)
    document.save(file := io.BytesIO())
    return file.getvalue()


def bomb():
    source, file = zipfile.ZipFile(io.BytesIO(word("A"))), io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name in source.namelist():
            archive.writestr(
                name, b" " * 300_000_000 if name == "word/document.xml" else source.read(name)
            )
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.pdf", lambda: pdf(["Secret"], encrypted=True), "is encrypted"),
        (
            "a.docx",
            lambda: b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"),
            "is encrypted",
        ),
        ("a.pdf", scan, "is a scan"),
        ("a.pdf", stamped_scan, "is a scan"),
        ("a.docx", picture_in_word, "is a scan"),
        ("a.xlsx", lambda: excel(A=[[2, "=A1*12"]]), "has formulas with no results"),
        ("a.pdf", lambda: b"%PDF-1.4 and no more", "is damaged"),
        ("a.xlsx", lambda: excel(A=[[1]])[:-200], "is damaged"),
        ("a.docx", lambda: b"plain words", "is damaged"),
        ("a.png", lambda: b"\x89PNG\0", "is not UTF-8 text"),
        ("a.rtf", lambda: rb"{\rtf1\ansi Hello}", "is not UTF-8 text, nor in another format"),
        ("a.csv", lambda: "café".encode("cp1252"), "is not UTF-8 text"),
        ("a.html", lambda: "<p>£5".encode("cp1252"), "is not UTF-8 text"),
        ("a.csv", lambda: b'A,B\nx,"see\ny,"ok"\n', "opens a quotation on line 2 that never"),
        ("a.tsv", lambda: b'sep=\t\r\nA\tB\r\nx\t"\r\ny\t1', "opens a quotation on line 3"),
        ("a.txt", lambda: b"x" * 5_000_001, "holds over 5,000,000 characters"),
        ("a.docx", bomb, "takes too much time or memory"),
    ],
)
async def test_a_file_that_cannot_be_read_is_named_with_the_cause(
    name, content, cause, monkeypatch
):
    monkeypatch.setattr(reading, "MEMORY_BYTES", 250_000_000)
    with pytest.raises(InvalidRequest, match=f"The file '{name}' {cause}"):
        await placed(("fine.txt", b"Fine."), (name, content()))


async def test_a_reader_that_runs_out_of_time_is_stopped(monkeypatch):
    monkeypatch.setattr(reading, "FILE_SECONDS", 0.001)
    with pytest.raises(InvalidRequest, match="takes too much time"):
        await placed(("a.pdf", pdf(["One"])))


async def test_no_one_file_is_blamed_when_all_together_take_too_long(monkeypatch):
    monkeypatch.setattr(reading, "ALL_FILES_SECONDS", 0.001)
    with pytest.raises(TooLarge, match="The files take over"):
        await placed(("a.pdf", pdf(["One"])), ("b.pdf", pdf(["Two"])))


async def test_pages_with_only_pictures_are_counted():
    (read,) = await read_documents([NewDocument.of_file("a.pdf", pdf(["One"], None, []))])
    assert read.unread_pages == (2,)


async def test_the_file_at_which_the_limit_is_passed_is_named():
    with pytest.raises(TooLarge, match=r"passed at 'b\.txt'"):
        await placed(("a.txt", b"x" * 3_000_000), ("b.txt", b"x" * 3_000_000))


async def test_a_merged_cell_names_each_row_and_column_that_it_covers():
    sheet = [
        ["Rents by site"],
        ["Area", "Site", 2030, None, 2031, None, "Fee"],
        [None, None, "Rent", "Rates", "Rent", "Rates"],
        ["North", "Mill Lane", 900, 90, 950, 95, 40],
        [None, "Dock Road", 1200, 120, "not known"],
    ]
    merged = ("A1:C1", "A2:A3", "B2:B3", "C2:D2", "E2:F2", "G2:G3", "A4:A5", "G4:G5", "E5:F5")
    (lines,) = await placed(("rents.xlsx", excel(*merged, Rents=sheet)))
    assert [line for _, line in lines[-2:]] == [
        "Area: North; Site: Mill Lane; 2030 Rent: 900; 2030 Rates: 90; 2031 Rent: 950; "
        "2031 Rates: 95; Fee: 40",
        "Area: North; Site: Dock Road; 2030 Rent: 1200; 2030 Rates: 120; 2031 Rent: not known",
    ]


async def test_a_merged_title_names_no_column():
    sheet = [["Rents"], ["Site", "Rent"], ["Mill Lane", 900]]
    (lines,) = await placed(("rents.xlsx", excel("A1:B1", Rents=sheet)))
    assert [line for _, line in lines] == ["Rents", "Site; Rent", ROWS[0]]


@pytest.mark.parametrize(
    "given",
    [
        {"places": [{"line": 2**60, "label": "row"}]},
        {"places": [{"line": 0, "label": "row", "number": 2**60}]},
        {"unreadPages": [2**60]},
    ],
)
def test_a_number_that_no_event_could_hold_is_refused(given):
    with pytest.raises(ValueError, match="less than or equal"):
        NewDocument(name="a", text="b", **given)
