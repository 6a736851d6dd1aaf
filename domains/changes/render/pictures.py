"""Keeps the gate's pictures. The database shows the public only those of merged patches."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import get_args

from pydantic import ValidationError
from sqlalchemy import select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract import events as e
from contract.chain import sha256_hex
from contract.render import PICTURE_MAX_BYTES, Moment, PicturePair, RenderReport
from domains.changes.render.png import rewritten
from domains.changes.tables import pictures
from mind.tasks import Task
from substrate.db.blobs import read_blob, read_small_blobs
from substrate.db.log import Log, now
from substrate.git.trees import Tree
from substrate.renderer.files import renderer_id


@dataclass(frozen=True, repr=False)
class Rendering:
    """A runner's report, with pictures that the engine has written afresh from their pixels."""

    report: RenderReport
    files: Mapping[str, bytes]


async def read_rendering(connection: AsyncConnection, digest: str | None) -> Rendering | None:
    """None unless the report is whole, and each picture is a PNG file of the gate's size."""
    try:
        report = RenderReport.model_validate_json(await read_blob(connection, digest or "") or "")
    except ValidationError:
        return None
    if sorted(pair.moment for pair in report.pictures) != sorted(get_args(Moment)):
        return None
    named = {each for pair in report.pictures for each in (pair.before, pair.after) if each}
    claimed = await read_small_blobs(connection, list(named), PICTURE_MAX_BYTES)
    files = {
        name: png
        for name, content in claimed.items()
        if (png := await asyncio.to_thread(rewritten, content))
    }
    if files.keys() != named:
        return None
    renamed = {name: sha256_hex(png) for name, png in files.items()}
    pairs = tuple(
        PicturePair(moment=p.moment, before=p.before and renamed[p.before], after=renamed[p.after])
        for p in report.pictures
    )
    return Rendering(
        report.model_copy(update={"pictures": pairs}),
        {renamed[name]: png for name, png in files.items()},
    )


async def record_rendering(
    log: Log, task: Task, commit: str, rendering: Rendering, before: Tree, after: Tree
) -> None:
    own = {"thought": task.thought, "number": task.number}
    rows = [
        own | {"digest": digest, "content": png, "kept_at": now()}
        for digest, png in rendering.files.items()
    ]
    await log.connection.execute(pictures.insert(), rows)
    ids = {"replaces": renderer_id(before), "makes": renderer_id(after)}
    await log.append(task.event(e.TaskRendered, commit=commit, **ids, **vars(rendering.report)))


async def forget_pictures(log: Log, task: Task) -> None:
    """Those of its earlier patches, which its merge would otherwise publish."""
    await log.connection.execute(
        pictures.delete().filter_by(thought=task.thought, number=task.number)
    )


async def read_picture(connection: AsyncConnection, digest: str) -> bytes | None:
    found = select(pictures.c.content).filter_by(digest=digest).limit(1)
    content: bytes | None = await connection.scalar(found)
    return content


async def readable_pictures(
    connection: AsyncConnection, thoughts: Collection[str]
) -> set[tuple[str, int, str]]:
    """The thought, task number and digest of each that this connection's role may see."""
    listed = select(pictures.c.thought, pictures.c.number, pictures.c.digest)
    rows = await connection.execute(listed.where(pictures.c.thought.in_(thoughts)))
    return {(row.thought, row.number, row.digest) for row in rows}
