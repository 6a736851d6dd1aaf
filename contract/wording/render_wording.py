"""What the substrate says about the render gate and the render grader, in fixed words."""

from collections.abc import Callable, Sequence
from typing import Final

from contract.render import Asked, GradedAnswer, Moment, RenderMeasures, RenderView, Side

MOMENT: Final[dict[Moment, str]] = {
    "speaking": "a seat speaking",
    "graduated": "a thought that graduates",
    "abandoned": "a thought that is abandoned",
}
QUESTION: Final[dict[Asked, str]] = {
    "speaker": "Who is speaking?",
    "winner": "Which side won?",
    "keenest": "Who voted most strongly for it?",
    "opponent": "Who voted most strongly against it?",
}
UNGRADED: Final = "No render grader has read its pictures."
NO_BROWSER: Final = (
    "Its checks are blocked: the runner has no working browser to draw it in. On the runner's "
    "host, install Chromium (apt-get install chromium) and the extra 'render' "
    "(pip install 'human42[render]'). The runner's log says what is wrong."
)

_MEASURES: Final[dict[str, Callable[[RenderMeasures], str]]] = {
    "Legibility": lambda measured: f"{measured.legible_milli / 1000:.0%}",
    "Lowest contrast": lambda measured: f"{measured.contrast_milli / 1000:.1f}",
    "Smallest text": lambda measured: f"{measured.smallest_text_px} px",
    "Most of a text covered": lambda measured: f"{measured.covered_milli / 1000:.0%}",
    "Accessibility faults": lambda measured: str(measured.axe_violations),
    "Frame cost against stock": lambda measured: f"{measured.frame_cost_percent}%",
    "Size": lambda measured: f"{measured.size_bytes / 1000:.1f} kB",
}


def rows(render: RenderView) -> list[tuple[str, str, str]]:
    """Each measure and score, before and after."""
    measured = [
        (name, told(render.before) if render.before else "unknown", told(render.after))
        for name, told in _MEASURES.items()
    ]
    if answers := render.answers:
        right = _right(answers, "before"), _right(answers, "after")
        measured.append(("The grader's right answers", *right))
    return measured


def graded(model: str, answers: Sequence[GradedAnswer]) -> str:
    return (
        f"The render grader, {model}, read its pictures. It got {_right(answers, 'before')} "
        f"answers right without the patch, and {_right(answers, 'after')} with it."
    )


def lost_answer(answer: GradedAnswer) -> str:
    return (
        f'From a picture of {MOMENT[answer.moment]}, a stranger could answer "'
        f'{QUESTION[answer.asked]}" before this patch, and cannot with it.'
    )


def _right(answers: Sequence[GradedAnswer], side: Side) -> str:
    return f"{sum(getattr(each, side) for each in answers)} of {len(answers)}"
