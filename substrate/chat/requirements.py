"""What an account needs before it can connect: its library, its tokens and a route."""

from collections.abc import Iterator
from pathlib import Path
from typing import Final
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from contract.errors import InvalidRequest
from substrate.extras import require_extra
from substrate.settings.chat import Account, Chat, Platform, Slack
from substrate.settings.secret_files import read_key, secret_file
from substrate.settings.values import is_loopback

LIBRARIES: Final[dict[Platform, str]] = {
    "telegram": "telegram",
    "slack": "slack_sdk",
    "discord": "discord",
    "matrix": "nio",
}


def read_token(account: Account, home: Path, setting: str = "token_file") -> str:
    return read_key(home, getattr(account, setting), f"chat.{account.platform}.{setting}")


def unusable_accounts(chat: Chat, home: Path) -> Iterator[str]:
    """It opens no token's file, so any process may ask."""
    for account in chat.accounts:
        try:
            require_extra(account.platform, LIBRARIES[account.platform])
            for setting in ("token_file", *["app_token_file"] * isinstance(account, Slack)):
                secret_file(home, getattr(account, setting), f"chat.{account.platform}.{setting}")
        except InvalidRequest as error:
            yield str(error)


def proxy_for(address: str) -> str | None:
    """The libraries differ in which variables they read, so each is told."""
    if is_loopback(address) or proxy_bypass(urlsplit(address).hostname or ""):
        return None
    return getproxies().get("https")
