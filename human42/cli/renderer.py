"""`human42 renderer status` and `rollback`."""

import asyncio
from typing import Final

from domains.changes.renderer_rollback import roll_back_renderer
from domains.roster.loading import read_attested_commit
from domains.roster.renderer import read_renderer_id
from domains.roster.stock_renderer import stock_update
from human42.cli.layout import Entry, entries
from human42.cli.output import Output
from human42.cli.owner import Owner, as_owner
from substrate.git.trees import edits_between, read_tree
from substrate.renderer.checks import renderer_problems
from substrate.renderer.files import renderer_files, renderer_id, stock_files, stock_id

_LOOKS: Final = 50


async def status(out: Output) -> None:
    async with as_owner() as owner, owner.database.autocommit() as connection:
        commit, served = await read_attested_commit(connection), await read_renderer_id(connection)
    files = renderer_files(read_tree(owner.folders.roster, commit))
    changed = list(edits_between(stock_files(), files))
    update = stock_update(owner.folders.roster, commit)
    held_back, problems = list(update.obstacles) if update else [], renderer_problems(files)
    out.say(
        Entry("Served", "The stock renderer." if served == stock_id() else f"Renderer {served}."),
        *entries("Changed", changed),
        *entries("Broken", problems),
        *entries("Held back", held_back),
    )
    out.done(
        {"renderer": served, "changed": changed, "problems": problems, "heldBack": held_back},
        ["renderer rollback --stock"] if held_back or problems else [],
    )


async def rollback(out: Output, *, to_stock: bool) -> None:
    async with as_owner() as owner:
        commit = await roll_back_renderer(owner.database, owner.folders.roster, to_stock=to_stock)
        renderer = renderer_id(read_tree(owner.folders.roster, commit))
        named = "the stock renderer" if renderer == stock_id() else f"renderer {renderer}"
        out.say(f"Went back to {named}. {await when_served(owner, renderer)}")
    out.done({"commit": commit, "renderer": renderer}, ["renderer status"])


async def when_served(owner: Owner, renderer: str) -> str:
    for _ in range(_LOOKS):
        async with owner.database.autocommit() as connection:
            if await read_renderer_id(connection) == renderer:
                return "Visitors have it now."
        await asyncio.sleep(0.1)
    return "Visitors will have it once the engine has published it."
