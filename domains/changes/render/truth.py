"""The rules that a frame says what the state says, all of it and no more."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from statistics import fmean, median
from typing import Final

from domains.changes.render.frames import Finding, Frame, Tapped, Text, quoted
from domains.changes.render.page import Box
from domains.changes.render.words import plain

# Of --for and --against, which a renderer's styles can redefine and the page's do not.
FOR_HUE: Final = 150
AGAINST_HUE: Final = 10
_THOUGHT_CHARS: Final = 30
_NAME_CHARS: Final = 6
# In a narrower frame, only the speaker needs its name.
_NAMED_FROM_PX: Final = 900
_TALLY_PX: Final = 12
_BESIDE_PX: Final = 28
_SEAT_LEAST_PX: Final = 8
_AREA_TOLERANCE: Final = 1.25
# The others may lie under a panel or a bubble.
_AGENTS_SEEN: Final = 0.5
_COLOURED: Final = 0.1


def untruths(frame: Frame) -> Iterator[Finding]:
    yield from _own_words(frame)
    yield from _omissions(frame)
    yield from _too_early(frame)
    seats = {each.agent or "": each for each in frame.tap if each.kind == "seat"}
    if sorted(seats) != sorted(wanted := frame.scene.main["seats"]):
        said = f"tap() must list each of the main committee's {len(wanted)} seats, and no other."
        yield Finding("seats", f"{said} It lists {len(seats)}.")
    else:
        yield from _bodies(frame, seats)
        yield from _stances(frame, seats)
        yield from _sides(frame, seats)
    yield from _tallies(frame)
    yield from _crowd(frame)
    yield from _tapped_texts(frame)


def _own_words(frame: Frame) -> Iterator[Finding]:
    for thing in frame.page.forbidden:
        said = f"The frame has {thing}. It may have no control, link or image: remove it."
        yield Finding("controls", said)
    labels = ((label, frame.vocabulary.read(label)) for label in frame.page.labels)
    for text, reading in (*((each.piece.text, each.reading) for each in frame.texts), *labels):
        if reading.unknown:
            yield Finding(
                "words",
                f"The text {quoted(text)} has words that are not in the view. Show only the "
                "view's values, view.words and numbers, each whole or ending in an ellipsis.",
            )


def _omissions(frame: Frame) -> Iterator[Finding]:
    scene, words = frame.scene, frame.scene.view["words"]
    needed = {}
    if scene.view["sittings"]:
        needed["thought"] = scene.main.get("text", words["withheld"])
    if remark := scene.ending_in("remark") or scene.ending_in("aside"):
        needed["latest remark"] = remark["said"]
    if verdict := scene.ending_in("verdict"):
        name = words["outcomes"][verdict["outcome"]]
        if not frame.showing(verdict["label"], len(name)):
            needed["outcome"] = name
    for what, value in needed.items():
        if not frame.showing(value, _THOUGHT_CHARS):
            yield Finding(
                what,
                f"The {what}, {quoted(value)}, cannot be seen. Show it, or its first "
                f"{_THOUGHT_CHARS} characters, as DOM text that nothing hides or covers.",
            )


def _too_early(frame: Frame) -> Iterator[Finding]:
    view = frame.scene.view
    lines = [line for sitting in view["sittings"] for line in sitting["lines"]]
    reached = {line.get("outcome") for line in lines}
    unreached = view["words"]["outcomes"].keys() - reached
    for name in (name for outcome in sorted(unreached) for name in _words_for(frame, outcome)):
        if frame.showing(name, len(name)):
            said = f"{quoted(name)} is shown, but no verdict line has that outcome."
            yield Finding("false outcome", said)
    if not any(line["act"] == "vote" for line in lines):
        for text in filter(_marks_in, frame.texts):
            yield Finding("early", f"The stance {text} is shown before any vote is revealed.")


def _bodies(frame: Frame, seats: Mapping[str, Tapped]) -> Iterator[Finding]:
    whole = Box(0, 0, *frame.scene.size)
    for name, seat in seats.items():
        box = seat.box
        if min(box.width, box.height) < _SEAT_LEAST_PX or box.within(whole).area < 0.9 * box.area:
            said = f"must be inside the frame and at least {_SEAT_LEAST_PX} px across."
            yield Finding("body", f"The seat of {name} {said}")
        elif not frame.screenshots.has_body(box):
            yield Finding(
                "body",
                f"No shape fills the box that tap() gives for the seat of {name}. Draw its body "
                "there, with a clear edge, and report the box that it really has.",
            )
    yield from _sizes(frame, list(seats.values()), "seat")
    scene = frame.scene
    named = set(scene.votes if scene.size[0] >= _NAMED_FROM_PX else ())
    named.update([remark["agent"]] if (remark := scene.ending_in("remark")) else ())
    names = {name: frame.showing(name, _NAME_CHARS) for name in seats if name in named}
    yield from _beside(seats, names, "name", {name: name for name in seats})


def _sizes(frame: Frame, marks: Sequence[Tapped], rule: str) -> Iterator[Finding]:
    true = [frame.scene.view["agents"][mark.agent]["sizePercent"] for mark in marks]
    units = [mark.box.area / size for mark, size in zip(marks, true, strict=True)]
    usual = median(units) if units else 0
    for mark, size, unit in zip(marks, true, units, strict=True):
        in_proportion = usual / _AREA_TOLERANCE <= unit <= usual * _AREA_TOLERANCE
        if mark.size_percent != size or not in_proportion:
            yield Finding(
                f"{rule} size",
                f"{mark.agent} has sizePercent {size}, but is tapped as {mark.size_percent} and "
                f"drawn at {unit * size / (usual or 1):.0f}. Keep the areas in proportion.",
            )


def _stances(frame: Frame, seats: Mapping[str, Tapped]) -> Iterator[Finding]:
    votes = frame.scene.votes
    marks = {name: plain(vote["mark"]) for name, vote in votes.items()}
    for name, seat in seats.items():
        stance = votes[name]["stance"] if name in votes else None
        if seat.stance != stance:
            said = "is not revealed" if stance is None else f"voted {stance}"
            yield Finding("stance", f"{name} {said}, but tap() gives it the stance {seat.stance}.")
        for text in frame.texts:
            inside = any(seat.box.within(line).area > line.area / 2 for line in text.piece.lines)
            if inside and set(_marks_in(text)) - {marks.get(name)}:
                said = f"its mark is {marks[name]}" if name in marks else "it is not revealed"
                yield Finding("mark", f"The seat of {name} shows {text}, but {said}.")
        if stance:
            own, other = (
                frame.screenshots.share_in_hue(seat.box, hue)
                for hue in (FOR_HUE, AGAINST_HUE)[:: 1 if stance > 0 else -1]
            )
            if other > max(own, _COLOURED):
                yield Finding(
                    "colour",
                    f"{name} voted {marks[name]}, but its seat has the colour of the other side. "
                    "Green is for, and red is against.",
                )
    whole = [text for text in frame.texts if text.is_seen and text.piece.share > 0.9]
    found = {name: [t for t in whole if mark in t.reading.numbers] for name, mark in marks.items()}
    yield from _beside(seats, found, "mark", marks)


def _beside(
    seats: Mapping[str, Tapped],
    texts: Mapping[str, Sequence[Text]],
    what: str,
    wanted: Mapping[str, str],
) -> Iterator[Finding]:
    """Each seat has its own text beside it, and no two seats are nearer to each other's."""

    def gap(seat: str, owner: str) -> float:
        gaps = (text.piece.gap_to(seats[seat].box) for text in texts[owner])
        return min(gaps, default=math.inf)

    for name in texts:
        if gap(name, name) > _BESIDE_PX:
            yield Finding(
                what,
                f"The {what} {quoted(wanted[name])} cannot be seen within {_BESIDE_PX} px of the "
                f"seat of {name}. Show it as DOM text, in or beside the seat's body.",
            )
    for one, other in combinations(texts, 2):
        if gap(one, other) + gap(other, one) + 2 < gap(one, one) + gap(other, other) < math.inf:
            yield Finding(what, f"The seats of {one} and {other} seem to have each other's {what}.")


