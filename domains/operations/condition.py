"""The one reading of whether anything is wrong, behind every view of it."""

from sqlalchemy.ext.asyncio import AsyncConnection

from contract.control import HOLDS
from contract.views import Condition
from contract.wording import control_wording
from domains.thoughts.waiting import read_outlook
from domains.world.queries import absent_processes, open_incidents


async def read_condition(connection: AsyncConnection) -> Condition:
    """It tells of a trouble at once, without waiting for the watchdog to open its incident."""
    outlook = await read_outlook(connection)
    absent = () if outlook.awake else await absent_processes(connection)
    obstacles = [
        *(control_wording.not_running(process) for process in absent),
        *([control_wording.no_model_for(outlook.unstaffed)] if outlook.unstaffed else []),
        *([control_wording.cannot_reach(outlook.unreachable)] if outlook.unreachable else []),
    ]
    told = (*absent, *([control_wording.MODELS] if outlook.unreachable else []))
    faults = (each for each in await open_incidents(connection) if each.kind not in HOLDS)
    others = [control_wording.state(each) for each in faults if each.subject not in told]
    return Condition(can_think=not obstacles, problems=(*obstacles, *others))
