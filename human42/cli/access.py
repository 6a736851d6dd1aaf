"""`human42 sign-in` and `human42 token`."""

from domains.operations.owner_sessions import sign_in_link
from human42.cli.output import Output
from human42.cli.owner import as_owner
from human42.stack.address import Address
from substrate.db.database import Database
from substrate.settings.folders import OWNER_SECRET, Folders


async def way_in(database: Database, address: Address) -> str:
    if address.has_identity_provider:
        return f"{address.url}/owner"
    async with database.transaction() as connection:
        return await sign_in_link(connection, address.url)


async def sign_in(out: Output) -> None:
    async with as_owner() as owner:
        link = await way_in(owner.database, owner.address)
    out.console.print(link, soft_wrap=True)
    out.done({"url": link})


async def token(out: Output, *, renew: bool) -> None:
    secret = Folders.from_environment().secret(OWNER_SECRET, renew=renew)
    out.console.print(secret, soft_wrap=True)
    out.done({"token": secret})
