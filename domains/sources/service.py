"""The queue in which a source's items wait to become thoughts."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Final

from sqlalchemy import ARRAY, ColumnElement, Text, any_, func, literal, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import sha256_hex
from contract.errors import InvalidRequest, NotFound, RateLimited
from contract.text import typed_id
from domains.sources.queries import count_waiting
from domains.sources.tables import ItemState, items
from domains.thoughts.intake import Submission, thought_text
from substrate.sources.items import Item

WAITING_MAX: Final = 1000
_FULL_RETRY_SECONDS: Final = 3600
# One item may come from two sources at once.
_ONE_AT_A_TIME: Final = select(func.pg_advisory_xact_lock(func.hashtext("source_items")))


async def require_room(connection: AsyncConnection, source: str) -> None:
    if await count_waiting(connection, source) >= WAITING_MAX:
        raise RateLimited(
            f"{WAITING_MAX:,} of its items are waiting, so no more are taken for now.",
            f"Its owner can raise daily_limit, or run: human42 sources discard {source}",
            retry_after_seconds=_FULL_RETRY_SECONDS,
        )


async def accept_delivery(connection: AsyncConnection, source: str, item: Item) -> None:
    thought_text(item.text.unquoted)
    await connection.execute(_ONE_AT_A_TIME)
    # A repeat needs no room, and its sender must learn that it has arrived.
    if not await connection.scalar(select(items.c.key).filter_by(source=source, key=_key(item))):
        await require_room(connection, source)
        await record_items(connection, source, [item])


async def record_items(
    connection: AsyncConnection, source: str, new: Sequence[Item], old: Sequence[Item] = ()
) -> None:
    """Each of `new` waits, unless its key or its words have been seen. `old` are only noted."""
    await connection.execute(_ONE_AT_A_TIME)
    its_own, unseen = items.c.source == source, dict[str, tuple[Item, ItemState]]()
    for item in old:
        unseen.setdefault(_key(item), (item, "old"))
    for item in new:
        unseen.setdefault(_key(item), (item, "waiting"))
    for key in await connection.scalars(
        select(items.c.key).where(its_own, _among(items.c.key, unseen))
    ):
        del unseen[key]
    prints = {
        key: Submission(item.text).fingerprint
        for key, (item, _) in unseen.items()
        if _has_words(item)
    }
    # What one source passed over as old may still be news from another.
    earlier = select(items.c.fingerprint).where(
        _among(items.c.fingerprint, prints.values()),
        its_own | items.c.state.in_(("waiting", "taken", "redacted")),
    )
    said, rows = set(await connection.scalars(earlier)), []
    for key, fingerprint in prints.items():
        item, wanted = unseen[key]
        state = "repeated" if fingerprint in said else wanted
        body = item.text.unquoted if state == "waiting" else None
        rows.append({"key": key, "fingerprint": fingerprint, "state": state, "body": body})
        said.add(fingerprint)
    if rows:
        await connection.execute(items.insert().values(source=source), rows)


async def discard_waiting(connection: AsyncConnection, source: str) -> int:
    """Their words are erased, and they are not taken again."""
    waiting = items.c.source == typed_id(source), items.c.state == "waiting"
    done = await connection.execute(
        items.update().where(*waiting).values(state="discarded", body=None)
    )
    if not done.rowcount:
        raise NotFound(
            "No source of that name has items waiting.", "List them.", commands=["sources list"]
        )
    return done.rowcount


def _key(item: Item) -> str:
    return sha256_hex(item.key.unquoted.encode())


def _among(column: ColumnElement[str], values: Iterable[str]) -> ColumnElement[bool]:
    return column == any_(literal(list(values), ARRAY(Text)))


def _has_words(item: Item) -> bool:
    with suppress(InvalidRequest):
        return bool(thought_text(item.text.unquoted))
    return False
