"""A picture in a request: how it is sent, how it is recorded, and how many tokens it counts for."""

from base64 import b64encode
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, Final

from contract.chain import sha256_hex
from contract.parameters import ModelCard

Json = dict[str, Any]

# Models count a picture by its pixels, not its bytes. These are for one of the render gate's size.
CONTEXT_TOKENS: Final = 2600
_BILLED_TOKENS: Final = 8192
# Its tokens are cheap and its pictures are not: 2,833 tokens, and 5,667 for each of six tiles.
_BILLED_BY_4O_MINI: Final = 36_835
_DATA_URL: Final = "data:image/png;base64,"


def billed_tokens(model_id: str) -> int:
    """The most that one picture is billed as."""
    return _BILLED_BY_4O_MINI if "gpt-4o-mini" in model_id else _BILLED_TOKENS


def with_picture(messages: Sequence[Mapping[str, str]], png: bytes) -> list[Json]:
    """Adds it to the last message, in the one form that every provider takes."""
    *earlier, last = map(dict, messages)
    picture = {"type": "image_url", "image_url": {"url": _DATA_URL + b64encode(png).decode()}}
    return [*earlier, {**last, "content": [{"type": "text", "text": last["content"]}, picture]}]


def words_of(message: Mapping[str, Any]) -> str:
    if not isinstance(content := message["content"], list):
        return content or ""
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def pictures_in(messages: Sequence[Mapping[str, Any]]) -> Iterator[Json]:
    for message in messages:
        if isinstance(parts := message["content"], list):
            yield from (part for part in parts if part["type"] == "image_url")


def picture_tokens(request: Json, model: ModelCard) -> int:
    return sum(billed_tokens(model.id) for _ in pictures_in(request.get("messages", ())))


def as_recorded(request: Json) -> Json:
    """With a digest in place of each picture, so that the ledger and bundles hold none."""

    def recorded(part: Json) -> Json:
        if not (url := part.get("image_url", {}).get("url", "")).startswith(_DATA_URL):
            return part
        return part | {"image_url": {"url": f"sha256:{sha256_hex(url.encode())}"}}

    if not any(pictures_in(request.get("messages", ()))):
        return request
    messages = [
        each | {"content": list(map(recorded, parts))}
        if isinstance(parts := each["content"], list)
        else each
        for each in request["messages"]
    ]
    return request | {"messages": messages}
