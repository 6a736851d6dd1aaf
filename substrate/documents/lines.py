"""What the readers of all formats share."""

import re
from typing import Final

# A line of text, the label of its place, and its number under that label if lines are counted.
Line = tuple[str, str, int | None]

# A piped log is full of these, and with only its escape taken out each would leave a "[32m".
COLOUR_CODE: Final = re.compile(r"\x1b\[[0-9;]*m")
_OLE: Final = b"\xd0\xcf\x11\xe0"


class Unreadable(Exception):
    """`cause` is a key of `substrate.documents.reading.CAUSES`."""

    def __init__(self, cause: str, line: int | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        self.line = line


def decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise Unreadable("not_text") from None
    # RTF is all ASCII, but its words are lost among its commands.
    if "\0" in text or text.startswith("{\\rtf"):
        raise Unreadable("not_text")
    return COLOUR_CODE.sub("", text)


def refuse_if_locked(content: bytes) -> None:
    if content.startswith(_OLE) and "EncryptedPackage".encode("utf-16-le") in content:
        raise Unreadable("encrypted")
