from sqlalchemy import make_url, text

from substrate.db.database import Database
from substrate.db.provision import provision
from tests.support.proxies import pooler

LIBPQ = {"sslmode": "prefer", "channel_binding": "prefer", "connect_timeout": "5"}


async def test_libpqs_options_and_a_poolers_user_names_reach_every_login(store):
    direct = make_url(store.admin_url)
    async with pooler(direct.port, "project") as port:
        pooled = direct.set(username=f"{direct.username}.project", port=port, query=LIBPQ)
        logins = await provision(pooled.render_as_string(hide_password=False), "secret")
        for role, login in logins.items():
            async with Database(login) as database, database.autocommit() as connection:
                assert role in await connection.scalar(text("SELECT session_user"))
