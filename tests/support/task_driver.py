"""Runs a task's steps by hand, as its workflow would, with a real sandbox for a runner."""

import difflib
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from temporalio.testing import ActivityEnvironment

from activities.runner import RunnerActivities
from contract.steps import RUNNER_QUEUE, IdeaRef, OwnersSignal
from domains.changes import service as changes
from domains.changes.checking import PatchChecker
from domains.changes.implementing import ImplementerSteps
from domains.changes.merging import MergeSteps
from domains.changes.reviewing import ReviewSteps
from domains.changes.task_steps import TaskSteps
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.roster.loading import read_attested_commit
from domains.thoughts.ideas import idea_state
from domains.world.pause_guard import PauseGuard
from substrate.db.blobs import put_blob, read_blob
from substrate.db.log import appending
from substrate.git.trees import read_tree
from substrate.runners.bubblewrap import Bubblewrap
from tests.support.brokers import entry
from tests.support.stepped_world import stepped_world
from tests.support.store import SITE, scripted_settings

AMYGDALA = "agents/region/amygdala.md"
NEWCOMER = {
    "description": "Speaks for those not yet born.",
    "persona": "You weigh everything as your great-grandchildren will.",
    "kind": "archetype",
    "values": [{"feature": "long_term_value", "weight": 10}, {"feature": "cost", "weight": -2}],
}


def staff(*roles, **fields):
    own = [entry(f"{role}-1", role, roles=[role], **fields) for role in roles]
    return [entry("script-1", "script"), *own]


def plan(*stages):
    """Each stage is an action, its target and the numbers of those that come first."""
    listed = [
        {"goal": f"Do {action}.", "action": action, "target": target, "after": after}
        for action, target, *after in stages
    ]
    return {"stages": listed, "note": "It lies outside the roster."}


def weights(**values):
    return {"values": [{"feature": name, "weight": weight} for name, weight in values.items()]}


def diff(path, before, after):
    old, new = (
        f"{side}/{path}" if text else "/dev/null" for side, text in (("a", before), ("b", after))
    )
    return "".join(difflib.unified_diff(before.splitlines(True), after.splitlines(True), old, new))


@dataclass
class _Blobs:
    database: object
    folders: object

    async def confirm_start(self, token):
        await PauseGuard(self.database, self.folders).check(RUNNER_QUEUE)

    async def get(self, token, digest):
        async with self.database.autocommit() as connection:
            return await read_blob(connection, digest)

    async def put(self, token, content):
        async with self.database.autocommit() as connection:
            return await put_blob(connection, content, keep=False)


@dataclass
class TaskDriver:
    room: object
    settings: object
    # Given what the runner would say, what it says instead.
    report: object = field(default=lambda result: result.model_dump_json())

    def __post_init__(self):
        self.store = store = self.room.store
        tasking = TaskSteps(store.broker, self.room.broker, self.settings)
        self.merging = MergeSteps(store.engine, store.folders.roster)
        self.running = RunnerActivities(
            _Blobs(store.gate, store.folders),
            None,
            PatchChecker(Bubblewrap(store.folders.home / "trees")),
        )
        self.snapshot_writer = SnapshotWriter(store.broker, self.settings.snapshots, store.folders)
        self._doers = (
            ImplementerSteps(tasking, store.folders.roster),
            ReviewSteps(tasking, self.snapshot_writer.before_merge),
            self.merging,
        )

    async def graduate(self, text, kind="change"):
        thought = await self.store.pool(text, kind)
        await self.room.run_tick()
        return thought

    async def step(self, thought):
        """Takes the next step, and returns its name."""
        ref, run = IdeaRef(thought=thought), ActivityEnvironment().run
        async with self.store.engine.snapshot() as connection:
            step = (await idea_state(connection, thought, SITE)).step
        if step == "check":
            checking = await self.merging.prepare_check(ref)
            said = checking.request and self.report(await run(self.running.check, checking.request))
            await self.merging.conclude_check(checking.model_copy(update={"said": said}))
        elif step not in (None, "wait"):
            await next(getattr(each, step) for each in self._doers if hasattr(each, step))(ref)
        return step

    async def carry_on(self, thought):
        for _ in range(40):
            if await self.step(thought) in (None, "wait"):
                view = await self.room.read(thought)
                return view.revert or view.task or view.proposal
        raise AssertionError("the task never comes to rest")

    async def files(self):
        async with self.store.engine.autocommit() as connection:
            tree = read_tree(self.store.folders.roster, await read_attested_commit(connection))
        return {path: content.decode() for path, content in tree.items()}

    async def give(self, thought, typed):
        content = typed.encode() if isinstance(typed, str) else typed
        await changes.give_patch(self.store.owner, self.store.folders.roster, thought, content)

    async def patched(self, text, old, new, path=AMYGDALA):
        """A change whose patch is the owner's, taken as far as it goes by itself."""
        thought, before = await self.graduate(text), (await self.files()).get(path, "")
        assert old in before
        await self.give(thought, diff(path, before, before.replace(old, new)))
        return thought, await self.carry_on(thought)

    async def approve(self, thought):
        async with appending(self.store.owner) as log:
            await changes.approve(log, thought)
        return await self.carry_on(thought)

    async def code(self, thought):
        async with self.store.owner.autocommit() as connection:
            return await changes.current_code(connection, thought)

    async def signal(self, thought, code="", approves=True, reason=""):
        signal = OwnersSignal(thought=thought, approves=approves, code=code, reason=reason)
        return (await self.merging.check_signal(signal)).ignored

    async def refusals(self):
        return [event.payload["act"] for event in await self.store.events("cage.refused")]


@asynccontextmanager
async def task_driver(store, provider, *roles, **sections):
    usual = {
        "models": staff(*roles),
        "committee": {"seats": 3, "rounds": 0},
        "roster": {"least": 3},
        "change": {"least_ticks": 1},
    }
    settings = scripted_settings(provider.url, **usual | sections)
    async with stepped_world(store, settings) as room:
        room.tick = len(await store.events("tick.opened"))
        yield TaskDriver(room, settings)
