"""`human42 models list`, `check` and `resume`."""

from collections import Counter
from collections.abc import Sequence
from contextlib import aclosing

from rich.table import Table
from rich.text import Text

from contract.errors import Unavailable
from contract.figures import exact_dollars
from contract.parameters import ModelCard
from contract.text import quote_for_terminal
from contract.views import CheckedModel, ModelView
from contract.wording import budget_wording as money
from domains.budget.model_states import resume_provider
from domains.operations.status import read_status
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.stack.address import NotRunning
from human42.stack.one_off_workers import run_one_off
from human42.stack.progress import Progress
from mind.lineage import unstaffed
from substrate.db.log import appending
from substrate.settings.folders import Folders
from substrate.settings.loading import load_settings
from substrate.settings.registry import omissions, pairs


async def list_models(out: Output) -> None:
    settings = load_settings(Folders.from_environment().config)
    configured = [pair.card for pair in pairs(settings)]
    notes = omissions(settings)
    try:
        async with as_owner() as owner, owner.database.snapshot() as connection:
            models = (await read_status(connection)).models
            notes += owner.unapplied()
    except NotRunning:
        models = tuple(ModelView(name=c.name, card=c, state="ok", agents=0) for c in configured)
        notes.append("The spread of the roster and each model's fit show while the world runs.")
    cards = [model.card for model in models]
    table = registry_table("Agents", "Fit", "State")
    for model in models:
        voices = (str(model.agents), money.fit(model.fit)) if model.agents else ("", "")
        table.add_row(*registry_row(model.card), *voices, money.model_state(model))
    out.say(table, "")
    spread = _spread(models)
    shares = (
        f"{family} {100 * count // spread.total()}%" for family, count in spread.most_common()
    )
    out.say(*entries("Spread", [", ".join(shares)] if spread else []))
    out.say(*entries("Unstaffed", [", ".join(roles)] if (roles := unstaffed(cards)) else []))
    out.say(*entries("Note", notes))
    result = {"models": [model.wire() for model in models], "spread": spread}
    out.done(result | {"unstaffed": roles, "notes": notes}, ["models check"])


def registry_table(*more: str) -> Table:
    columns = ("Model", "Family", "Roles", "In / out per Mtok", *more)
    table = Table(*columns, box=None, pad_edge=False)
    for column in table.columns:
        column.overflow = "fold"
    return table


def registry_row(card: ModelCard) -> tuple[str, ...]:
    read = card.prices.input_micros_per_mtok
    written = card.prices.output_micros_per_mtok
    price = "free" if card.prices.free else f"{exact_dollars(read)} / {exact_dollars(written)}"
    return card.name, card.family, ", ".join(card.roles), price


def _spread(models: Sequence[ModelView]) -> Counter[str]:
    spread: Counter[str] = Counter()
    for model in models:
        spread[model.card.family] += model.agents
    return +spread


async def check(out: Output) -> None:
    folders = Folders.from_environment()
    settings = load_settings(folders.config)
    checked: list[CheckedModel] = []
    async with aclosing(run_one_off("check", settings, folders, Progress(out.aside))) as checking:
        async for line in checking:
            checked.append(CheckedModel.model_validate_json(line))
            out.say(*_outcome(checked[-1]))
    warnings = omissions(settings) + [
        f"The key for '{provider}' has no spending limit at the provider. Give it one there: "
        "the cap here cannot hold a key that leaks."
        for provider in dict.fromkeys(each.provider for each in checked if each.key_is_unlimited)
    ]
    out.say(*(Entry("Warning", Text(warning, "yellow")) for warning in warnings))
    result = {"models": [model.wire() for model in checked], "warnings": warnings}
    if failed := [model.name for model in checked if model.failure]:
        cause = f"{len(failed)} of {len(checked)} models gave no valid reply: {', '.join(failed)}."
        out.fail(Unavailable(cause, f"Mend or remove them in {folders.config}."), result)
    out.done(result, ["models list"])


def _outcome(model: CheckedModel) -> list[Entry]:
    if model.failure is None:
        return [Entry("Answered", f"{model.name}, in {model.milliseconds / 1000:.1f} s")]
    told = f"{model.name}, on a call for {model.call}: {money.TROUBLE[model.failure]}."
    failed = Entry("Failed", Text(told, "red"))
    return [failed, *entries("", [quote_for_terminal(model.reply)] if model.reply else [])]


async def resume(out: Output, provider: str) -> None:
    async with as_owner() as owner, appending(owner.database) as log:
        await resume_provider(log, provider)
    out.say(f"'{provider}' may be called again.")
    out.done({"provider": provider}, ["models check"])
