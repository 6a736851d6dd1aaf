"""What is refused without a browser, and what the frame's document is made of."""

import re
from importlib.resources import files

import pytest

from mind.cage import may_write
from substrate.renderer.checks import renderer_problems
from substrate.renderer.document import frame_document
from substrate.renderer.files import ENTRY, renderer_id, stock_files
from tests.support.renderers import renderer

PART = "observatory/part.js"
IMPORTING = renderer(on_load='import {\n  one,\n  two as other,\n} from "./part.js";')


def test_the_stock_renderer_passes_and_all_of_it_is_the_minds_to_write():
    shipped = files("roster")
    assert renderer_problems(stock_files()) == []
    paths = {str(p.relative_to(shipped)) for p in (shipped / "observatory").rglob("*.*")}
    assert paths == set(stock_files())


@pytest.mark.parametrize(
    "path", ["index.html", "styles/a.js", "a.css", "deep/a.js", "../a.js", "A.js", "a.js\n"]
)
def test_nothing_else_may_be_written_beside_it(path):
    assert not may_write(f"observatory/{path}")


@pytest.mark.parametrize(
    "part",
    [
        "export const one = 1;\nexport async function two() {}",
        "export class one {}\nconst a = 1;\nexport { a as two };",
        "export const [one, two] = [1, 2];",
        "export const one = 1, two = 2;",
    ],
)
def test_each_way_to_export_is_understood(part):
    assert renderer_problems(IMPORTING | {PART: part.encode()}) == []


@pytest.mark.parametrize(
    ("tree", "said"),
    [
        ({}, "must export start"),
        ({ENTRY: b"function start() {}"}, "must export start"),
        (IMPORTING, "'./part.js', which is not one of"),
        (IMPORTING | {PART: b"export const one = two;"}, "'two', which observatory/part.js"),
        (renderer(on_load='import "/static/desk.js";'), "not one of the renderer's modules"),
        (renderer(on_load='void import /**/ ("data:," + said);'), "calls import()"),
        (renderer() | {PART: b"\xff"}, "must be UTF-8"),
        (renderer() | {PART: b"\0"}, "must be UTF-8"),
        (renderer() | {PART: b" " * 400_000}, "at most 60 files and 400,000 bytes"),
    ],
)
def test_a_renderer_that_cannot_start_is_told_why(tree, said):
    (problem,) = renderer_problems(tree)
    assert said in problem


def test_no_file_can_add_markup_to_the_document():
    breakout = b'"></script></style></iframe><!--<b id="out">&quot;'
    tree = renderer() | {PART: breakout, "observatory/styles/a.css": breakout}
    plain = renderer() | {PART: b"", "observatory/styles/a.css": b""}
    hostile, tame = (re.findall(rb'[<>"&]', frame_document(each).body) for each in (tree, plain))
    assert hostile == tame


def test_the_id_follows_the_renderers_files_and_no_others():
    assert renderer_id(renderer()) == renderer_id(renderer() | {"framings/conversation.md": b"."})
    assert renderer_id(renderer()) != renderer_id(renderer() | {PART: b""})


def test_the_frame_starts_from_the_pages_colours_and_fonts():
    ours, pages = (
        dict(re.findall(r"(?m)^  (--[\w-]+): (?!var)(.*);", path.read_text()))
        for path in (files("substrate.renderer") / "base.css", files("api") / "static/site.css")
    )
    assert "--night" in ours
    assert ours.items() <= pages.items()
