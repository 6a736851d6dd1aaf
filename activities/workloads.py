"""The engine's activities for workloads."""

from activities.binding import Activity, Binder, answering
from contract import workload_steps as steps
from contract.steps import Nothing
from contract.workload_steps import StageGraph, Tidied
from domains.workloads.stage_steps import StageSteps
from domains.workloads.steps import WorkloadSteps
from domains.workloads.workspace import Workspaces
from substrate.db.database import Database
from substrate.settings.folders import Folders
from substrate.settings.workloads import Workloads


def workload_activities(database: Database, rules: Workloads, folders: Folders) -> list[Activity]:
    bind, workspaces = Binder(database), Workspaces(database, folders.run / "workloads")
    whole, stages = (
        WorkloadSteps(database, rules, workspaces),
        StageSteps(database, rules, workspaces),
    )
    return [
        bind.step(steps.OPEN_WORKLOAD, whole.open, answering(StageGraph())),
        bind.step(steps.ADVANCE_STAGE, stages.advance, stages.give_up),
        bind.step(steps.END_WORKLOAD, whole.end),
        bind.step(steps.TIDY_WORKLOADS, whole.tidy, answering(Tidied())),
        bind.step(steps.JUDGE_CANARY, whole.judge_canary, answering(Nothing())),
    ]
