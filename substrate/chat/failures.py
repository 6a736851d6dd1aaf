"""The failures that every platform has. None repeats a reply, which may quote a message."""

from math import ceil

from contract.errors import RateLimited, Unavailable
from substrate.settings.chat import Platform


def unreachable(platform: Platform) -> Unavailable:
    return Unavailable(
        f"{platform.capitalize()} did not answer, or is out of order.", "Check the network."
    )


def bad_token(platform: Platform, setting: str = "token_file") -> Unavailable:
    return Unavailable(
        f"{platform.capitalize()} refused the token.",
        f"Put a valid one in the file that chat.{platform}.{setting} names.",
    )


def too_fast(platform: Platform, seconds: float) -> RateLimited:
    return RateLimited(
        f"{platform.capitalize()} asks for fewer requests.",
        f"Try again in {ceil(seconds)} seconds.",
        retry_after_seconds=ceil(seconds),
    )
