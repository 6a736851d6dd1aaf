"""Turns a framing into chat messages. Untrusted text renders only through a quoting filter."""

from collections.abc import Callable
from functools import partial
from typing import Any, Final

from jinja2 import (
    ChoiceLoader,
    Environment,
    FunctionLoader,
    PackageLoader,
    StrictUndefined,
    TemplateSyntaxError,
)

from contract.errors import InvalidRequest, nearest
from contract.text import quote_as_own_turn, quote_code_for_prompt, quote_for_prompt, shortened
from contract.vocabulary import RECALLED_MAX_CHARS

Message = dict[str, str]


def spoken(agent: str) -> str:
    return agent.replace("-", " ").title()


_SHIPPED: Final = PackageLoader("prompts", "framings")
_REPLACED: Final[dict[str, str]] = {}
_WANTED: Final[set[str]] = set()


def _replacement(name: str) -> str | None:
    _WANTED.add(name)
    return _REPLACED.get(name)


_FRAMINGS: Final = Environment(
    loader=ChoiceLoader([FunctionLoader(_replacement), _SHIPPED]),
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
    autoescape=False,  # noqa: S701  (prompts are not HTML)
)
_FRAMINGS.filters |= {
    "quote": quote_for_prompt,
    "quote_lines": partial(quote_for_prompt, lines=True),
    "quote_code": quote_code_for_prompt,
    "own_turn": quote_as_own_turn,
    "brief": lambda text: shortened(text, RECALLED_MAX_CHARS),
    "spoken": spoken,
}


def render(framing: str, **facts: Any) -> list[Message]:
    """A framing writes each message as `{% call say("user") %}...{% endcall %}`."""
    messages: list[Message] = []

    def say(role: str, caller: Callable[[], str]) -> str:
        messages.append({"role": role, "content": caller().strip()})
        return ""

    _FRAMINGS.get_template(f"{framing}.j2").render(say=say, **facts)
    return messages


def replace_framing(framing: str, source: str) -> None:
    """For a fork, whose process it changes for good. It must come before anything is rendered."""
    shipped = [name.removesuffix(".j2") for name in _SHIPPED.list_templates()]
    if framing not in shipped:
        raise InvalidRequest(
            f"No prompt is called {framing[:50]!a}.", f"Did you mean '{nearest(framing, shipped)}'?"
        )
    try:
        _FRAMINGS.compile(source)
    except TemplateSyntaxError as error:
        raise InvalidRequest(
            f"The prompt for {framing}, line {error.lineno}: {error.message}",
            f"Start from a copy of prompts/framings/{framing}.j2.",
        ) from None
    _REPLACED[f"{framing}.j2"] = source


def require_replacements_used() -> None:
    """A fork whose prompt no seat read would seem to show that the prompt makes no difference."""
    if name := min(_REPLACED.keys() - _WANTED, default=None):
        used = ", ".join(sorted(each.removesuffix(".j2") for each in _WANTED)) or "none"
        raise InvalidRequest(
            f"No seat read the prompt {name.removesuffix('.j2')}.", f"The fork used: {used}."
        )
