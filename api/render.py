"""Turns a template into a page. Untrusted text renders only through a quoting filter."""

import re
from collections.abc import Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Final

from fastapi.responses import HTMLResponse
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from api.forms import FormState
from contract import figures
from contract.control import HOLDS
from contract.evidence import CONTEXT_MAX_CHARS
from contract.features import FEATURE_MAX, FEATURE_MEANINGS
from contract.shape import rfc3339
from contract.text import (
    printable,
    quote_diff_for_page,
    quote_for_page,
    quote_for_terminal,
    quote_lines_for_page,
    shortened,
)
from contract.vocabulary import OPEN_STAGES, STANCE_MAX, THOUGHT_MAX_CHARS
from contract.wording import (
    budget_wording,
    control_wording,
    decision_wording,
    feedback_wording,
    message_wording,
    money_wording,
    recovery_wording,
    render_wording,
    renderer_wording,
    task_wording,
    thought_wording,
)
from substrate.db.texts import new_id
from substrate.renderer.files import stock_id

FOLLOW_SECONDS: Final = 5
# Text cannot match this, since its quotation marks are escaped.
_LINK_TO_THIS_SITE: Final = re.compile(r' (?:href|src|action)="(?=/)')


@dataclass(frozen=True)
class Offered:
    """What this world has beyond every other, which any page's frame may link to."""

    money: bool = False
    accounts: bool = False
    identity_provider: bool = False
    root_path: str = ""


OFFERED: Final = ContextVar("offered", default=Offered())  # noqa: B039  (it is frozen)

_TEMPLATES: Final = Environment(
    loader=PackageLoader("api"),
    undefined=StrictUndefined,
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.policies["json.dumps_kwargs"] = {}
_TEMPLATES.filters |= {
    "quote": quote_for_page,
    # For a title or an attribute, where the template's own escaping does the rest.
    "quote_plainly": quote_for_terminal,
    "quote_inside": lambda text: quote_for_terminal(text)[1:-1],
    # For an element that is set apart as a file's own text, and keeps its lines.
    "as_source": lambda text: printable(text.unquoted),
    "shortened": shortened,
    "printable": printable,
    "quote_lines": quote_lines_for_page,
    "quote_diff": quote_diff_for_page,
    "breakable": lambda name: Markup("/<wbr>").join(name.split("/")),
    "rfc3339": rfc3339,
    "thousands": "{:,}".format,
}
_TEMPLATES.globals |= {
    "form_state": FormState.of,
    "new_id": new_id,
    "stock_renderer": stock_id,
    "CONTEXT_MAX_CHARS": CONTEXT_MAX_CHARS,
    "wording": thought_wording,
    "drawing": renderer_wording,
    "rendering": render_wording,
    "figures": figures,
    "money": budget_wording,
    "paying": money_wording,
    "recovery": recovery_wording,
    "changing": task_wording,
    "control": control_wording,
    "messaging": message_wording,
    "asking": feedback_wording,
    "deciding": decision_wording,
    "FEATURE_MAX": FEATURE_MAX,
    "FEATURE_MEANINGS": FEATURE_MEANINGS,
    "FOLLOW_SECONDS": FOLLOW_SECONDS,
    "HOLDS": HOLDS,
    "OPEN_STAGES": OPEN_STAGES,
    "STANCE_MAX": STANCE_MAX,
    "THOUGHT_MAX_CHARS": THOUGHT_MAX_CHARS,
}


def page(
    template: str, /, *, status: int = 200, headers: Mapping[str, str] | None = None, **facts: Any
) -> HTMLResponse:
    return HTMLResponse(rendered(template, **facts), status, headers)


def rendered(template: str, /, **facts: Any) -> str:
    offered = OFFERED.get()
    html = _TEMPLATES.get_template(f"{template}.html").render(facts, offered=offered)
    if root := escape(offered.root_path):
        return _LINK_TO_THIS_SITE.sub(lambda link: f"{link[0]}{root}", html)
    return html


def personal(*, follow: bool) -> dict[str, str]:
    """Headers for a page that differs by visitor and, if they asked, reloads itself."""
    reload = {"refresh": str(FOLLOW_SECONDS)} if follow else {}
    return {"cache-control": "private, no-cache"} | reload
