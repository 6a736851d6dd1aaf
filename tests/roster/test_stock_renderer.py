"""The stock renderer, in its frame in Chromium, on the views that are hardest to lay out."""

from itertools import combinations

import pytest

from tests.support.browser import IN_A_BROWSER, chromium
from tests.support.stock_renderer import Shown, made_up_agents, made_up_sitting, until, view_of

pytestmark = IN_A_BROWSER

# The frame that the page gives on screens from 360 to 7,680 pixels wide.
FRAMES = [
    (360, 560),
    (990, 720),
    *(
        pytest.param(*size, marks=pytest.mark.long)
        for size in [(768, 700), (920, 510), (2600, 1750), (6400, 1750)]
    ),
]
SHORT = "Put a free water fountain in every park"
LONG = ("Should every street have a bench, a tree and a lamp? " * 40)[:2000]
ONE_WORD = "W" * 2000
RIGHT_TO_LEFT = "האם כדאי לשתול עץ בכל רחוב? هل نزرع شجرة في كل شارع؟ " * 8
NINE = [7, -3, 4, 10, -8, 2, 0, 5, -1]
FEW, USUAL = made_up_agents(10), made_up_agents(102)
MANY = made_up_agents(200, name_chars=40, sizes=(50, 200))


def case(agents, stances, text, outcome, **more):
    return agents, made_up_sitting(agents, stances, text=text, said=text, outcome=outcome, **more)


CASES = {
    "usual": case(USUAL, NINE, SHORT, "abandoned"),
    "three seats, right to left": case(
        FEW, [10, -10, 0], RIGHT_TO_LEFT, "answered", kind="question"
    ),
    "all on one side": case(MANY, [-10] * 25, LONG, "abandoned"),
    "split, with blocked seats": case(MANY, [10, -10, 10, 0, None] * 5, ONE_WORD, "graduated"),
    "nobody takes a side": case(USUAL, [0] * 25, SHORT, "answered", kind="question"),
    "void and redacted": case(MANY, [None, None, 3] * 3, None, "void"),
}
# Every text node, whatever the tap says, with the box of its letters and that of its element.
DOM_TEXTS = """() => [...document.querySelectorAll("#root bdi")]
    .filter((each) => each.textContent && each.checkVisibility({ opacityProperty: true }))
    .map((each) => ({
        text: each.textContent,
        px: parseFloat(getComputedStyle(each).fontSize),
        letters: each.getBoundingClientRect().toJSON(),
        box: each.closest("[data-role]").getBoundingClientRect().toJSON(),
    }))"""
