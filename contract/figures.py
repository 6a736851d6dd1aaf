"""Counts, amounts, sizes and times, written as people read them."""

from datetime import UTC, datetime

from contract.dollars import MICROS_PER_USD


def duration(seconds: int) -> str:
    if seconds <= 10:
        return "a few seconds"
    if seconds < 55:
        return f"about {round(seconds, -1)} seconds"
    unit, length = ("minute", 60) if seconds < 5400 else ("hour", 3600)
    return f"about {counted(round(seconds / length), unit)}"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('ch', 'x')) else 's'}"


def signed(number: float, digits: int = 0) -> str:
    written = f"{number:+.{digits}f}"
    return written.replace("-", "\N{MINUS SIGN}") if float(written) else written[1:]


def exact_dollars(micros: int) -> str:
    whole, fraction = divmod(micros, MICROS_PER_USD)
    return f"${whole:,}.{f'{fraction:06d}'.rstrip('0'):0<2}"


def dollars(micros: int) -> str:
    """To the cent, or under ten cents to two figures."""
    return exact_dollars(round(micros, max(2 - len(str(micros)), -4)))


def size(count_bytes: int) -> str:
    if count_bytes < 1e6:
        return f"{count_bytes / 1e3:.0f} KB"
    return f"{count_bytes / 1e9:.1f} GB" if count_bytes >= 1e9 else f"{count_bytes / 1e6:.0f} MB"


def moment(at: datetime) -> str:
    utc = at.astimezone(UTC)
    return f"{utc.day} {utc:%B %Y, %H:%M} UTC"
