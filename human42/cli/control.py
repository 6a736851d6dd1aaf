"""`human42 pause`, `resume` and `incidents`."""

from datetime import timedelta

from contract.errors import NotFound
from contract.figures import moment
from contract.wording import control_wording as wording
from domains.world import service as world
from domains.world.queries import list_incidents, open_incidents
from human42.cli.kill import require_world
from human42.cli.layout import Entry
from human42.cli.output import Output
from human42.cli.owners_database import owners_database
from substrate.db.log import now
from substrate.kill_switch import clear_kill_switch
from substrate.settings.folders import Folders


async def pause(out: Output, queue: str | None, length: str) -> None:
    wanted, lasting = world.queue_of(queue), world.duration_of(length)
    async with owners_database(out) as database:
        holds = await world.pause(database, wanted, lasting)
    out.say(*(Entry(wording.KIND[each.kind], wording.state(each)) for each in holds))
    lifting = f"resume --queue {wanted}" if wanted else "resume"
    out.suggest("End it sooner with:", lifting)
    out.done({"holds": [each.wire() for each in holds]}, [lifting])


async def resume(out: Output, queue: str | None) -> None:
    wanted, folders = world.queue_of(queue), Folders.from_environment()
    require_world(folders)
    try:
        async with owners_database(out) as database:
            if wanted:
                lifted = await world.end_pause(database, wanted)
            else:
                lifted = await world.resume_all(database, folders)
            async with database.autocommit() as connection:
                left = await open_incidents(connection)
    except NotFound:
        if wanted:
            raise
        # It was stopped before its first start, so there is no log to tell.
        clear_kill_switch(folders)
        out.say("The mind may think when it is started.")
        return out.done({"lifted": [], "incidents": []}, ["up"])
    out.say(*(Entry("Lifted", wording.described(e)) for e in lifted))
    if not lifted:
        out.say("Nothing was held.")
    out.say(*(Entry("Still", wording.state(each)) for each in left))
    told = {"lifted": [each.id for each in lifted], "incidents": [each.wire() for each in left]}
    out.done(told, ["status"])


async def incidents(out: Output, days: int) -> None:
    async with owners_database(out) as database, database.snapshot() as connection:
        at = now()
        listed = await list_incidents(connection, at - timedelta(days=days), at)
    for each in reversed(listed.incidents):
        out.say(
            Entry("Open" if each.open else "Over", f"{moment(each.since)}. {wording.state(each)}")
        )
    out.say(f"Since {moment(listed.since)}: {wording.record(listed)}")
    out.done(listed.wire(), ["doctor"])
