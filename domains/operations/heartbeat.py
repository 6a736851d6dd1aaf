"""Tells an outside monitor that all is well. Its silence is what raises the alarm."""

from dataclasses import dataclass
from pathlib import Path
from typing import Final

import httpx2

from contract.errors import Unavailable
from domains.operations.condition import read_condition
from substrate.db.database import Database
from substrate.settings.secret_files import HEARTBEAT_URL, read_secret
from substrate.settings.values import is_loopback

_TIMEOUT_SECONDS: Final = 10


@dataclass(frozen=True)
class Heartbeat:
    database: Database
    home: Path
    url_file: str

    async def beat(self) -> None:
        """A mind that its owner holds is well."""
        async with self.database.autocommit() as connection:
            if (await read_condition(connection)).problems:
                return
        url = read_secret(self.home, self.url_file, HEARTBEAT_URL)
        try:
            proxied = not is_loopback(url)
            async with httpx2.AsyncClient(timeout=_TIMEOUT_SECONDS, trust_env=proxied) as client:
                (await client.get(url, follow_redirects=True)).raise_for_status()
        except (httpx2.HTTPError, httpx2.InvalidURL, ValueError) as error:
            # The library's own message would repeat the address, which is a secret.
            raise Unavailable(
                f"The monitor did not take the heartbeat ({type(error).__name__}).",
                f"Check the address in {HEARTBEAT_URL}.",
            ) from None
