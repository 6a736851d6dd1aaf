"""A decision as a chat completion, whole or in chunks."""

import json
from dataclasses import dataclass
from typing import Any, Final, Literal

from pydantic import BaseModel, Field

from api.caller import Look
from api.completions.requests import MODEL, ChatRequest
from api.openai_errors import OpenAiError, OpenAiErrorDetail
from api.pages.report import markdown_answer
from contract.answers import DecisionAnswer
from contract.decisions import DecisionView

KEEP_ALIVE: Final = ": waiting\n\n"
DONE: Final = "data: [DONE]\n\n"


class ChatModel(BaseModel):
    id: str = MODEL
    object: Literal["model"] = "model"
    # It has no date of release.
    created: int = 0
    owned_by: str = MODEL


class ChatModelList(BaseModel):
    object: Literal["list"] = "list"
    data: list[ChatModel]


class ChatUsage(BaseModel):
    """Summed over all of the committee's calls."""

    prompt_tokens: int
    completion_tokens: int
    total_tokens: int


class ChatReply(BaseModel):
    role: Literal["assistant"] = "assistant"
    content: str
    refusal: None = None


class ChatChoice(BaseModel):
    index: int = 0
    message: ChatReply
    finish_reason: Literal["stop"] = "stop"
    logprobs: None = None


class ChatCompletion(BaseModel):
    id: str = Field(description="`chatcmpl-`, and the decision's id.")
    object: Literal["chat.completion"] = "chat.completion"
    created: int
    model: str = MODEL
    choices: list[ChatChoice]
    usage: ChatUsage
    decision: DecisionAnswer

    def wire(self) -> dict[str, Any]:
        """OpenAI's fields keep their nulls, and ours leave them out."""
        return self.model_dump(mode="json", exclude={"decision"}) | {
            "decision": self.decision.wire()
        }


def completion_of(chat: ChatRequest, look: Look, read: int, written: int) -> ChatCompletion:
    answer = look.answer
    as_json = chat.format == "json_object"
    text = json.dumps(answer.wire(), ensure_ascii=False) if as_json else markdown_answer(look.view)
    return ChatCompletion(
        **_identity(look.view),
        choices=[ChatChoice(message=ChatReply(content=text))],
        usage=ChatUsage(prompt_tokens=read, completion_tokens=written, total_tokens=read + written),
        decision=answer,
    )


def failure_of(look: Look) -> OpenAiError:
    message = f"{look.standing} See {look.view.url}"
    return OpenAiError(
        error=OpenAiErrorDetail(
            message=message, type="server_error", param=None, code="decision_failed"
        )
    )


@dataclass(frozen=True)
class Chunks:
    """Writes the events of one stream."""

    chat: ChatRequest
    view: DecisionView

    def opening(self) -> str:
        return self._delta({"role": "assistant", "content": ""})

    def progress(self, sentence: str) -> str:
        """Chat programs show this field as the model's thinking, and others pass over it."""
        return self._delta({"reasoning_content": f"{sentence}\n\n"})

    def ending(self, completion: ChatCompletion) -> str:
        events = [
            self._delta({"content": completion.choices[0].message.content}),
            self._delta({}, "stop", decision=completion.decision.wire()),
        ]
        if self.chat.streams_usage:
            events.append(self._chunk(choices=[], usage=completion.usage.model_dump()))
        return "".join([*events, DONE])

    def _delta(self, delta: dict[str, str], finish: str | None = None, **more: Any) -> str:
        choice = {"index": 0, "delta": delta, "finish_reason": finish, "logprobs": None}
        return self._chunk(choices=[choice], **more)

    def _chunk(self, **fields: Any) -> str:
        head = _identity(self.view) | {"object": "chat.completion.chunk", "model": MODEL}
        return event(head | ({"usage": None} if self.chat.streams_usage else {}) | fields)


def event(data: dict[str, Any]) -> str:
    return f"data: {json.dumps(data)}\n\n"


def _identity(view: DecisionView) -> dict[str, Any]:
    return {"id": f"chatcmpl-{view.id}", "created": int(view.asked_at.timestamp())}
