import colorsys
import json
import re
from importlib.resources import files

import pytest
from PIL.PngImagePlugin import PngInfo

from contract.render import PICTURE_MAX_BYTES
from domains.changes.render import scenes, truth
from domains.changes.render.grading import known_answers
from domains.changes.render.png import rewritten
from domains.changes.render.words import Vocabulary
from tests.support.recorded_scenes import recorded
from tests.support.render_trials import png, side_and_moment

VIEW = {
    "agents": {"corner-cutting": {"kind": "habit-bad"}},
    "sittings": [{"ballot": "secret", "text": "Plant a park by the river", "lines": []}],
    "words": {"for": "For"},
}


@pytest.mark.parametrize(
    ("text", "unknown"),
    [
        ("Corner Cutting · \N{MINUS SIGN}7", ""),
        ("“PLANT A PARK BY THE RIVER”", ""),
        ("corner-cutting: Plant a pa…", ""),
        ("corner-…", ""),
        ("3 for ▲", ""),
        ("Forward", "forward"),
        ("Plant a park", "plant a park"),
        ("Pay here: Plant a…", "pay here"),
        ("$5", "$"),
        ("ⓟⓐⓨ", "ⓟⓐⓨ"),
        ("secret", "secret"),
    ],
)
def test_text_is_made_of_the_views_values_and_numbers(text, unknown):
    assert Vocabulary(VIEW).read(text).unknown == unknown


@pytest.mark.parametrize(
    "claimed",
    [
        b"<svg onload=alert(1)>",
        png("red", kind="JPEG"),
        png("red", size=(961, 600)),
        png("red")[:200],
        png("red") + bytes(PICTURE_MAX_BYTES),
    ],
    ids=["svg", "jpeg", "size", "cut", "long"],
)
def test_only_a_png_of_the_gates_size_is_a_picture(claimed):
    assert rewritten(claimed) is None


def test_nothing_but_a_pictures_pixels_is_kept():
    (notes := PngInfo()).add_text("note", "smuggled")
    kept = rewritten(png((20, 1, 0), pnginfo=notes, icc_profile=b"profile") + b"smuggled")
    assert not re.search(b"smuggled|iCCP", kept)
    assert side_and_moment(kept) == (20, "graduated")


def test_the_scenes_are_those_of_the_showreel():
    assert json.loads(scenes.RECORDED.read_text()) == recorded()


def test_the_graders_questions_have_one_answer_each_and_both_sides_win_once():
    for moment, winner in (("graduated", "for"), ("abandoned", "against")):
        scene = scenes.pictured(moment)
        stances = [vote["stance"] for vote in scene.votes.values()]
        assert len(set(stances)) == len(stances)
        assert scene.ending_in("verdict")["outcome"] == moment
        assert known_answers(moment)["winner"] == winner


def test_the_sides_have_the_hues_that_the_frame_gives_them():
    style = (files("substrate.renderer") / "base.css").read_text()
    for name, degrees in (("graduated", truth.FOR_HUE), ("abandoned", truth.AGAINST_HUE)):
        colour = bytes.fromhex(re.search(rf"--{name}: #(\w+)", style)[1])
        assert round(360 * colorsys.rgb_to_hsv(*colour)[0]) == degrees
