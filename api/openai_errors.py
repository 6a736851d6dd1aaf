"""Errors as OpenAI's clients expect them, for the routes that those call."""

from collections.abc import Mapping
from typing import Final

from fastapi.responses import JSONResponse
from pydantic import BaseModel

from contract.errors import ErrorCode

PATHS: Final = ("/v1/chat/", "/v1/models")
# OpenAI's SDKs obey this. Without it, they try again after any 409, 429 or 5XX.
FINAL: Final = {"x-should-retry": "false"}

_PARAMETER_OF: Final = dict.fromkeys(("question", "notes", "files"), "messages")


class OpenAiErrorDetail(BaseModel):
    message: str
    type: str
    param: str | None
    code: str


class OpenAiError(BaseModel):
    error: OpenAiErrorDetail


def translated(
    status: int, code: ErrorCode, message: str, field: str | None
) -> tuple[int, OpenAiError]:
    param = field and _PARAMETER_OF.get(field, field)
    kind, named = "server_error" if status >= 500 else "invalid_request_error", str(code)
    match code, param:
        case "unauthorized", _:
            named = "invalid_api_key"
        case "not_found", "model":
            named = "model_not_found"
        case "too_large", "messages":
            status, named = 400, "context_length_exceeded"
        case "payment_required", _:
            status, kind, named = 429, "insufficient_quota", "insufficient_quota"
        case "rate_limited", _:
            kind, named = "requests", "rate_limit_exceeded"
    detail = OpenAiErrorDetail(message=message, type=kind, param=param, code=named)
    return status, OpenAiError(error=detail)


def openai_response(
    status: int, code: ErrorCode, message: str, field: str | None, headers: Mapping[str, str]
) -> JSONResponse:
    status, error = translated(status, code, message, field)
    is_final = code in ("payment_required", "conflict")
    return JSONResponse(error.model_dump(), status, {**headers, **(FINAL if is_final else {})})
