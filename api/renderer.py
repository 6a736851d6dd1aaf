"""Serves the document in which a renderer runs."""

from functools import lru_cache
from http import HTTPStatus

from fastapi import APIRouter, Request, Response

from api.world import TheWorld
from contract.errors import NotFound
from domains.roster.renderer import read_renderer
from substrate.git.trees import Tree
from substrate.renderer.document import FrameDocument, frame_document
from substrate.renderer.files import stock_files

# The replay viewer has no database, and serves only this.
stock = APIRouter()
router = APIRouter()


@stock.get("/renderer/stock")
async def stock_renderer(request: Request) -> Response:
    return _served(request, stock_files())


router.include_router(stock)


@router.get("/renderer/{renderer}")
async def attested_renderer(request: Request, world: TheWorld, renderer: str) -> Response:
    # Read each time, so that no process serves one that has been rolled back or redacted.
    async with world.database.autocommit() as connection:
        files = await read_renderer(connection, renderer)
    if files is None:
        raise NotFound("That is not the mind's renderer now.", "Open the front page.")
    return _served(request, files)


def _served(request: Request, files: Tree) -> Response:
    document = _document(tuple(files.items()))
    if document.headers["etag"] in request.headers.get("if-none-match", ""):
        return Response(status_code=HTTPStatus.NOT_MODIFIED, headers=document.headers)
    return Response(document.body, headers=document.headers)


@lru_cache(maxsize=2)
def _document(files: tuple[tuple[str, bytes], ...]) -> FrameDocument:
    return frame_document(dict(files))
