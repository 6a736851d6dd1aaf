"""What may be spent now: the caps, the breaker under them, and each sub-cap's paced allowance."""

from calendar import monthrange
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Final, get_args

from contract.events import BreakerTripped
from contract.parameters import Caps
from contract.vocabulary import SubCap

BREAKER_PERCENT: Final = 90
_SOON_HOURS: Final = 6
_UNPACED: Final[SubCap] = "decisions"


@dataclass(frozen=True)
class Draw:
    """How far an allowance was from full, and when."""

    micros: int
    at: datetime


@dataclass(frozen=True)
class Books:
    """The money at one moment. A reservation counts as spent until it is settled."""

    caps: Caps
    at: datetime
    day_micros: int
    month_micros: Mapping[SubCap, int]
    drawn_micros: Mapping[SubCap, int]

    def spent_micros(self, sub_cap: SubCap) -> int:
        return self.month_micros.get(sub_cap, 0)


def paced_micros(caps: Caps, sub_cap: SubCap) -> int:
    """What an allowance hands out over a whole month."""
    return caps.sub_cap_micros(sub_cap) * BREAKER_PERCENT // 100


def daily_share_micros(caps: Caps) -> int:
    """About what committees may cost in a day."""
    paced = paced_micros(caps, "cognition") // 30
    daily = caps.daily_micros
    return paced if daily is None else min(paced, daily * BREAKER_PERCENT // 100)


def still_drawn_micros(draw: Draw | None, caps: Caps, sub_cap: SubCap, at: datetime) -> int:
    """An allowance starts each month full, and refills evenly."""
    if draw is None or draw.at < _month_start(at):
        return 0
    paced = paced_micros(caps, sub_cap)
    # A difference of totals, so that no rounding adds up over a month of small calls.
    refilled = _so_far(paced, at) - _so_far(paced, min(draw.at, at))
    return max(draw.micros - refilled, 0)


def room_micros(books: Books, sub_cap: SubCap) -> int:
    """What is left under the tightest cap. Nothing is ever reserved past this."""
    caps = books.caps
    rooms = [
        caps.monthly_micros - sum(books.month_micros.values()),
        caps.sub_cap_micros(sub_cap) - books.spent_micros(sub_cap),
    ]
    if caps.daily_micros is not None:
        rooms.append(caps.daily_micros - books.day_micros)
    return max(min(rooms), 0)


def trips(books: Books) -> list[BreakerTripped]:
    meters = [("day", books.day_micros, books.caps.daily_micros)] + [
        (name, books.spent_micros(name), books.caps.sub_cap_micros(name))
        for name in get_args(SubCap)
    ]
    return [
        BreakerTripped(breaker=name, spent_micros=spent, cap_micros=cap)
        for name, spent, cap in meters
        if spent and cap is not None and 100 * spent >= BREAKER_PERCENT * cap
    ]


def tripped(books: Books, sub_cap: SubCap) -> bool:
    return any(trip.breaker in ("day", sub_cap) for trip in trips(books))


def reach_micros(books: Books, sub_cap: SubCap) -> int:
    """The most that waiting could bring the allowance to, before a new day or month."""
    if tripped(books, sub_cap):
        return 0
    unspent = paced_micros(books.caps, sub_cap) - books.spent_micros(sub_cap)
    return min(room_micros(books, sub_cap), unspent)


def full_micros(books: Books, sub_cap: SubCap, job_micros: int) -> int:
    paced = paced_micros(books.caps, sub_cap)
    return min(max(paced // _days_in_month(books.at), 2 * job_micros), paced)


def allowance_micros(books: Books, sub_cap: SubCap, job_micros: int) -> int:
    """What new work may reserve. `job_micros` is the worst case of the work's largest job."""
    if tripped(books, sub_cap):
        return 0
    room = room_micros(books, sub_cap)
    if sub_cap == _UNPACED:
        return room
    paced = paced_micros(books.caps, sub_cap)
    full = full_micros(books, sub_cap, job_micros)
    # What it started with comes out of the month's total too. Otherwise a busy mind would trip
    # the breaker before each month was over.
    on_course = full + _so_far(paced - full, books.at) - books.spent_micros(sub_cap)
    return max(min(full - books.drawn_micros.get(sub_cap, 0), on_course, room), 0)


def soon_reaches(books: Books, sub_cap: SubCap, left_micros: int, job_micros: int) -> bool:
    """Whether a few hours' saving pays for the job, with time to spare before the month is over."""
    paced = paced_micros(books.caps, sub_cap)
    saved = paced * _SOON_HOURS // (24 * _days_in_month(books.at))
    to_come = paced - _so_far(paced, books.at)
    return job_micros <= min(left_micros + saved, reach_micros(books, sub_cap), to_come)


def admits(books: Books, sub_cap: SubCap, micros: int, *, begun: bool) -> bool:
    """Work that has begun was paced as a whole when it began, and may finish under the caps."""
    limit = room_micros(books, sub_cap) if begun else allowance_micros(books, sub_cap, micros)
    return micros <= limit


def with_reservation(books: Books, sub_cap: SubCap, micros: int) -> Books:
    """The books with one more reservation."""
    return replace(
        books,
        day_micros=books.day_micros + micros,
        month_micros={**books.month_micros, sub_cap: books.spent_micros(sub_cap) + micros},
        drawn_micros={**books.drawn_micros, sub_cap: books.drawn_micros.get(sub_cap, 0) + micros},
    )


def _month_start(at: datetime) -> datetime:
    return at.replace(day=1, hour=0, minute=0, second=0, microsecond=0)


def _days_in_month(at: datetime) -> int:
    return monthrange(at.year, at.month)[1]


def _so_far(month_micros: int, at: datetime) -> int:
    elapsed_seconds = (at - _month_start(at)) // timedelta(seconds=1)
    return month_micros * elapsed_seconds // (_days_in_month(at) * 86_400)
