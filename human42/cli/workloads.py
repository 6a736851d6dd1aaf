"""`human42 workload run`, `plan`, `list`, `show`, `logs`, `cancel` and `remove`."""

import asyncio
import json
import shlex
import sys
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from rich.text import Text

from contract.dollars import typed_usd
from contract.errors import Conflict, InvalidRequest, NotFound, Unavailable
from contract.plans import PLAN_MAX_BYTES
from contract.text import quote_lines_for_terminal
from contract.wording.workload_wording import CANCELLING, QUEUED
from contract.workloads import CHANGES_MAX_BYTES, OPEN_STATES, NewWorkload, WorkloadView
from domains.workloads import queries, service
from domains.workloads.plans import read_plan
from human42.cli import workload_lines as lines
from human42.cli.layout import Entry
from human42.cli.output import Output, require_place
from human42.cli.owner import Owner, as_owner, as_owner_of_any
from human42.cli.owners_database import owners_database
from human42.stack.progress import Progress
from substrate.db.connecting import DatabaseUnavailable
from substrate.db.database import Database
from substrate.git.bare_copy import BareCopy
from substrate.git.packs import has_uncommitted_changes, pack_of, shown_as
from substrate.temporary_folders import private_folder

_POLL_SECONDS: Final = 0.25


@dataclass(frozen=True)
class RunOptions:
    plan: Path
    repository: str
    base: str
    patch: Path | None
    wait: bool
    network: bool
    seconds: int | None
    max_cost: str | None


async def start(out: Output, options: RunOptions) -> None:
    purse_usd = None if options.max_cost is None else typed_usd(options.max_cost, "--max-cost")
    new = NewWorkload(
        plan=read_plan(_content_of(options.plan)),
        repository=shown_as(options.repository),
        network=options.network,
        seconds=options.seconds,
        max_cost_usd=purse_usd,
    )
    with out.aside.status("Reading the repository…"):
        pack = await asyncio.to_thread(pack_of, options.repository, options.base)
    if options.base == "HEAD" and has_uncommitted_changes(options.repository):
        out.aside.print("What you have not committed is left out.")
    waits = options.wait or options.patch is not None
    async with as_owner_of_any(Progress(out.aside)) if waits else as_owner() as owner:
        await _check_place(owner.database, options.patch)
        workload = await service.start(owner.database, new, pack)
        if waits:
            return await _follow(out, owner, workload, options.patch)
        view = await _read(owner.database, workload)
    out.say(*lines.heading(view))
    out.suggest("Follow it with:", following := f"workload show {workload} --wait")
    out.done(view.wire(), [following])


async def show(out: Output, workload: str, patch: Path | None, *, wait: bool) -> None:
    async with owners_database(out) as database:
        await _check_place(database, patch)
        view = await _read(database, workload)
        if view.ended_at or not (wait or patch):
            out.say(*lines.heading(view), *map(lines.stage, view.stages))
            return await _conclude(out, database, view, patch, must_complete=wait)
    async with as_owner_of_any(Progress(out.aside)) as owner:
        await _follow(out, owner, view.id, patch)


async def save_stage(out: Output, workload: str, stage: str, path: Path | None) -> None:
    if path is None:
        raise InvalidRequest("--stage chooses whose patch is written.", "Give --patch FILE too.")
    async with owners_database(out) as database:
        await _check_place(database, path)
        async with database.autocommit() as connection:
            path.write_bytes(patch := await queries.read_stage_patch(connection, workload, stage))
    told = "It is unverified. Apply it after those of the stages that it needs."
    out.say(Entry("Patch", str(path)), Entry("", told if patch else "It has changed nothing."))
    out.done({"patch": patch.decode(errors="surrogateescape")})


async def remove(out: Output, workload: str, *, yes: bool) -> None:
    out.confirm("Remove its plan, logs and patches, for good?", yes=yes)
    async with owners_database(out) as database:
        removed = await service.remove(database, workload)
    out.say("It is removed. Its decisions and model calls stay on record, and so do snapshots.")
    out.done({"removed": removed}, ["workload list"])


async def draft(out: Output, goal: str, repository: str | None) -> None:
    files = await asyncio.to_thread(_files_of, repository) if repository else []
    async with as_owner_of_any(Progress(out.aside)) as owner:
        workload = await service.start_draft(owner.database, goal, files)
        with out.aside.status("A model is drafting the plan…"):
            *_, view = [each async for each in _views(owner, workload)]
        if failure := view.stages[0].failure:
            raise Unavailable(failure.unquoted, "Check the models.", commands=["doctor"])
        async with owner.database.autocommit() as connection:
            (drafted,) = await queries.read_logs(connection, workload)
    out.console.print(drafted.log.unquoted, soft_wrap=True)
    out.aside.print("A model wrote this. Read it, save it, and give it to `human42 workload run`.")
    out.done({"plan": json.loads(drafted.log.unquoted)})


async def list_all(out: Output, limit: int) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        found = await queries.list_workloads(connection, limit)
    out.say(*map(lines.listed, found))
    if not found:
        out.say("There is no workload yet. Start one with `human42 workload run`.")
    out.done({"workloads": [each.wire() for each in found]})


