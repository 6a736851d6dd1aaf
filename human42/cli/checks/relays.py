"""What `doctor` checks of a world's relays."""

from collections.abc import AsyncIterator

from substrate.db.database import Database
from substrate.gate.authority import Authority
from substrate.gate.jobs import present_hosts
from substrate.settings.values import is_loopback
from workers.findings import Check, either, note


async def check_relays(authority: Authority, database: Database, site: str) -> AsyncIterator[Check]:
    issued = authority.latest().values()
    if not (relays := [each.name for each in issued if each.duty == "relay" and not each.revoked]):
        return
    async with database.autocommit() as connection:
        present = await present_hosts(connection, relays, "relay")
    for name in relays:
        absent = (
            f"{name} is not following the feed. Check its log and the gate, "
            f"or run: human42 certs revoke {name}"
        )
        yield either("relay", name in present, f"{name} is following the feed", absent)
    if is_loopback(site):
        told = f"Relays send visitors' forms to {site}. Set public_url under [observatory]."
        yield note("relay", told)
