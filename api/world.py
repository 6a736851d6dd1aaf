"""What a route is given: the world's database, its settings and its live feed."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Self

from fastapi import Depends
from starlette.requests import HTTPConnection

from api.closings import Closings
from api.live.feed import Feed
from api.memory import Memory
from substrate.db.database import Database
from substrate.integrations.oidc.client import OidcClient
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from substrate.settings.secret_files import CLIENT_SECRET, read_secret


@dataclass(frozen=True)
class World:
    """What every route is given: the databases, the settings and the live feed."""

    database: Database
    # Only for a request that has shown itself to be the owner's.
    owners_database: Database
    settings: Settings
    folders: Folders
    feed: Feed
    memory: Memory
    closings: Closings
    secret: str = field(repr=False)
    oidc: OidcClient | None

    @classmethod
    def of(cls, database: Database, owners: Database, settings: Settings, folders: Folders) -> Self:
        feed = Feed(database, folders, takes_money=settings.stripe is not None)
        memory = Memory(database, folders, settings.observatory.url)
        oidc = None
        if known := settings.identity:
            secret = partial(read_secret, folders.home, known.client_secret_file, CLIENT_SECRET)
            oidc = OidcClient(known.issuer, known.client_id, secret)
        closings, own_secret = Closings(database), folders.secret("api")
        return cls(database, owners, settings, folders, feed, memory, closings, own_secret, oidc)

    @property
    def has_accounts(self) -> bool:
        return bool(self.settings.stripe and self.oidc)

    @property
    def site(self) -> str:
        return self.settings.observatory.url


async def _world(connection: HTTPConnection) -> World:
    world: World = connection.app.state.world
    return world


TheWorld = Annotated[World, Depends(_world)]
