"""`human42 ban`, `unban` and `overturn`."""

from contract.figures import moment
from contract.wording import thought_wording
from domains.thoughts.bans import list_bans, unban_sender
from domains.thoughts.queries import read_thought
from domains.thoughts.service import ban_reach, ban_sender, overturn
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import as_owner
from substrate.db.log import appending


async def ban(out: Output, thought: str | None, *, dry_run: bool, yes: bool) -> None:
    async with as_owner() as owner:
        if thought:
            async with owner.database.snapshot() as connection:
                reach = await ban_reach(connection, thought)
            out.say(*entries("Reach", thought_wording.ban_reach(reach)))
            if dry_run:
                return out.done(reach.wire())
            out.confirm("Ban them?", yes=yes)
        async with appending(owner.database) as log:
            if thought:
                await ban_sender(log, thought)
            bans = await list_bans(log.connection)
    for each in bans:
        term = f"until {moment(each.until)}" if each.until else "for good"
        out.say(Entry("Banned", f"the sender of {each.thought}, {term}"))
    if not bans:
        out.say("Nobody is banned.")
    out.done({"bans": [each.wire() for each in bans]}, [f"unban {b.thought}" for b in bans[-1:]])


async def unban(out: Output, thought: str) -> None:
    async with as_owner() as owner, appending(owner.database) as log:
        await unban_sender(log, thought)
        bans = await list_bans(log.connection)
    out.say("Its sender may send thoughts again.")
    out.done({"bans": [each.wire() for each in bans]}, ["ban"])


async def overturn_refusal(out: Output, thought: str) -> None:
    async with as_owner() as owner, appending(owner.database) as log:
        await overturn(log, thought)
        view = await read_thought(log.connection, thought, owner.address.url)
    out.say("The thought is allowed, and goes on. A bar that its refusal led to is lifted.")
    out.suggest("Follow it with:", f"show {view.id} --wait")
    out.done(view.wire(), [f"show {view.id} --wait"])
