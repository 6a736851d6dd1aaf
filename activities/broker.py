"""The broker's activities: all that call a model, read a sealed vote or hold a key."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from temporalio import activity
from temporalio.client import Client

from activities.binding import Activity, Binder, answering
from activities.tasks import TaskBinder
from contract import steps
from contract.steps import Acted, IdeaRef, IdeaState, Nothing, Procedure
from contract.workload_steps import CONSULT
from domains.budget.packs import pack_old_calls
from domains.changes.implementing import ImplementerSteps
from domains.changes.reviewing import ReviewSteps
from domains.changes.task_steps import TaskSteps
from domains.committees.seat_steps import SeatSteps
from domains.decisions.steps import DecisionSteps
from domains.models.service import Broker
from domains.operations.snapshots.archive_upkeep import ArchiveUpkeep
from domains.operations.snapshots.drill import weekly_drill
from domains.operations.snapshots.shipping import SnapshotWriter
from domains.queues.observer import QueueObserver
from domains.queues.stats import read_queue_stats
from domains.sources.steps import SourceSteps
from domains.thoughts.daydreaming import Daydreamer
from domains.thoughts.intake_steps import IntakeSteps
from domains.workloads.model_steps import ModelSteps
from substrate.db.database import Database
from substrate.integrations.mcp_tools import McpTools
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings


@dataclass(frozen=True)
class BrokerActivities:
    database: Database
    settings: Settings
    folders: Folders
    broker: Broker
    snapshots: SnapshotWriter

    def for_ideas(self) -> list[Activity]:
        bind, site = Binder(self.database), self.settings.observatory.url
        tasks = TaskBinder(bind, self.database, site)
        intake = self._intake()
        shared = TaskSteps(self.database, self.broker, self.settings)
        implementing = ImplementerSteps(shared, self.folders.roster)
        reviewing = ReviewSteps(shared, self.snapshots.before_merge)
        consulting = ModelSteps(self.database, self.broker, self.settings)

        def moderate(idea: IdeaRef) -> Awaitable[IdeaState]:
            return intake.moderate(idea, is_retry=activity.info().attempt > 1)

        return [
            bind.step(steps.MODERATE, moderate, intake.give_up),
            bind.step(steps.ASSESS, intake.assess, intake.give_up),
            tasks.step(steps.TASK_STEPS["screen"], implementing.screen),
            tasks.step(steps.TASK_STEPS["score"], implementing.score),
            tasks.step(steps.TASK_STEPS["implement"], implementing.implement),
            tasks.step(steps.TASK_STEPS["review"], reviewing.review),
            tasks.step(steps.TASK_STEPS["snapshot"], reviewing.snapshot),
            tasks.step(steps.TASK_STEPS["judge"], reviewing.judge),
            bind.step(CONSULT, consulting.consult, consulting.give_up),
            bind.chore(
                steps.SOURCES, SourceSteps(self.database, self.settings, self.folders).gather
            ),
        ]

    def for_committees(self) -> list[Activity]:
        bind, seats = Binder(self.database), SeatSteps(self.database, self.broker)
        patience = timedelta(minutes=self.settings.decisions.wait_minutes)
        deciding = DecisionSteps(
            self.database,
            self.broker,
            patience=patience,
            outside=McpTools(self.settings.tools, self.folders.home),
        )
        stop, blocked = deciding.give_up, Acted(act="blocked")
        return [
            bind.step(steps.REMARK, seats.remark, seats.miss_turn),
            bind.step(steps.VOTE, seats.vote, seats.miss_vote),
            bind.step(steps.CLOSE_BALLOT, seats.close_ballot),
            bind.step(
                steps.CONVENE, deciding.convene, answering(Procedure(seats=0, rounds=0), stop)
            ),
            bind.step(steps.RESEARCH, deciding.research, answering(blocked)),
            bind.step(steps.PROPOSE, deciding.propose, answering(blocked, stop)),
            bind.step(steps.DISCUSS, deciding.discuss, answering(blocked, stop)),
            bind.step(steps.SCORE, deciding.score, answering(blocked, stop)),
            bind.step(steps.ACT_TOGETHER, deciding.act_together),
            bind.step(steps.DECIDE, deciding.decide, answering(Nothing(), stop)),
        ]

    def for_the_observer(self, client: Client) -> list[Activity]:
        stats = partial(read_queue_stats, client, self.database)
        observer = QueueObserver(
            self.database, self.broker, self.settings.observer, self.folders, stats
        )
        return [Binder(self.database).chore(steps.OBSERVE, observer.observe)]

    def chores(
        self,
        poll_payments: Callable[[], Awaitable[None]],
        mirror: Callable[[], Awaitable[None]],
        tend_repositories: Callable[[], Awaitable[None]],
    ) -> list[Activity]:
        """The process brings those that call an outside service."""
        bind = Binder(self.database)
        daydreamer = Daydreamer(self.database, self.broker, self.settings.daydream)
        archive = ArchiveUpkeep(
            self.database, self.settings.snapshots, self.folders, self.snapshots
        )

        async def put_old_records_away() -> None:
            await pack_old_calls(self.database)
            await archive.run_round()

        return [
            bind.chore(steps.DAYDREAM, daydreamer.daydream),
            bind.chore(
                steps.DRILL, partial(weekly_drill, self.database, self.snapshots, self.folders)
            ),
            bind.chore(steps.PAYMENTS, poll_payments),
            bind.chore(steps.MIRROR, mirror),
            bind.chore(steps.REPOSITORIES, tend_repositories),
            bind.chore(steps.REMEMBER, self._intake().remember_the_rest),
            bind.chore(steps.PACK_CALLS, put_old_records_away),
        ]

    def _intake(self) -> IntakeSteps:
        site = self.settings.observatory.url
        return IntakeSteps(self.database, self.broker, self.settings.intake, site)
