from datetime import timedelta

from contract import steps
from contract.runs import SandboxReport
from contract.steps import Nothing
from contract.workload_steps import TEND_SANDBOXES, TIDY_WORKLOADS, Tidied
from substrate.settings.schema import Settings
from tests.support.brokers import until
from tests.support.workers import standing_in
from workers.schedules import keep_schedules, paces


async def test_each_chore_has_its_schedule_and_one_that_was_paused_stays_so(temporal):
    def schedule(chore):
        return temporal.get_schedule_handle(steps.upkeep_workflow_id(chore))

    assert paces(Settings()).keys() == {*steps.CHORES, TIDY_WORKLOADS.name} - {"daydream"}
    wanted = [chore for chore, every in paces(Settings()).items() if every]
    answers = dict.fromkeys(steps.CHORES.values(), Nothing())
    answers |= {TIDY_WORKLOADS: Tidied(), TEND_SANDBOXES: SandboxReport(isolation="bubblewrap")}
    async with standing_in(temporal, answers) as calls:
        await keep_schedules(temporal, Settings())
        for chore in wanted:
            await schedule(chore).trigger()
        await until(lambda: {name for name, _ in calls} == {*wanted, TEND_SANDBOXES.name})
        await schedule("drill").pause()
        await keep_schedules(temporal, Settings(snapshots={"drill_days": 3}))
        drill = (await schedule("drill").describe()).schedule
        for chore in wanted:
            await schedule(chore).delete()
    assert (drill.state.paused, drill.spec.intervals[0].every) == (True, timedelta(days=3))
