"""A relay's copy of the live state, and what it knows of that copy's age."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import Final

from api.live.hub import Hub, Json, erasure_of, state_after
from contract.live import Missing, Outage
from contract.relay import FOLLOW_SECONDS, News, Place, Terms
from contract.wording import relay_wording

_SILENCE_SECONDS: Final = 3 * FOLLOW_SECONDS


class Picture:
    """Fills the relay's hub from the gate's news."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self.clock = clock
        self.hub = Hub()
        self.place = Place()
        self.terms: Terms | None = None
        self.outage: Outage | None = None
        # Goes up whenever words that the relay holds may no longer be served.
        self.generation = 0
        self._state: Json = {}
        self._missing: Missing | None = "gate"
        self._engine_absent_seconds: int | None = None
        self._heard_at = clock()
        self._has_words = False

    @property
    def recent(self) -> bool:
        """Whether there is anything to serve. An old picture says its own age."""
        return bool(self._state)

    @property
    def erasure(self) -> str:
        return erasure_of(self._state)

    @property
    def in_touch(self) -> bool:
        """Whether a redaction would reach the relay now."""
        return self._missing is None and self.clock() < self._heard_at + _SILENCE_SECONDS

    def take(self, news: News) -> None:
        self.terms = news.terms
        if news.missing:
            return self.lose(news.missing)
        erasure = self.erasure
        for message in news.messages:
            self._state = state_after(self._state, message)
        self.generation += self.erasure != erasure
        self.place, self._missing, self._heard_at = news.place, None, self.clock()
        self._engine_absent_seconds, self._has_words = news.engine_absent_seconds, True
        self.show()

    def lose(self, missing: Missing) -> None:
        self._missing = missing
        self.show()

    def drop_words(self) -> None:
        if self._has_words:
            self._state = self._state | {"thoughts": {}, "committees": {}}
            self._has_words, self.place = False, Place()
            self.generation += 1
            self.hub.forget_diffs()

    def show(self) -> None:
        """Also called each second, since the picture ages while nothing happens."""
        if not (self._state and self.terms):
            return
        if not self.in_touch and self.clock() >= self._heard_at + self.terms.keep_seconds:
            self.drop_words()
        self.outage = self._outage()
        world = self._state["world"]
        if self.outage:
            world = world | {"activity": self.outage.notice, "outage": self.outage.wire()}
        self.hub.publish(self._state | {"world": world})

    def _outage(self) -> Outage | None:
        if self.in_touch and self._engine_absent_seconds is None:
            return None
        missing: Missing = "engine" if self.in_touch else self._missing or "gate"
        age = int(self.clock() - self._heard_at) + (self._engine_absent_seconds or 0)
        notice = relay_wording.outage(missing, age)
        as_of = datetime.now(UTC) - timedelta(seconds=age)
        return Outage(
            missing=missing,
            as_of=self.outage.as_of if self.outage else as_of.replace(microsecond=0),
            age_seconds=age,
            notice=notice if self._has_words else f"{notice} {relay_wording.NO_WORDS}",
        )
