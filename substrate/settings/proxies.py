"""Names a proxy in the environment that no request could be sent through."""

from urllib.request import getproxies

from contract.errors import InvalidRequest

_SCHEMES = ("http", "https", "socks5", "socks5h")


def require_usable_proxies() -> None:
    """No error repeats the address, which may hold a password."""
    for name, address in getproxies().items():
        scheme, has_one, _ = address.partition("://")
        if name in ("all", "http", "https") and has_one and scheme.lower() not in _SCHEMES:
            raise InvalidRequest(
                f"{name.upper()}_PROXY names a kind of proxy that cannot be used.",
                "Begin it with http://, https:// or socks5://, or unset it.",
            )