async def logs(out: Output, workload: str, stage: str | None) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        found = await queries.read_logs(connection, workload, stage)
    for each in found:
        out.say(Text(each.stage, "bold"), *quote_lines_for_terminal(each.log))
    if not found:
        out.say("Nothing has been printed. A command's output is here once it has ended.")
    out.done({"logs": [each.wire() for each in found]})


async def cancel(out: Output, workload: str) -> None:
    async with owners_database(out) as database:
        view = await _read(database, await service.cancel(database, workload))
        with out.aside.status("Stopping its commands…"):
            while view.waiting == CANCELLING:
                await asyncio.sleep(_POLL_SECONDS)
                view = await _read(database, view.id)
    if view.ended_at:
        out.say(Entry("Workload", view.id), Entry("State", view.state))
    else:
        out.say("The world is not running. The workload is cancelled when it starts.")
    out.done(view.wire(), ["workload list"])


async def _follow(out: Output, owner: Owner, workload: str, patch: Path | None) -> None:
    told: set[str] = set()
    out.say(*lines.heading(view := await _read(owner.database, workload)))
    try:
        with out.console.status("", refresh_per_second=4) as spinner:
            async for view in _views(owner, workload):
                ended = [each for each in view.stages if each.state not in OPEN_STATES]
                out.say(*(lines.stage(each) for each in ended if each.id not in told))
                told.update(each.id for each in ended)
                running = [each.id for each in view.stages if each.state == "running"]
                spinner.update(Text(view.waiting or ", ".join(running[:5])))
                if view.waiting and view.waiting not in (QUEUED, *told):
                    out.aside.print(view.waiting)
                    told.add(view.waiting)
    except asyncio.CancelledError:
        out.suggest("\nIt carries on. Stop it with:", f"workload cancel {workload}")
        raise
    await _conclude(out, owner.database, view, patch, must_complete=True)


async def _views(owner: Owner, workload: str) -> AsyncIterator[WorkloadView]:
    """Until it has ended."""
    while True:
        with suppress(DatabaseUnavailable):
            yield (view := await _read(owner.database, workload))
            if view.ended_at:
                return
        await asyncio.sleep(_POLL_SECONDS)
        if not owner.still_running():
            raise Unavailable(
                "The world stopped before the workload had ended.",
                "It carries on when the world is started again.",
                commands=["up", f"workload show {workload} --wait"],
            )


async def _conclude(
    out: Output, database: Database, view: WorkloadView, path: Path | None, *, must_complete: bool
) -> None:
    async with database.autocommit() as connection:
        patch = await queries.read_patch(connection, view.id) if view.has_patch else None
        failed = next((each.id for each in view.stages if each.failure), None)
        for each in await queries.read_logs(connection, view.id, failed) if failed else ():
            out.say(Entry("Log", f"the end of {failed}'s"), *lines.last_lines(each.log))
    out.say(*lines.result(view))
    if path and (patch is not None or path.exists()):
        # An earlier workload's patch must not be taken for this one's.
        path.write_bytes(patch or b"")
    if path and patch:
        out.say(Entry("Patch", f"git apply {shlex.quote(str(path.absolute()))}"))
    elif patch:
        out.suggest("Get its patch with:", f"workload show {view.id} --patch FILE")
    told = view.wire()
    if patch is not None:
        told["patch"] = patch.decode(errors="surrogateescape")
    reading = [f"workload logs {view.id}"]
    if view.state != "completed" and (must_complete or (path and patch is None)):
        cause = view.failure.unquoted if view.failure else "The workload was cancelled."
        error = Conflict(" ".join(cause.split()), "Its logs say more.", commands=reading)
        out.fail(error, {"workload": told})
    out.done(told, reading)


async def _read(database: Database, workload: str) -> WorkloadView:
    async with database.snapshot() as connection:
        return await queries.read_workload(connection, workload)


async def _check_place(database: Database, path: Path | None) -> None:
    """A file is replaced only if it is empty, or holds a patch that can be written again."""
    if path is None:
        return
    require_place(path, "patch")
    if path.is_file() and (count_bytes := path.stat().st_size):
        async with database.autocommit() as connection:
            fits = count_bytes <= CHANGES_MAX_BYTES
            if not (fits and await queries.is_a_kept_patch(connection, path.read_bytes())):
                raise Conflict(
                    f"--patch names the file that the result is written to, and {path} exists.",
                    "Name another file, or remove that one.",
                )


def _content_of(path: Path) -> bytes:
    if str(path) == "-":
        return sys.stdin.buffer.read(PLAN_MAX_BYTES + 1)
    if not path.exists() or path.is_dir():
        remedy = "Name a plan's JSON file. `human42 workload plan` drafts one."
        raise NotFound(f"There is no file {path}.", remedy)
    with path.open("rb") as file:
        return file.read(PLAN_MAX_BYTES + 1)


def _files_of(repository: str) -> list[str]:
    with private_folder() as scratch:
        pack = pack_of(repository, "HEAD")
        return BareCopy.of(pack, scratch / "copy").files(pack.commit)
