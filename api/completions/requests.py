"""Reads a chat completion's request as a decision."""

import base64
from collections.abc import Iterator
from typing import Any, Final, Literal

from pydantic import BaseModel, ConfigDict, Field

from contract.decisions import NewDecision
from contract.errors import InvalidRequest, NotFound
from contract.evidence import DOCUMENTS_MAX, GAP, NewDocument
from contract.text import printable
from contract.vocabulary import THOUGHT_MAX_CHARS

MODEL: Final = "human42"
_END_CHARS: Final = (THOUGHT_MAX_CHARS - len(GAP)) // 2


class _Sent(BaseModel):
    """Clients send many settings that mean nothing to a committee, such as `temperature`."""

    model_config = ConfigDict(extra="ignore", hide_input_in_errors=True)


class ChatFile(_Sent):
    filename: str = "file"
    file_data: str | None = Field(None, description="Base64, or a `data:` URL that holds it.")


class ChatPart(_Sent):
    type: str = Field(description="`text` or `file`.")
    text: str = ""
    file: ChatFile | None = None


class ChatMessage(_Sent):
    role: Literal["system", "developer", "user", "assistant", "tool", "function"]
    content: str | list[ChatPart] | None = None

    @property
    def parts(self) -> list[ChatPart]:
        if isinstance(self.content, str):
            return [ChatPart(type="text", text=self.content)]
        return self.content or []

    @property
    def text(self) -> str:
        return "\n\n".join(part.text for part in self.parts if part.type == "text").strip()


class ChatStreamOptions(_Sent):
    include_usage: bool | None = None


class ChatFormat(_Sent):
    type: str = Field(description="`text`, or `json_object` for the `decision` as JSON.")


class ChatRequest(_Sent):
    model: str = Field(description=f"`{MODEL}`.")
    messages: list[ChatMessage] = Field(min_length=1, max_length=DOCUMENTS_MAX)
    options: list[str] | None = Field(None, description="The answers to choose among.")
    stream: bool | None = None
    stream_options: ChatStreamOptions | None = None
    response_format: ChatFormat | None = None
    seed: int | None = None
    n: int | None = None
    tool_choice: str | dict[str, Any] | None = None

    @property
    def format(self) -> str:
        return self.response_format.type if self.response_format else "text"

    @property
    def streams_usage(self) -> bool:
        return bool(self.stream_options and self.stream_options.include_usage)


def require_our_model(name: str) -> None:
    if name.strip().lower() != MODEL:
        raise NotFound(f"No model is called {name[:80]!a}.", f"Use '{MODEL}'.", field="model")


def decision_of(chat: ChatRequest) -> NewDecision:
    require_our_model(chat.model)
    _refuse_what_cannot_be_given(chat)
    asking = next((each for each in reversed(chat.messages) if each.role == "user"), None)
    if asking is None:
        remedy = "Put the question in one."
        raise InvalidRequest("No message has the role 'user'.", remedy, field="messages")
    question = asking.text
    # People paste a document into the message that asks about it, before the question or after.
    is_long = len(question) > THOUGHT_MAX_CHARS
    context = []
    for number, message in enumerate(chat.messages, 1):
        if (text := message.text) and (is_long or message is not asking):
            context.append(NewDocument(name=f"message {number} ({message.role})", text=text))
        context += _files_of(message)
    return NewDecision(
        question=question[:_END_CHARS] + GAP + question[-_END_CHARS:] if is_long else question,
        options=chat.options or (),
        context=context,
        seed=None if chat.seed is None else chat.seed % 2**53,
    )


def _refuse_what_cannot_be_given(chat: ChatRequest) -> None:
    """Before anything is paid for a reply that the client would then reject."""
    if chat.n not in (None, 1):
        raise InvalidRequest("A decision has one result.", "Leave out n.", field="n")
    if chat.tool_choice not in (None, "auto", "none"):
        remedy = "Leave out tool_choice."
        raise InvalidRequest("This model calls no tool of yours.", remedy, field="tool_choice")
    if chat.format not in ("text", "json_object"):
        raise InvalidRequest(
            "The reply has a fixed shape.", "Use text or json_object.", field="response_format"
        )


def _files_of(message: ChatMessage) -> Iterator[NewDocument]:
    for part in message.parts:
        if part.type in ("text", "refusal"):
            continue
        if not (part.file and part.file.file_data):
            raise InvalidRequest(
                f"The committee cannot read this part, of the type {part.type[:50]!a}.",
                "Send text, or a file with its file_data.",
                field="messages",
            )
        try:
            encoded = "".join(part.file.file_data.rpartition(",")[2].split())
            content = base64.b64decode(encoded, validate=True)
        except ValueError:
            remedy = "Encode the file's bytes so."
            raise InvalidRequest("A file_data is not base64.", remedy, field="messages") from None
        yield NewDocument.of_file(printable(part.file.filename), content)