# Time then passes only when the test says so.
STOP_THE_CLOCK = """() => {
    const hold = () => document.getAnimations().forEach((each) => each.pause());
    new MutationObserver(hold).observe(document.body, { subtree: true, attributes: true });
    window.pass = (ms) => document.getAnimations().forEach((each) => (each.currentTime += ms));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as opened:
        yield opened


@pytest.fixture
def shown(browser):
    with browser.new_page() as page:
        yield Shown(page)


def overlap(a, b):
    return all(
        min(a[at] + a[size], b[at] + b[size]) - max(a[at], b[at]) > 1
        for at, size in (("x", "width"), ("y", "height"))
    )


def holds(outer, inner, slack=1):
    return all(
        outer[at] - slack <= inner[at]
        and inner[at] + inner[size] <= outer[at] + outer[size] + slack
        for at, size in (("x", "width"), ("y", "height"))
    )


def of_kind(marks, *kinds):
    return [mark for mark in marks if mark["kind"] in kinds]


def texts_over_texts(marks):
    pairs = combinations(of_kind(marks, "text"), 2)
    return [(a["text"], b["text"]) for a, b in pairs if overlap(a["box"], b["box"])]


def faults_in(shown, view):
    marks = shown.show(view)
    whole = {"x": 0, "y": 0, **shown.page.viewport_size}
    texts, drawn = of_kind(marks, "text"), shown.frame.evaluate(DOM_TEXTS)
    assert [each["text"] for each in drawn] == [each["text"] for each in texts]
    assert sorted(each["agent"] for each in of_kind(marks, "seat", "agent")) == sorted(
        view["agents"]
    )
    for sitting in view["sittings"][:1]:
        (thought,) = (each["text"] for each in texts if each["role"] == "thought")
        assert thought.startswith(sitting.get("text", view["words"]["withheld"])[: len(SHORT)])
    return [
        *texts_over_texts(marks),
        *(("outside", each) for each in marks if not holds(whole, each["box"])),
        *(("small", each) for each in drawn if each["px"] < 11),
        *(
            ("cut", each)
            for each in drawn
            if not holds(each["box"], each["letters"], each["px"] / 3)
        ),
        *(
            ("covered", text["text"], body["agent"])
            for text in texts
            for body in of_kind(marks, "seat", "agent")
            if overlap(text["box"], body["box"])
            and (text["role"], text.get("agent")) != ("stance", body["agent"])
        ),
    ]


@pytest.mark.parametrize(("width", "height"), FRAMES)
def test_nothing_covers_text(shown, width, height):
    shown.resize(width, height)
    others = [sitting | {"ballot": name} for name, (_, sitting) in CASES.items()]
    assert faults_in(shown, view_of(MANY)) == []
    for name, (agents, sitting) in CASES.items():
        moments = [until(sitting, act) for act in ("remark", "aside")]
        moments += [until(sitting, "sealed", 0), sitting]
        if name != "void and redacted":
            moments += [until(sitting, "vote", 0), until(sitting, "vote", -2)]
        for moment in moments:
            view = view_of(agents, moment, *(others if agents is MANY else []), waiting=2000)
            assert faults_in(shown, view) == [], (name, moment["lines"][-1]["act"])


@pytest.mark.parametrize(("width", "height"), [(360, 560), (990, 720)])
def test_no_text_crosses_another_while_seats_move(shown, width, height):
    shown.resize(width, height)
    shown.frame.evaluate(STOP_THE_CLOCK)
    agents, sitting = CASES["usual"]
    first_vote = len(until(sitting, "vote", 0)["lines"])
    for count in (1, 2, *range(first_vote - 2, len(sitting["lines"]) + 1)):
        view = view_of(agents, sitting | {"lines": sitting["lines"][:count]}, still=False)
        shown.show(view)
        for _ in range(3):
            shown.frame.evaluate("(ms) => pass(ms)", 110 if count > 2 else 400)
            assert texts_over_texts(shown.page.evaluate("renderer.tap()")) == [], count


def test_a_vote_reads_from_its_place_and_a_size_from_its_area(shown):
    agents, sitting = CASES["split, with blocked seats"]
    votes = {line["agent"]: line for line in sitting["lines"] if line["act"] == "vote"}
    marks = shown.show(view_of(agents, sitting))
    stances = {m["agent"]: m["text"] for m in of_kind(marks, "text") if m["role"] == "stance"}
    assert stances == {name: line["mark"] for name, line in votes.items()}
    middle = shown.page.viewport_size["width"] / 2
    for seat in of_kind(marks, "seat"):
        assert seat["stance"] == votes.get(seat["agent"], {}).get("stance")
        assert not seat["stance"] or (seat["box"]["x"] > middle) == (seat["stance"] > 0)
    for kind in ("seat", "agent"):
        units = [
            m["box"]["width"] ** 2 / agents[m["agent"]]["sizePercent"] for m in of_kind(marks, kind)
        ]
        assert max(units) == pytest.approx(min(units), rel=0.02)


def test_a_still_picture_does_not_move_and_a_live_one_does(shown):
    shown.resize(360, 560)
    agents, sitting = CASES["usual"]
    for still in (False, True):
        shown.show(view_of(agents, until(sitting, "remark"), still=still))
        before = shown.page.screenshot()
        shown.page.wait_for_timeout(200)
        assert (shown.page.screenshot() == before) == still


def test_a_click_turns_to_another_committee_or_opens_a_seat(shown):
    agents, sitting = CASES["usual"]
    shown.show(view_of(agents, until(sitting, "remark"), sitting | {"ballot": "other"}))
    for selector in (".other", ".seat"):
        target = shown.frame.locator(selector).first
        box = target.bounding_box()
        assert min(box["width"], box["height"]) >= 44
        target.click()
    shown.page.wait_for_function("() => asked.length == 2")
    assert shown.page.evaluate("asked") == ["other", sitting["seats"][0]]
