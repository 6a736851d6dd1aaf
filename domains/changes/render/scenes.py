"""What the render gate shows a renderer: the showreel's committees, and hard cases made of them."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import cycle
from pathlib import Path
from typing import Any, Final

from contract.figures import signed
from contract.render import PICTURE_SIZE, Moment
from contract.views import VerdictView
from contract.vocabulary import SPEECH_MAX_CHARS, THOUGHT_MAX_CHARS, Outcome
from contract.wording import renderer_wording, thought_wording

Json = dict[str, Any]
Size = tuple[int, int]

RECORDED: Final = Path(__file__).with_name("recorded.json")
_PHONE: Final = (360, 560)
_WIDE: Final = (1920, 900)
_SIZES_PERCENT: Final = (100, 200, 70, 140, 50, 120, 85, 170, 100, 60, 110)
_WON: Final = (4, -3, 6, 9, 0, -8, 5, 3, 7)
_LOST: Final = (-5, 2, -6, -10, -4, 8, -7, -3, -9)
_CROWD: Final = 200


@dataclass(frozen=True)
class Scene:
    name: str
    size: Size
    view: Json
    pictured: Moment | None = None

    @property
    def main(self) -> Json:
        """With no sitting, an empty one."""
        return next(iter(self.view["sittings"]), {"seats": [], "lines": []})

    @property
    def votes(self) -> dict[str, Json]:
        return {line["agent"]: line for line in self.main["lines"] if line["act"] == "vote"}

    def ending_in(self, act: str) -> Json | None:
        """Its latest line, if that is of this kind."""
        return next((line for line in self.main["lines"][-1:] if line["act"] == act), None)

    def __str__(self) -> str:
        return f"{self.name} ({self.size[0]} by {self.size[1]} px)"


@cache
def still_scenes() -> list[Scene]:
    """In order. Each follows another committee's, so that what is left over from that shows."""
    agents, recorded = _recorded()
    first, second, third, *_ = recorded
    sized, crowd = _agents(len(agents)), _agents(_CROWD)
    won, lost = _made(first, _WON, sized), _made(second, _LOST, sized)
    wordy = _made(third, _LOST, sized, wordy=True)
    full = _made(third, (*_WON, *_LOST, *_WON[:7]), crowd)
    void = _until(won, "sealed", 3)
    del void["text"]
    label = thought_wording.no_quorum(3, len(_WON))
    void["lines"].append(_line(void, "verdict", label, outcome="void"))
    paid = _until(won, "remark", 1)
    paid["lines"] += [
        _line(paid, "pass", thought_wording.passed(passer := paid["seats"][-1]), agent=passer),
        _line(paid, "blocked", thought_wording.blocked(passer, "timeout"), agent=passer),
        _line(paid, "aside", thought_wording.ASIDE, said="Please think of those who walk there."),
    ]
    others = [_until(second, "remark", 1), _until(first, "sealed", 2)]

    def scene(name: str, size: Size, who: Json, *sittings: Json) -> Scene:
        return Scene(name, size, _view(who, sittings, still=True))

    def picture(name: str, moment: Moment, sitting: Json) -> Scene:
        return Scene(name, PICTURE_SIZE, _view(sized, [sitting], still=True), moment)

    return [
        scene("a recorded verdict", _PHONE, agents, first),
        scene("the longest thought and remark", _PHONE, sized, _until(wordy, "remark", 2)),
        scene("four of nine votes revealed", _PHONE, sized, _until(lost, "vote", 4)),
        scene("a redacted thought with no quorum", _PHONE, sized, void),
        picture("a thought that is abandoned", "abandoned", lost),
        picture("a seat speaking", "speaking", _until(_made(third, _WON, sized), "remark", 2)),
        picture("a thought that graduates", "graduated", won),
        scene("every vote sealed", PICTURE_SIZE, agents, _until(second, "sealed", 5)),
        scene("a recorded answer to a question", PICTURE_SIZE, agents, third),
        scene("a visitor's paid remark", PICTURE_SIZE, sized, paid | {"kind": "change"}),
        scene("no committee", PICTURE_SIZE, agents),
        scene("25 seats and 200 agents", _WIDE, crowd, full, *others),
    ]


