"""What `doctor` checks of a running world, and of the services outside it."""

import secrets
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from pathlib import Path

from pydantic import ValidationError
from temporalio.client import WorkflowExecutionStatus, WorkflowFailureError
from temporalio.service import RPCError

from contract import recovery
from contract.control import HOLDS
from contract.runs import RunResult
from contract.shape import rfc3339
from contract.steps import ENGINE_QUEUE, MIND_ID, RUNNER_QUEUE
from contract.wording import control_wording, recovery_wording
from contract.wording.budget_wording import model_state, refusal
from domains.operations.calls import standing_refusals
from domains.operations.outbox import channel_failures
from domains.operations.recovery import copy_failures
from domains.operations.status import read_status
from domains.roster.stock_renderer import stock_update
from domains.world.queries import PROCESSES, absent_processes, read_roster_commit
from human42.cli.checks.connecting import check_connecting
from human42.cli.owner import Owner
from human42.stack.address import Address
from human42.stack.ports import accepts_at
from substrate.db.database import Database
from substrate.gate.jobs import present_hosts
from substrate.git.trees import differs_from
from substrate.settings.forges import ForgeAccess
from substrate.settings.schema import Settings
from workers.findings import Check, either, failed, note, ok
from workers.temporal import connect_to


async def check_world(owner: Owner) -> AsyncIterator[Check]:
    address, logs = owner.address, owner.folders.logs
    async with owner.database.snapshot() as connection:
        status = await read_status(connection)
        commit = await read_roster_commit(connection)
        no_runner = await absent_processes(connection, ["runner"])
        failures = await copy_failures(connection)
        unreached = await channel_failures(connection)
        refusals = await standing_refusals(connection)
    yield ok("database", f"{status.events:,} events")
    for sentence in owner.unapplied():
        yield note("config", sentence)
    alive = await _mind_is_running(address)
    yield either("temporal", alive, "the Mind is running", f"The Mind is not running. See {logs}.")
    up = {str(name): name not in status.waiting_for for name in PROCESSES}
    up["gate"] = await accepts_at(f"//{address.gate_address}")
    up |= {"runner": not no_runner, "api": await accepts_at(address.local_url)}
    for name, present in up.items():
        log = f"{logs / name}.log" if address.pid else "its log"
        yield either(name, present, "running", f"It is not running. See {log}.")
    if address.no_api_sandbox:
        yield note("sandbox", address.no_api_sandbox)
    elif address.pid:
        yield ok("sandbox", "the api cannot read the providers' keys")
    if up["api"]:
        async for check in check_connecting(address, owner.folders):
            yield check
    held = any(each.holds(q) for each in status.incidents for q in (ENGINE_QUEUE, RUNNER_QUEUE))
    if alive and up["engine"] and up["runner"] and not held:
        yield await check_canary(address)
    for problem in status.condition.problems:
        yield failed("incident", problem)
    for hold in (each for each in status.incidents if each.kind in HOLDS):
        yield note("incident", control_wording.state(hold))
    for call in refusals:
        told = f"{refusal(call)} To read it, run: human42 calls {call.id}"
        yield failed("model", told)
    for channel, failure in unreached.items():
        yield failed("messages", f"{channel}: {failure}")
    for model in status.models:
        trouble = f"{model.name} is {model_state(model)}."
        if since := model.reason == "restored" and status.recovery.spending_unstated_since:
            trouble = f"{model.name} is set aside. {recovery_wording.unstated(since)}"
        elif model.state == "suspended":
            trouble += f" Correct its prices, then run: human42 models resume {model.name}"
        if model.state == "failed_over" or model.reason == "hourly_budget":
            yield note("model", trouble)
        else:
            yield either("model", model.state == "ok", model.name, trouble)
    for check in _safety(status.recovery, failures, logs):
        yield check
    if differs_from(owner.folders.roster, commit):
        edited = f"{owner.folders.roster} has edits. To load them, run: human42 agents apply"
        yield note("roster", edited)
    else:
        yield ok("roster", f"{status.agents} agents, at {commit[:12]}")
    if (update := stock_update(owner.folders.roster, commit)) and update.obstacles:
        held_back = "This release's renderer does not fit the mind's. Run: human42 renderer status"
        yield note("renderer", held_back)


async def check_outside(settings: Settings, database: Database) -> AsyncIterator[Check]:
    hosts = list(dict.fromkeys(host for provider in settings.providers for host in provider.hosts))
    async with database.autocommit() as connection:
        present = await present_hosts(connection, hosts)
    for host in hosts:
        absent = f"{host} is not dialling in. Check its worker, its model server and the gate."
        yield either("inference", host in present, f"{host} is dialling in", absent)
    for mirror in settings.mirrors:
        yield await check_mirror(mirror, database)


async def check_mirror(mirror: ForgeAccess, database: Database) -> Check:
    # Imported here, since most worlds have no mirror.
    from domains.changes.mirror.state import mirror_key, read_mirror

    async with database.autocommit() as connection:
        state = await read_mirror(connection, mirror_key(mirror))
    if state.failure and state.failed_at:
        message = f"At {rfc3339(state.failed_at)}: {state.failure}"
        return failed(mirror.kind, message)
    if state.commit is None:
        return note(mirror.kind, "Nothing has been mirrored yet.")
    return ok(mirror.kind, f"{mirror.repository} has {state.commit[:12]}")


def _safety(view: recovery.RecoveryView, failures: list[str], logs: Path) -> Iterator[Check]:
    for failure in failures:
        yield failed("copies", failure)
    for copy in () if failures else view.copies:
        yield ok("copies", recovery_wording.copy_state(copy))
    if view.drill:
        told = recovery_wording.drill_state(view.drill)
        remedy = f"See {logs / 'broker.log'}, then run: human42 snapshot --drill"
        yield either("drill", view.drill.passed, told, f"{told} {remedy}")


async def _mind_is_running(address: Address) -> bool:
    try:
        client = await connect_to(address)
        mind = await client.get_workflow_handle(MIND_ID).describe()
    except (RuntimeError, RPCError):
        return False
    return mind.status == WorkflowExecutionStatus.RUNNING


async def check_canary(address: Address) -> Check:
    client = await connect_to(address)
    try:
        run = RunResult.model_validate_json(
            await client.execute_workflow(
                "Canary",
                id=f"canary-{secrets.token_hex(4)}",
                task_queue=ENGINE_QUEUE,
                execution_timeout=timedelta(minutes=2),
            )
        )
    except (WorkflowFailureError, ValidationError):
        return failed("canary", "No runner checked a trial patch.")
    if run.fault == "no_sandbox":
        blocked = "The runner has no working bubblewrap, so patches to hooks will wait."
        return note("canary", blocked)
    passed = run.state == "completed" and all(run.results.values())
    return either(
        "canary",
        passed,
        "a trial patch passed its checks in the sandbox",
        "A sound trial patch failed its checks.",
    )