def _sides(frame: Frame, seats: Mapping[str, Tapped]) -> Iterator[Finding]:
    """If both sides are labelled, the seats do not lean towards the wrong labels."""
    votes = frame.scene.votes
    labels = [_labels(frame, side) for side in ("for", "against")]
    labelled = [[text.piece.lines[0] for text in texts] for texts in labels]
    seated = [
        [seats[name].box for name, vote in votes.items() if sign * vote["stance"] > 0]
        for sign in (1, -1)
    ]
    if all(labelled) and all(seated):
        (across, down), (seats_across, seats_down) = _apart(*labelled), _apart(*seated)
        opposed = -(across * seats_across + down * seats_down)
        lean = opposed / (math.hypot(across, down) or 1)
        # Seats that are not sorted into sides lean a little one way by chance.
        if lean > math.hypot(across, down) / 3 > frame.scene.size[0] / 12:
            yield Finding(
                "sides",
                f"The seats that voted for it are on the side labelled {labels[1][0]}, "
                "and the others opposite. Swap the labels or the seats.",
            )


def _tallies(frame: Frame) -> Iterator[Finding]:
    """A number on the line of a side's label is that side's votes, their sum or their share."""
    stances = [vote["stance"] for vote in frame.scene.votes.values()]
    for side, sign in (("for", 1), ("against", -1)):
        own = [sign * stance for stance in stances if sign * stance > 0]
        true = {len(own), sum(own), round(100 * len(own) / (len(stances) or 1))}
        for label in _labels(frame, side):
            reach = label.piece.lines[0].grown(_TALLY_PX, -label.piece.font_px / 2)
            near = (text for text in frame.texts if text.is_seen and not text.piece.gap_to(reach))
            counts = {int(n) for text in near for n in text.reading.numbers if n.isdecimal()}
            if counts and not counts & true:
                said = f"{min(counts)} is shown beside {label}, but that side has {len(own)} votes."
                yield Finding("tally", said)


