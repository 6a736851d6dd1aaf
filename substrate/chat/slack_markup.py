"""Reads Slack's markup as words, and writes a message as blocks in which nothing is live."""

import re
from typing import Any, Final

from substrate.chat.adapter import BUTTONS, Outbound
from substrate.chat.blocks import Block

Json = dict[str, Any]

_LINK: Final = re.compile(r"<([^<>|]*)(?:\|([^<>]*))?>")


def words_of(markup: str, bot: str) -> str:
    """A mention of the bot at its start becomes a command's prefix."""
    text = _LINK.sub(_as_words, re.sub(rf"\A\s*<@{bot}>[\s:,!/]*", "!", markup))
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def blocks_of(message: Outbound) -> list[Json]:
    """The first has the message's key as its id, which Slack gives back in the history."""
    blocks = list(map(_rich, message.blocks))
    blocks[0]["block_id"] = message.key
    if message.has_buttons:
        buttons = [
            {"type": "button", "action_id": name, "text": {"type": "plain_text", "text": label}}
            for name, label in BUTTONS.items()
        ]
        blocks.append({"type": "actions", "elements": buttons})
    return blocks


def has_key(posted: Json, key: str) -> bool:
    return any(block.get("block_id") == key for block in posted.get("blocks", ()))


def _as_words(link: re.Match[str]) -> str:
    """A member's id must not reach a public thought, and a link keeps where it leads."""
    target, label = link[1], link[2]
    if target.startswith("@"):
        return "someone"
    # Slack links a bare address by itself, with what was typed as the label.
    address = target.partition("://")[2].rstrip("/")
    is_hidden = label and address and label.rstrip("/") not in (address, target.rstrip("/"))
    return f"{label} ({target})" if is_hidden else label or target


def _rich(block: Block) -> Json:
    """Slack reads no markup in rich text: a mention or a link is an element of its own."""
    element: Json = {"type": "text", "text": block.text}
    if block.style == "link":
        element = {"type": "link", "url": block.text}
    elif block.style == "heading":
        element["style"] = {"bold": True}
    kind = {"quote": "quote", "code": "preformatted"}.get(block.style, "section")
    return {"type": "rich_text", "elements": [{"type": f"rich_text_{kind}", "elements": [element]}]}
