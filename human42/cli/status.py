"""`human42 status`."""

from collections.abc import Iterable, Iterator
from typing import Final

from rich.text import Text

from contract.control import HOLDS
from contract.figures import dollars
from contract.money_views import Runway
from contract.steps import ENGINE_QUEUE
from contract.views import BudgetView, ModelView
from contract.wording import budget_wording as money
from contract.wording import control_wording, money_wording, recovery_wording
from domains.billing.polls import read_polling
from domains.billing.queries import read_runway
from domains.operations.disk_forecast import read_disk_forecast
from domains.operations.recovery import copy_failures
from domains.operations.status import read_status
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from human42.cli.quick_status import Report, show_report
from human42.cli.releases import release_entries

_DAYS_SHOWN: Final = 7


async def status(out: Output) -> None:
    async with as_owner() as owner:
        report = await read_report(owner)
    show_report(out, report)


async def read_report(owner: Owner) -> Report:
    async with owner.database.snapshot() as connection:
        view = await read_status(connection)
        failures = await copy_failures(connection)
        disk = await read_disk_forecast(connection)
        takes_money = (await read_polling(connection)).attempted_at is not None
        income = _income(view.budget, await read_runway(connection)) if takes_money else []
    address, safety = owner.address, view.recovery
    counts = ", ".join(f"{count:,} {name}" for name, count in view.thoughts.items() if count)
    activity = "thinking" if view.tick_open else "resting"
    if not view.condition.can_think:
        activity = "not thinking"
    if view.waiting_for:
        activity = f"waiting for the {' and the '.join(view.waiting_for)}"
    if any(each.holds(ENGINE_QUEUE) for each in view.incidents):
        activity = "held"
    holds = [each for each in view.incidents if each.kind in HOLDS]
    lines = [
        Entry("World", f"{owner.folders.home}, at {address.url}"),
        *release_entries(owner.folders),
        Entry("Temporal", address.temporal_ui_url or address.temporal_address),
        Entry("Tick", f"{view.tick}, {activity}"),
        *entries("Problem", (Text(problem, "red") for problem in view.condition.problems)),
        *entries("Incident", (Text(control_wording.state(e), "red") for e in holds)),
        Entry("Pace", money.pace(view)),
        Entry("Roster", f"{view.agents} agents"),
        Entry("Thoughts", counts or "none yet"),
        Entry("Log", f"{view.events:,} events"),
        Entry("Spent", money.spending(view.budget)),
        *_money(view.budget),
        *income,
        *entries("Models", map(_model, view.models)),
        *entries(
            "Copies",
            [*map(recovery_wording.copy_state, safety.copies)] or [recovery_wording.NO_COPY],
        ),
        *entries("Drill", [recovery_wording.drill_state(safety.drill)] if safety.drill else []),
        *entries("Disk", [recovery_wording.disk_state(disk)] if disk else []),
    ]
    if since := safety.spending_unstated_since:
        failures.append(recovery_wording.unstated(since))
    if view.unstaffed:
        lines.append(Entry("Unstaffed", ", ".join(view.unstaffed)))
    lines += entries("Note", failures + owner.unapplied())
    result = view.wire() | {"url": address.url, "disk": disk and disk.wire()}
    return {"lines": [line.wire() for line in lines], "result": result}


def _model(model: ModelView) -> Text:
    state = (f" ({money.model_state(model)})", "red" if model.reason else "dim")
    return Text.assemble(f"{model.name}: {', '.join(model.card.roles)}", state)


def _income(budget: BudgetView, runway: Runway) -> list[Entry]:
    return [
        Entry("Income", f"{money_wording.amount(budget.income_micros)} this month"),
        Entry("Runway", Text(money_wording.runway(runway), "red" if runway.hungry else "")),
    ]


def _money(budget: BudgetView) -> Iterator[Entry]:
    def listed(totals: Iterable[tuple[object, int]]) -> list[str]:
        return [f"{name}: {dollars(micros)}" for name, micros in totals]

    shares = (each for each in budget.sub_caps if each.cap_micros)
    yield from entries("Shares", (f"{each.name}: {money.sub_cap(each)}" for each in shares))
    by_day = sorted(money.totals(budget.spend, lambda row: row.day).items())
    yield from entries("By day", listed(by_day[-_DAYS_SHOWN:]))
    yield from entries(
        "By role", listed(money.totals(budget.spend, lambda r: r.role).most_common())
    )
    by_model = money.totals(budget.spend, lambda row: row.model)
    yield from entries("By model", listed(by_model.most_common()))
