"""The engine's activities: the rules, the merges and its share of the housekeeping."""

from functools import partial

from temporalio.client import Client

from activities.binding import Activity, Binder, answering
from activities.tasks import TaskBinder
from activities.workloads import workload_activities
from contract import steps
from contract.steps import Checking, IdeaRef, SignalResult
from domains.changes.merging import MergeSteps
from domains.committees.survey import MindSurvey
from domains.committees.tick_steps import TickSteps
from domains.operations.histories import archive_histories
from domains.roster.loading import note_direct_push
from substrate.db.blobs import forget_passing_blobs
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.registry import parameters
from substrate.settings.schema import Settings


def engine_activities(
    database: Database, settings: Settings, folders: Folders, client: Client
) -> list[Activity]:
    bind, site = Binder(database), settings.observatory.url
    tasks = TaskBinder(bind, database, site)
    ticks = TickSteps(database, parameters(settings), folders, site)
    mind = MindSurvey(database, settings, ticks, client)
    merging = MergeSteps(database, folders.roster)

    async def check_nothing(idea: IdeaRef) -> Checking:
        return Checking(thought=(await tasks.give_up(idea)).thought)

    return [
        bind.step(steps.SURVEY, mind.survey),
        bind.step(steps.FIND_MISMATCHES, mind.find_mismatches),
        bind.step(steps.READ_IDEA, tasks.read),
        bind.step(steps.OPEN_TICK, ticks.open_tick),
        bind.step(steps.TRIAGE, ticks.triage),
        bind.step(steps.PROMOTE, ticks.promote),
        bind.step(steps.CLOSE_TICK, ticks.close_tick),
        bind.step(steps.PREPARE_CANARY, merging.prepare_canary),
        bind.step(steps.PREPARE_CHECK, merging.prepare_check, check_nothing),
        bind.step(
            steps.CHECK_SIGNAL, merging.check_signal, answering(SignalResult(ignored="fault"))
        ),
        tasks.step(steps.CONCLUDE_CHECK, merging.conclude_check),
        tasks.step(steps.TASK_STEPS["offer"], merging.offer),
        tasks.step(steps.TASK_STEPS["merge"], merging.merge),
        bind.chore(steps.ARCHIVE, partial(archive_histories, client, database)),
        bind.chore(steps.AUDIT_ROSTER, partial(note_direct_push, database, folders.roster)),
        bind.chore(steps.FORGET_BLOBS, partial(forget_passing_blobs, database)),
        *workload_activities(database, settings.workloads, folders),
    ]
