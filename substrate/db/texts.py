"""Text lives beside the log. Events hold only its id and a salted digest."""

import secrets
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from sqlalchemy import text as sql
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import text_digest
from contract.events import TextRef
from contract.text import Untrusted
from contract.vocabulary import Origin
from substrate.db.tables import texts

Visibility = Literal["hidden", "public"]
_ID_ALPHABET = "23456789abcdefghjkmnpqrstuvwxyz"
_KEEP = sql("INSERT INTO texts VALUES (:id, :thought, :origin, :visibility, :body, :salt, :quotes)")
_READ = sql("SELECT id, body, salt FROM texts WHERE id = ANY (:ids)")


def new_id(length: int = 16) -> str:
    return id_from(secrets.randbelow(len(_ID_ALPHABET) ** length), length)


def id_from(number: int, length: int) -> str:
    base = len(_ID_ALPHABET)
    return "".join(_ID_ALPHABET[number // base**place % base] for place in range(length))


def new_salt() -> str:
    return secrets.token_hex(16)


@dataclass(frozen=True)
class StoredText:
    text: Untrusted
    salt: str


@dataclass(frozen=True, repr=False)
class NewText:
    text: Untrusted
    origin: Origin
    visibility: Visibility
    thought: str | None = None
    # The texts that its writer had read, which a redaction must follow.
    quotes: Sequence[str] = ()
    salt: str = field(default_factory=new_salt)
    id: str = field(default_factory=new_id)

    @property
    def ref(self) -> TextRef:
        return TextRef(id=self.id, digest=text_digest(self.salt, self.text))


async def keep_texts(connection: AsyncConnection, new: Sequence[NewText]) -> None:
    rows = [vars(each) | {"body": each.text.unquoted, "quotes": list(each.quotes)} for each in new]
    if rows:
        await connection.execute(_KEEP, rows)


async def keep_text(
    connection: AsyncConnection,
    text: Untrusted,
    *,
    origin: Origin,
    visibility: Visibility,
    thought: str | None = None,
    quotes: Sequence[str] = (),
) -> TextRef:
    new = NewText(text, origin, visibility, thought, quotes)
    await keep_texts(connection, [new])
    return new.ref


async def publish_text(connection: AsyncConnection, text_id: str) -> None:
    await connection.execute(
        texts.update().where(texts.c.id == text_id).values(visibility="public")
    )


async def read_texts(
    connection: AsyncConnection, ids: Collection[str | None]
) -> dict[str, StoredText]:
    """Those of the texts that this connection's role may see."""
    rows = await connection.execute(_READ, {"ids": [each for each in ids if each]})
    return {row.id: StoredText(Untrusted(row.body), row.salt) for row in rows}


def text_of(found: Mapping[str, StoredText], text_id: str | None) -> Untrusted | None:
    return found[text_id].text if text_id and text_id in found else None
