"""Small renderers, and ways to make one a world's own."""

from contract.events import RosterAttested
from domains.roster.loading import read_attested_commit
from domains.roster.renderer import publish_renderer, read_renderer_id
from substrate.db.log import append_once
from substrate.git.trees import commit_edits, read_tree
from substrate.renderer.files import ENTRY, renderer_files


def renderer(*, on_load="", on_start="", on_show=""):
    source = f"""{on_load}
export function start(root, host) {{
  {on_start}
  return {{ show(view) {{ {on_show} }}, tap: () => [] }};
}}
"""
    return {ENTRY: source.encode()}


async def attested(store):
    async with store.engine.autocommit() as connection:
        return await read_attested_commit(connection)


async def attested_files(store):
    return renderer_files(read_tree(store.folders.roster, await attested(store)))


async def attest(store, edits):
    commit = commit_edits(store.folders.roster, await attested(store), edits, "Edit")
    await append_once(store.owner, RosterAttested(commit=commit))


async def served_id(store):
    async with store.api.autocommit() as connection:
        return await read_renderer_id(connection)


async def published(store, edits=None):
    """Returns the id of the renderer that visitors then get."""
    if edits:
        await attest(store, edits)
    await publish_renderer(store.engine, store.folders.roster)
    return await served_id(store)
