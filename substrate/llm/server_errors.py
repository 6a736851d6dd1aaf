"""How the servers report a failure."""

import json
import re
from contextlib import suppress
from typing import Final

from contract.vocabulary import Failure
from substrate.settings.models import ServerKind

_FAILURE_OF_STATUS: Final[dict[int, Failure]] = {
    401: "denied",
    402: "denied",
    403: "denied",
    404: "denied",
    408: "timeout",
    429: "rate_limited",
    504: "timeout",
}
# llama.cpp names the error, OpenRouter gives it a type, and vLLM only words it.
_OVERFLOW: Final = re.compile(
    r"exceed_context_size|context_length_exceeded|maximum context length|prompt is too long"
)
_FLAGGED: Final = re.compile(r'flagged_input|content_policy|content_filter|guardrail|"refusal"')
# OpenRouter answers 400 for a slug that it does not know, and Gemini for a key.
_UNKNOWN: Final = re.compile(r"not a valid model|model_not_found|API_KEY_INVALID|valid API key")
_KEEPS_DATA: Final = re.compile(r"(?i)zero data retention|data policy|\bzdr\b")
_RETRYABLE: Final = re.compile(r'"retryable"\s*:\s*true')


def failure_of(status: int, body: str) -> Failure:
    if status in (400, 413) and _OVERFLOW.search(body):
        return "too_long"
    if status == 402 and "openrouter_in_flight_budget" in body:
        return "rate_limited"
    if status in (400, 403) and _FLAGGED.search(body):
        return "filtered"
    if status == 400 and _UNKNOWN.search(body):
        return "denied"
    if status in (404, 503) and _KEEPS_DATA.search(body):
        return "keeps_data"
    if status == 404 and _RETRYABLE.search(body):
        return "unreachable"
    return _FAILURE_OF_STATUS.get(status, "unreachable" if status >= 500 else "rejected")


def may_have_billed(status: int, kind: ServerKind) -> bool:
    # The servers that we know send a 503 before they do any work. An unknown gateway might not.
    return status == 408 or (status >= 500 and (status != 503 or kind == "openai"))


def status_inside(body: str) -> int | None:
    """Gateways report an upstream failure inside an HTTP 200."""
    if '"error"' not in body:
        return None
    with suppress(ValueError, RecursionError, AttributeError, LookupError, TypeError):
        reply = json.loads(body)
        choice = (reply.get("choices") or [{}])[0]
        error = reply.get("error") or choice.get("error")
        if error or choice.get("finish_reason") == "error":
            code = str(error.get("code")) if isinstance(error, dict) else ""
            return int(code) if re.fullmatch(r"[45]\d\d", code) else 502
    return None
