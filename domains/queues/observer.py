"""Shows a model the numbers of troubled queues, and applies a suggestion that is within bounds."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import get_args

from contract.control import Queue
from contract.events import QueuesObserved
from contract.queues import QueueStats, Reading, Refusal, Suggestion
from contract.steps import OBSERVER_QUEUE
from domains.models.service import Broker
from domains.queues.question import about_all, about_the_worst
from domains.world.observations import latest_observations, read_recent_actions
from domains.world.pause_guard import Held
from mind.observing import RecentActions, Symptoms, is_due, reading_of, refusal_of, symptoms_in
from substrate.db.database import Database
from substrate.db.log import appending, happened
from substrate.kill_switch import killed_at
from substrate.llm.call_context import CallContext
from substrate.llm.failures import NoAnswer
from substrate.settings.folders import Folders
from substrate.settings.owning import Observer


class QueueObserver:
    def __init__(
        self,
        database: Database,
        broker: Broker,
        settings: Observer,
        folders: Folders,
        read_stats: Callable[[], Awaitable[QueueStats]],
    ) -> None:
        self._database = database
        self._broker = broker
        self._settings = settings
        self._folders = folders
        self._read_stats = read_stats
        self._troubled: set[Queue] = set()

    async def observe(self) -> None:
        """Most trouble passes by itself, so a queue must be troubled at two looks in a row."""
        troubled_before, self._troubled = self._troubled, set()
        # A run may be left over from earlier settings.
        if not self._settings.enabled or await self._broker.pause_guard.holding(OBSERVER_QUEUE):
            return
        snapshot = snapshot_of(await self._read_stats())
        self._troubled = set(symptoms := symptoms_in(snapshot))
        if self._troubled.isdisjoint(troubled_before):
            return
        async with self._database.snapshot() as connection:
            past = await read_recent_actions(connection)
            latest = await latest_observations(connection, 1)
        if is_due(symptoms, past):
            with suppress(Held):
                await self._consult(snapshot, f"observer/{latest[0].id if latest else 0}")

    async def _consult(self, snapshot: Sequence[Reading], key: str) -> None:
        call_context = CallContext(key, "agent", "cognition", on_queue=OBSERVER_QUEUE)
        observed = QueuesObserved(symptoms=symptoms_in(snapshot))
        try:
            model, suggestion = await self._broker.ask(
                call_context, about_all(snapshot), if_small=about_the_worst(snapshot)
            )
        except NoAnswer as failure:
            observed = observed.model_copy(update={"failure": failure.reason})
        else:
            observed = observed.model_copy(update={"model": model.name, "suggestion": suggestion})
            # The answer may have been slow, and is judged by how things are now.
            snapshot = snapshot_of(await self._read_stats())
        async with appending(self._database) as log:
            # Under the log's lock, no hold or resume of the owner's can come in between.
            if await happened(log.connection, key):
                return
            if observed.suggestion and observed.suggestion.action != "none":
                past = await read_recent_actions(log.connection)
                refusal = self._refusal(observed.suggestion, symptoms_in(snapshot), past)
                observed = observed.model_copy(update={"applied": not refusal, "refusal": refusal})
            await log.append(observed, key=key)

    def _refusal(
        self, suggestion: Suggestion, symptoms: Symptoms, past: RecentActions
    ) -> Refusal | None:
        if killed_at(self._folders) or any(each.holds(OBSERVER_QUEUE) for each in past.incidents):
            return "owner_holds"
        if refusal := refusal_of(suggestion, symptoms, past):
            return refusal
        return None if self._settings.enforce else "dry_run"


def snapshot_of(stats: QueueStats) -> list[Reading]:
    views = {each.name: each for each in stats.queues}
    return [
        reading_of(
            name, views[name].load, views[name].holds, prioritised=views[name].priority == "high"
        )
        for name in get_args(Queue)
    ]
