"""One small, harmless call of each kind that a model's roles will have it make."""

import io
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import Final

from PIL import Image

from contract.parameters import ModelCard
from contract.text import Untrusted
from contract.vocabulary import EMBEDDED_PROVIDER, ModelRole
from domains.models.questions import implementer, judging
from mind.brief import Brief
from substrate.llm.model import PROBE_TEXT, Model
from substrate.settings.models import ENCODER_PROVIDER

Probe = Callable[[Model], Awaitable[object]]

_SEAT: Final = Brief(
    agent="gardener",
    persona=Untrusted("You look after a park."),
    model="",
    subject=PROBE_TEXT,
    kind="proposal",
    sampling_seed=0,
    colleagues=["treasurer"],
)
_DECIDING: Final = replace(
    _SEAT,
    subject=Untrusted("Which tree should we plant?"),
    kind="decision",
    form="options",
    options=[Untrusted("An oak"), Untrusted("An elm")],
)
_WISH: Final = Untrusted("Make the gardener more patient.")
_OF_ROLE: Final[dict[ModelRole, dict[str, Probe]]] = {
    "assessor": {"assessment": lambda model: model.assess(PROBE_TEXT)},
    "agent": {
        "remark": lambda model: model.remark(_SEAT),
        "vote": lambda model: model.vote(_SEAT),
        "scores": lambda model: model.score(_DECIDING),
    },
    "implementer": {
        "plan": lambda model: model.ask(
            implementer.plan(0, named=["gardener"], roster=(), thought=_WISH, feedback=None),
            implementer.single_step(0, _WISH, ["gardener"]),
        )
    },
    "reviewer": {
        "review": lambda model: model.ask(
            judging.review(
                thought=_WISH,
                diff=Untrusted("+You wait for the seasons."),
                agent=None,
                persona=None,
                reverting=False,
                about=None,
            )
        )
    },
    "grader": {
        "picture": lambda model: model.ask(judging.read_picture(_blank_png(), ["winner"], ()))
    },
}


def _blank_png() -> bytes:
    Image.new("RGB", (64, 64)).save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def probes_for(card: ModelCard, *, every_kind: bool) -> dict[str, Probe]:
    """By kind of call. The embedded models are slow, and are known to take every kind."""
    probes: dict[str, Probe] = {"moderation": lambda model: model.probe()}
    if every_kind and card.provider not in (EMBEDDED_PROVIDER, ENCODER_PROVIDER):
        for role in card.roles:
            probes |= _OF_ROLE.get(role, {})
    return probes
