"""Serves the document in which a renderer runs."""

from fastapi import APIRouter, Response

from substrate.renderer.document import frame_document
from substrate.renderer.files import stock_files

stock = APIRouter()


@stock.get("/renderer/stock")
async def stock_renderer() -> Response:
    document = frame_document(stock_files())
    return Response(document.body, headers=document.headers)
