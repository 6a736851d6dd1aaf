"""`human42 workload sandboxes list`, `cleanup` and `check`."""

import secrets
from datetime import timedelta
from typing import Literal

from pydantic import ValidationError
from temporalio.client import WorkflowFailureError

from contract.errors import Unavailable
from contract.figures import counted, moment
from contract.runs import SandboxOrder, SandboxReport
from contract.steps import ENGINE_QUEUE
from contract.text import quote_for_terminal
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.stack.address import find_world
from substrate.settings.folders import Folders
from workers.temporal import connect_to

Act = Literal["list", "cleanup", "canary"]


async def _ask(act: Act) -> SandboxReport:
    """Raises Unavailable if none answers, or if it answers with a trouble."""
    client = await connect_to(find_world(Folders.from_environment()))
    try:
        report = SandboxReport.model_validate_json(
            await client.execute_workflow(
                "Sandboxes",
                SandboxOrder(act=act),
                id=f"sandboxes-{secrets.token_hex(4)}",
                task_queue=ENGINE_QUEUE,
                execution_timeout=timedelta(minutes=11),
            )
        )
    except (WorkflowFailureError, ValidationError):
        remedy = "Check that one is connected, and that the mind is not held."
        raise Unavailable("No runner answered.", remedy, commands=["doctor"]) from None
    if report.trouble:
        raise Unavailable(
            f"The runner's sandbox ({report.isolation}) does not work: "
            f"{quote_for_terminal(report.trouble)}",
            "Mend that on the runner's host, or choose another isolation under [runner].",
        )
    return report


async def list_sandboxes(out: Output) -> None:
    report = await _ask("list")
    _say(out, report, f"The runner uses {report.isolation}, and has")
    out.done(report.wire(), ["workload sandboxes cleanup"])


async def cleanup(out: Output) -> None:
    report = await _ask("cleanup")
    _say(out, report, "Removed")
    out.done(report.wire())


async def check(out: Output) -> None:
    report = await _ask("canary")
    out.say(f"A trial job ran as it should in a sandbox ({report.isolation}).")
    out.done({"isolation": report.isolation})


def _say(out: Output, report: SandboxReport, opening: str) -> None:
    out.say(f"{opening} {counted(report.count, 'sandbox')}.")
    for each in report.sandboxes:
        out.say(
            Entry("In use" if each.in_use else "Left over", f"{each.name}, of {moment(each.since)}")
        )
    if (more := report.count - len(report.sandboxes)) > 0:
        out.say(Entry("", f"and {more:,} more"))
