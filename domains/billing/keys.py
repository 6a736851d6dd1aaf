"""API keys, which buy decisions for a program. Only their digests are kept."""

from dataclasses import dataclass
from datetime import datetime, time, timedelta
from math import ceil
from typing import Final

from sqlalchemy import func, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.errors import Conflict, InvalidRequest, RateLimited
from contract.figures import counted
from contract.money import KEY_QUOTA_MAX, KEYS_PER_ACCOUNT
from contract.money_views import KeyView
from contract.text import Untrusted, cleaned
from domains.billing.accounts import digest_of
from domains.billing.tables import api_keys, key_uses
from domains.privacy.tombstones import add_tombstone, has_tombstone, revocation
from substrate.db.log import now

KEY_PREFIX: Final = "h42_"
NAME_MAX_CHARS: Final = 60
_KEY_ID_CHARS: Final = 16


@dataclass(frozen=True)
class ApiKey:
    id: str
    account: str
    decisions_per_day: int
    price_micros: int


async def make_key(
    connection: AsyncConnection,
    account: str,
    name: str,
    typed_quota: str,
    price_micros: int,
    secret: str,
) -> None:
    """Given the same secret again, it makes no second key. The key never pays more than this."""
    named, quota = cleaned(" ".join(name.split())).unquoted, typed_quota.strip()
    if not 0 < len(named) <= NAME_MAX_CHARS:
        raise InvalidRequest(
            "The key needs a name.", f"Give one of up to {NAME_MAX_CHARS} letters.", field="name"
        )
    if not (quota.isdecimal() and len(quota) < 10 and 1 <= int(quota) <= KEY_QUOTA_MAX):
        raise InvalidRequest(
            "That is not a quota.",
            f"Give from 1 to {KEY_QUOTA_MAX:,} decisions a day.",
            field="quota",
        )
    await connection.execute(select(func.pg_advisory_xact_lock(func.hashtext(account))))
    key = digest_of(digest_of(secret))[:_KEY_ID_CHARS]
    if await has_tombstone(connection, revocation(key)):
        raise Conflict("That key has been revoked.", "Send the form again to make another.")
    if await find_key(connection, secret):
        return
    held = await connection.scalar(select(func.count()).where(api_keys.c.account == account))
    if (held or 0) >= KEYS_PER_ACCOUNT:
        raise Conflict(f"An account may have {KEYS_PER_ACCOUNT} keys.", "Revoke one first.")
    await connection.execute(
        api_keys.insert().values(
            id=key,
            digest=digest_of(secret),
            account=account,
            name=named,
            decisions_per_day=int(quota),
            price_micros=price_micros,
            made_at=now(),
        )
    )


async def forget_key(connection: AsyncConnection, key: str) -> None:
    await connection.execute(api_keys.delete().filter_by(id=key))
    await connection.execute(key_uses.delete().filter_by(key=key))
    await add_tombstone(connection, revocation(key))


async def find_key(connection: AsyncConnection, secret: str) -> ApiKey | None:
    wanted = select(*api_keys.c["id", "account", "decisions_per_day", "price_micros"])
    row = (await connection.execute(wanted.filter_by(digest=digest_of(secret)))).first()
    return ApiKey(*row) if row else None


async def use_key(connection: AsyncConnection, key: ApiKey) -> None:
    """Call it in the order's transaction, so that an order which fails is not counted."""
    at, row = now(), insert(key_uses).values(key=key.id, day=now().date(), decisions=1)
    counting = row.on_conflict_do_update(
        index_elements=["key", "day"], set_={"decisions": key_uses.c.decisions + 1}
    )
    used = (await connection.execute(counting.returning(key_uses.c.decisions))).scalar_one()
    if used > key.decisions_per_day:
        midnight = datetime.combine(at.date() + timedelta(days=1), time(), at.tzinfo)
        raise RateLimited(
            f"This key may ask for {counted(key.decisions_per_day, 'decision')} a day.",
            "Try again after midnight, UTC.",
            retry_after_seconds=ceil((midnight - at).total_seconds()),
        )


async def list_keys(connection: AsyncConnection, account: str) -> list[KeyView]:
    today = (key_uses.c.key == api_keys.c.id) & (key_uses.c.day == now().date())
    rows = await connection.execute(
        select(api_keys, key_uses.c.decisions)
        .outerjoin(key_uses, today)
        .where(api_keys.c.account == account)
        .order_by(api_keys.c.made_at, api_keys.c.id)
    )
    return [
        KeyView(
            id=row.id,
            name=Untrusted(row.name),
            decisions_per_day=row.decisions_per_day,
            used_today=row.decisions or 0,
            price_micros=row.price_micros,
            made_at=row.made_at,
        )
        for row in rows
    ]