@cache
def moving_scenes() -> list[Scene]:
    """One committee among 200 agents, a line at a time."""
    crowd = _agents(_CROWD)
    sitting = _made(_recorded()[1][1], _LOST[::-1], crowd)
    return [
        Scene(
            "a committee in motion",
            PICTURE_SIZE,
            _view(crowd, [sitting | {"lines": sitting["lines"][: shown + 1]}], still=False),
        )
        for shown in range(len(sitting["lines"]))
    ]


def settling_scenes() -> list[Scene]:
    """A remark and a graduation as most visitors see them: with motion, and on a phone."""
    agents = _agents(len(_recorded()[0]))
    won = _made(_recorded()[1][0], _WON, agents)
    return [
        Scene(f"{name}, in motion", _PHONE, _view(agents, [sitting], still=False))
        for name, sitting in (("a seat speaking", _until(won, "remark", 2)), ("a graduation", won))
    ]


def pictured(moment: Moment) -> Scene:
    return next(scene for scene in still_scenes() if scene.pictured == moment)


@cache
def _recorded() -> tuple[Json, list[Json]]:
    stored = json.loads(RECORDED.read_text("utf-8"))
    sittings = [
        {name: committee[name] for name in ("text", "kind", "seats", "activation")}
        | {"ballot": ballot, "lines": list(committee["lines"].values())}
        for ballot, committee in stored["committees"].items()
    ]
    return stored["agents"], sittings


def _view(agents: Json, sittings: Sequence[Json], *, still: bool) -> Json:
    given = {"agents": agents, "waiting": 12, "sittings": list(sittings), "still": still}
    return given | {"words": renderer_wording.WORDS}


def _agents(count: int) -> Json:
    """The recorded ones, with as many twins as it takes, in every size that standing can give."""
    known = _recorded()[0]
    twins = {f"inner-{name}": agent for name, agent in known.items()}
    chosen = list((known | twins).items())[:count]
    return {
        name: agent | {"sizePercent": size, "standing": 10 * size}
        for (name, agent), size in zip(chosen, cycle(_SIZES_PERCENT), strict=False)
    }


def _made(recorded: Json, stances: Sequence[int], agents: Json, *, wordy: bool = False) -> Json:
    """A recorded committee with more seats, and with votes on both sides."""
    seats = list(dict.fromkeys([*recorded["seats"], *list(agents)[::7]]))[: len(stances)]
    activation = {
        name: recorded["activation"].get(name.removeprefix("inner-"), 0) for name in agents
    }
    made: dict[str, Any] = recorded | {"seats": seats, "activation": activation, "kind": "proposal"}
    lines = [
        _line(recorded, "seated", thought_wording.seated(len(seats))),
        *(line for line in recorded["lines"] if line["act"] == "remark"),
        *_ballot(recorded, dict(zip(seats, stances, strict=True))),
    ]
    if wordy:
        made["text"] = _filled(made["text"], THOUGHT_MAX_CHARS)
        lines = [
            line | {"said": _filled(line["said"], SPEECH_MAX_CHARS)} if "said" in line else line
            for line in lines
        ]
    return made | {"ballot": f"{made['ballot']}-{sum(stances)}", "lines": lines}


def _ballot(recorded: Json, stances: dict[str, int]) -> Iterator[Json]:
    for agent in stances:
        yield _line(recorded, "sealed", thought_wording.sealed(agent), agent=agent)
    for agent, stance in stances.items():
        label = thought_wording.voted(stance)
        yield _line(recorded, "vote", label, agent=agent, stance=stance, mark=signed(stance))
    mean_milli = 1000 * sum(stances.values()) // len(stances)
    outcome: Outcome = "graduated" if mean_milli >= 2000 else "abandoned"
    verdict = VerdictView(
        outcome=outcome,
        mean_milli=mean_milli,
        in_favour=sum(stance > 0 for stance in stances.values()),
        against=sum(stance < 0 for stance in stances.values()),
    )
    yield _line(recorded, "verdict", thought_wording.verdict(verdict), outcome=outcome)


def _line(sitting: Json, act: str, label: str, **facts: object) -> Json:
    return {"act": act, "at": sitting["lines"][-1]["at"], "label": label, **facts}


def _until(sitting: Json, act: str, count: int) -> Json:
    """As it stood after that many lines of one kind."""
    places = [place for place, line in enumerate(sitting["lines"]) if line["act"] == act]
    return sitting | {"lines": sitting["lines"][: places[:count][-1] + 1]}


def _filled(text: str, chars: int) -> str:
    return (f"{text} " * chars)[:chars].strip()
