"""Serves the render gate's pictures, to whichever database role may see them."""

from typing import Annotated

from fastapi import Path, Response

from contract.errors import NotFound
from domains.changes.render.pictures import read_picture
from substrate.db.database import Database

PictureDigest = Annotated[str, Path(pattern=r"^[0-9a-f]{64}$")]


async def picture(database: Database, digest: str, cache_control: str) -> Response:
    async with database.autocommit() as connection:
        if (png := await read_picture(connection, digest)) is None:
            raise NotFound("There is no such picture.", "Look for it under /changes.")
    return Response(png, media_type="image/png", headers={"cache-control": cache_control})