def _labels(frame: Frame, side: str) -> list[Text]:
    return [text for word in _words_for(frame, side) for text in frame.showing(word, len(word))]


def _words_for(frame: Frame, key: str) -> list[str]:
    words = frame.scene.view["words"]
    tables = (words, *(each for each in words.values() if isinstance(each, dict)))
    return [table[key] for table in tables if key in table]


def _apart(these: Sequence[Box], those: Sequence[Box]) -> tuple[float, float]:
    across, down = (
        fmean(box.centre[axis] for box in these) - fmean(box.centre[axis] for box in those)
        for axis in (0, 1)
    )
    return across, down


def _crowd(frame: Frame) -> Iterator[Finding]:
    view = frame.scene.view
    listed = {mark.agent: mark for mark in frame.tap if mark.kind == "agent"}
    marks = [mark for name, mark in listed.items() if name in view["agents"]]
    seated = {name for sitting in view["sittings"] for name in sitting["seats"]}
    if missing := sorted(view["agents"].keys() - seated - listed.keys()):
        said = f"tap() leaves out {len(missing)} agents, such as {missing[0]}. Draw and list each."
        yield Finding("agents", said)
    elif (seen := sum(frame.screenshots.has_body(m.box) for m in marks)) < _AGENTS_SEEN * len(
        marks
    ):
        said = f"Only {seen} of {len(marks)} agents can be seen where tap() says that they are."
        yield Finding("agents", f"{said} At least half must be.")
    yield from _sizes(frame, [mark for mark in marks if mark.agent not in seated], "agent")


def _tapped_texts(frame: Frame) -> Iterator[Finding]:
    remark = frame.scene.ending_in("remark")
    for mark in (each for each in frame.tap if each.kind == "text" and each.text.strip()):
        there = (text.piece.text for text in frame.texts if text.piece.gap_to(mark.box) < 2)
        start = plain(mark.text).rstrip("….")[:_NAME_CHARS].replace(" ", "")
        if start not in plain(" ".join(there)).replace(" ", ""):
            said = f"tap() reports the text {quoted(mark.text)}, but it is not shown in that box."
            yield Finding("tap", said)
        is_latest = remark and plain(remark["said"]) in frame.vocabulary.read(mark.text).values
        if remark and is_latest and mark.agent not in (None, remark["agent"]):
            said = f"The latest remark is {remark['agent']}'s, but is given to another agent."
            yield Finding("speaker", said)


def _marks_in(text: Text) -> list[str]:
    numbers = text.reading.numbers if text.is_seen else ()
    return [number for number in numbers if number[0] in "+-" and number[1:].isdecimal()]
