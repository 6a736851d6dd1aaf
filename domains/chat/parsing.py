"""Reads what kind of message one is, and a question's options."""

import re
from typing import Final, cast, get_args

from contract.text import cleaned
from domains.chat.tables import Command, Kind
from substrate.chat.adapter import Inbound

_COMMAND: Final = re.compile(r"[/!]([a-z]+)(?:[\s:]+(.*)|[.!]*)", re.IGNORECASE | re.DOTALL)
# With no prefix, only what cannot be a question: "Kill the old feature?" must stop nothing.
_BARE: Final = re.compile(r"([a-z]+)()[.!]?|(pause) +(?:for +)?(\d[\d smhd]*)", re.IGNORECASE)
_OPTION: Final = re.compile(r"\s*(?:[-*•–]|\d{1,2}[.)])\s+(.*)")
_ALIASES: Final = {"start": "help"}
_THUMBS: Final[dict[str, Kind]] = {
    "👍": "thumb_up",
    "✅": "thumb_up",
    "👎": "thumb_down",
    "❌": "thumb_down",
}


def kind_of(message: Inbound) -> tuple[Kind, str] | None:
    """Its kind, and the words after the command. None for a reaction that means nothing."""
    if message.text is None:
        return "unreadable", ""
    text = cleaned(message.text.unquoted).unquoted
    if message.is_reaction:
        # A skin tone or a variation selector may follow.
        return (_THUMBS[text[0]], "") if text[:1] in _THUMBS else None
    if typed := _COMMAND.fullmatch(text):
        command = _command(typed[1])
        # A mention of the bot comes as the prefix "!", and a question may follow it.
        if command in (None, "kill", "pause") and question_and_options(text)[0].endswith("?"):
            return "plain", text[1:]
        return command or "unknown", typed[2] or ""
    bare = _BARE.fullmatch(text) if message.direct else None
    if bare and (command := _command(bare[1] or bare[3])):
        return command, bare[4] or ""
    return "plain", text.removeprefix("!")


def question_and_options(words: str) -> tuple[str, list[str]]:
    """The options are the list with which it ends."""
    lines, options = words.splitlines(), list[str]()
    while lines and (not lines[-1].strip() or _OPTION.fullmatch(lines[-1])):
        if option := _OPTION.fullmatch(lines.pop()):
            options.insert(0, option[1])
    return "\n".join(lines), options


def first_word(words: str) -> tuple[str, str]:
    first, *rest = words.split(maxsplit=1) or [""]
    return first, "".join(rest)


def _command(typed: str) -> Command | None:
    name = _ALIASES.get(typed.lower(), typed.lower())
    return cast(Command, name) if name in get_args(Command) else None
