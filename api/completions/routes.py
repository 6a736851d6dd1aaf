"""The routes that OpenAI's clients call. To them, a private decision is a model."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import aclosing
from http import HTTPStatus
from typing import Annotated

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse

from api.access.owner import PRIVATE
from api.caller import Caller, Look, TheCaller
from api.completions import replies
from api.completions.replies import ChatCompletion, ChatModel, ChatModelList, Chunks
from api.completions.requests import ChatRequest, decision_of, require_our_model
from api.errors import DOCUMENTED_ERRORS, STATUS_OF
from api.openai_errors import OpenAiError, translated
from contract.errors import Human42Error
from domains.decisions.repeats import mark_collected
from domains.decisions.tokens import read_tokens

# A stream is never silent for longer than this.
LOOK_SECONDS: float = 2

router = APIRouter(
    tags=["openai"],
    responses={code: told | {"model": OpenAiError} for code, told in DOCUMENTED_ERRORS.items()},
)


@router.get("/v1/models")
async def list_models(caller: TheCaller) -> ChatModelList:
    return ChatModelList(data=[ChatModel()])


@router.get("/v1/models/{model}")
async def get_model(model: str, caller: TheCaller) -> ChatModel:
    require_our_model(model)
    return ChatModel()


@router.post(
    "/v1/chat/completions",
    response_model=ChatCompletion,
    responses={200: {"content": {"text/event-stream": {}}}},
)
async def complete_chat(
    chat: ChatRequest,
    caller: TheCaller,
    request: Request,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
    x_stainless_retry_count: Annotated[int, Header(description="OpenAI's SDKs send this.")] = 0,
) -> Response:
    """A private decision. The last user message is its question, and the others its context."""
    decision = await caller.ask(decision_of(chat), idempotency_key, x_stainless_retry_count > 0)
    headers = PRIVATE | {"x-request-id": decision}
    if chat.stream:
        # Otherwise nginx would hold the keep-alives back.
        headers |= {"x-accel-buffering": "no"}
        return StreamingResponse(_stream(caller, chat, decision), 200, headers, "text/event-stream")
    async with aclosing(caller.follow(decision, LOOK_SECONDS)) as looks:
        async for look in looks:
            if await request.is_disconnected():
                break
            if look.view.closed_at:
                reply = await _collect(caller, chat, look)
                if isinstance(reply, ChatCompletion):
                    return JSONResponse(reply.wire(), headers=headers)
                # Not a 5XX, after which most clients would ask again, and pay again.
                return JSONResponse(reply.model_dump(), HTTPStatus.FAILED_DEPENDENCY, headers)
    # Nobody reads this. The decision carries on, and answers the client's next try.
    return Response(status_code=HTTPStatus.REQUEST_TIMEOUT)


async def _stream(caller: Caller, chat: ChatRequest, decision: str) -> AsyncIterator[str]:
    told = None
    try:
        async with aclosing(caller.follow(decision, LOOK_SECONDS)) as looks:
            async for look in looks:
                chunks = Chunks(chat, look.view)
                if told is None:
                    yield chunks.opening()
                if look.view.closed_at is None:
                    is_news, told = look.standing != told, look.standing
                    yield chunks.progress(told) if is_news else replies.KEEP_ALIVE
        reply = await asyncio.shield(_collect(caller, chat, look))
    except Human42Error as error:
        _, reply = translated(STATUS_OF[error.code], error.code, str(error), None)
    if isinstance(reply, ChatCompletion):
        yield chunks.ending(reply)
    else:
        yield replies.event(reply.model_dump())


async def _collect(caller: Caller, chat: ChatRequest, look: Look) -> ChatCompletion | OpenAiError:
    async with caller.database.transaction() as connection:
        tokens = await read_tokens(connection, look.view.id)
        await mark_collected(connection, look.view.id, caller.asker)
    if look.view.status == "failed":
        return replies.failure_of(look)
    return replies.completion_of(chat, look, *tokens)
