"""Everything that a restore must do again, each by a short name that holds nobody's words."""

from collections.abc import Collection, Iterable

from sqlalchemy import exists, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.privacy.tables import erased, tombstones
from domains.thoughts.tables import thoughts
from substrate.db.texts import new_id


def deletion(account: str) -> str:
    """An account that owes money is opened again by a sign-in, and so can be deleted twice."""
    return f"account-{account}-{new_id(8)}"


def revocation(key: str) -> str:
    return f"key-{key}"


def withdrawal(thought: str) -> str:
    return f"withdrawn-{thought}"


def purge(thought: str) -> str:
    return f"history-{thought}"


def of_kind(kind: str, names: Iterable[str]) -> dict[str, str]:
    """By tombstone, the id that it names."""
    return {name: name.split("-")[1] for name in sorted(names) if name.startswith(f"{kind}-")}


async def add_tombstone(connection: AsyncConnection, name: str) -> None:
    await connection.execute(insert(tombstones).values(id=name).on_conflict_do_nothing())


async def has_tombstone(connection: AsyncConnection, name: str) -> bool:
    return bool(await connection.scalar(select(exists().where(tombstones.c.id == name))))


async def read_tombstones(connection: AsyncConnection) -> tuple[str, ...]:
    """A redacted thought's or decision's is its id alone."""
    redacted = await connection.scalars(select(erased.c.id).where(erased.c.id == erased.c.subject))
    others = await connection.scalars(select(tombstones.c.id))
    withdrawn = select(thoughts.c.id).where(thoughts.c.stage == "expired")
    withdrawn = withdrawn.where(thoughts.c.expiry.in_(("withdrawn", "banned")))
    return tuple(
        sorted({*redacted, *others, *map(withdrawal, await connection.scalars(withdrawn))})
    )


def count_erasures(names: Collection[str]) -> int:
    """Those whose words an older snapshot would still hold."""
    return len(names) - len(of_kind("key", names)) - len(of_kind("withdrawn", names))
