"""`human42 approvals`, `approve`, `reject`, `task patch` and `alive`."""

import asyncio
import json
import shlex
import sys
from pathlib import Path
from typing import Final

from contract import steps
from contract.errors import InvalidRequest
from contract.events import MindAwakened
from contract.tasks import PATCH_MAX_BYTES, UNMERGED_STAGES
from contract.text import Untrusted, quote_lines_for_terminal
from contract.views import ThoughtView
from domains.changes import service as changes
from domains.operations import approvals as operations_approvals
from domains.repositories import service as repositories
from domains.thoughts.queries import read_thought
from human42.cli.layout import Entry
from human42.cli.output import Output, runnable
from human42.cli.owner import Owner, as_owner
from human42.cli.transcript import patch_entries, quoted
from human42.stack.programs import TEMPORAL
from substrate.db.log import appending
from substrate.settings.loading import load_settings

# A command waits this long for what follows by itself, so that it can say how that went.
_PATIENCE_SECONDS: Final = 20
_PASSING: Final = frozenset(UNMERGED_STAGES) - {"awaiting_approval"}


async def approvals(out: Output) -> None:
    async with as_owner() as owner, owner.database.snapshot() as connection:
        pending = await operations_approvals.read_pending(connection, owner.address.url)
    listed, commands = [], []
    for each in pending.approvals:
        thought, task = each.thought, each.task
        commands.append(
            f"approve {thought.id} --commit {task.patch.commit[:12] if task.patch else ''}"
        )
        signal = _signal_command(owner, thought.id, each.code)
        out.say(
            Entry("Revert" if thought.revert else "Change", quoted(thought.text)),
            *patch_entries(task),
        )
        if task.patch and task.patch.render:
            out.say(Entry("Pictures", f"{owner.address.url}/owner/approvals"))
        out.suggest("Approve it with:", commands[-1])
        out.suggest("Or reject it:   ", f'reject {thought.id} --reason "..."')
        out.say(f"Or signal `approve` with {json.dumps(each.code)}, in the Temporal UI or so:")
        out.console.print(f"  {signal}\n", soft_wrap=True)
        listed.append(_brief(thought) | task.wire() | {"code": each.code, "signal": signal})
    for thought in pending.unstaffed:
        out.say(
            Entry("Unstaffed", quoted(thought.text)),
            Entry("", runnable(f"task patch {thought.id} FILE")),
        )
    for thought in pending.proposals:
        out.say(Entry("Proposal", f"{thought.id} ", quoted(thought.text)))
    if pending.proposals:
        out.say("`approve ID` accepts a proposal, and `reject ID` declines it.")
        out.say("With `--repo NAME`, accepting it also starts work on a pull request.")
    if pending.not_shown:
        out.say(f"…and {pending.not_shown:,} more.")
    if not (listed or pending.unstaffed or pending.proposals):
        out.say("Nothing is waiting for you.")
    others = {"unstaffed": pending.unstaffed, "proposals": pending.proposals}
    result = {name: list(map(_brief, thoughts)) for name, thoughts in others.items()}
    out.done({"approvals": listed, **result, "notShown": pending.not_shown}, commands)


async def decide(
    out: Output,
    thought: str,
    *,
    approves: bool,
    commit: str = "",
    reason: str = "",
    repository: str | None = None,
) -> None:
    async with as_owner() as owner:
        if repository is not None:
            return await _accept_for(out, owner, thought, repository, commit)
        async with appending(owner.database) as log:
            task = await (
                changes.approve(log, thought, commit)
                if approves
                else changes.reject(log, thought, reason)
            )
        await _follow(out, owner, task.thought)


async def _accept_for(out: Output, owner: Owner, thought: str, name: str, commit: str) -> None:
    listed = load_settings(owner.folders.config).repositories
    async with appending(owner.database) as log:
        accepted = await repositories.accept_for(log, thought, name, listed, commit)
    async with owner.database.snapshot() as connection:
        view = await read_thought(connection, accepted.thought, owner.address.url)
    out.say(f"It is accepted for {accepted.repository}. {accepted.message}", *owner.unapplied())
    out.suggest("Follow it with:", "repositories")
    out.done(view.wire() | {"pullRequest": accepted.wire()}, ["repositories"])


async def patch(out: Output, thought: str, path: Path) -> None:
    try:
        with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
            diff = file.read(PATCH_MAX_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(
            f"{path} cannot be read: {error.strerror}.", "Check the path."
        ) from None
    async with as_owner() as owner:
        task = await changes.give_patch(owner.database, owner.folders.roster, thought, diff)
        await _follow(out, owner, task.thought, since_seq=task.version)


async def alive(out: Output, *, waive_approval: bool) -> None:
    async with as_owner() as owner, appending(owner.database) as log:
        await log.append(MindAwakened(approval_waived=waive_approval))
    out.say("The mind is alive: a committee of its own agents now reviews each patch.")
    if waive_approval:
        out.suggest("What passes review is merged without you. To take that back:", "alive")
    else:
        out.say("Each patch still waits for your approval.")
    out.done({"alive": True, "approvalWaived": waive_approval}, ["approvals"])


async def _follow(out: Output, owner: Owner, thought: str, since_seq: int = 0) -> None:
    with out.console.status("Waiting for the mind…"):
        for _ in range(4 * _PATIENCE_SECONDS):
            async with owner.database.snapshot() as connection:
                view = await read_thought(connection, thought, owner.address.url)
            task = view.revert or view.task
            if task is None or task.stage not in _PASSING or task.status == "unstaffed":
                break
            await asyncio.sleep(0.25)
    failures = (
        [step for step in task.steps if step.lines and step.seq > since_seq]
        if task and since_seq
        else []
    )
    if failures and failures[0].lines:
        complaints = failures[0].lines.unquoted.partition("\n\n")[0]
        lines = "\n".join(quote_lines_for_terminal(Untrusted(complaints)))
        raise InvalidRequest(f"{failures[0].message}\n{lines}\n", "Mend it, and give it again.")
    if told := task or view.proposal:
        out.say(told.message)
    following = "approvals" if task and task.status == "awaiting_approval" else f"show {thought}"
    out.suggest("Next:", following)
    out.done(view.wire(), [following])


def _brief(thought: ThoughtView) -> dict[str, object]:
    return thought.model_dump(mode="json", include={"id", "text", "url"}, exclude_none=True)


def _signal_command(owner: Owner, thought: str, code: str) -> str:
    program = TEMPORAL.folder(owner.folders.cache) / "bin" / "temporal"
    address = owner.address
    return shlex.join(
        [
            *(str(program) if program.exists() else "temporal", "workflow", "signal"),
            *("--address", address.temporal_address, "--namespace", address.temporal_namespace),
            *("--workflow-id", steps.idea_workflow_id(thought), "--name", steps.APPROVE_SIGNAL),
            *("--input", json.dumps(code)),
        ]
    )
