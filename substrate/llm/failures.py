"""The ways in which a call can give nothing usable."""

from contract.vocabulary import Failure


class NoAnswer(Exception):
    """A call gave nothing usable, for the reason that it names."""

    def __init__(
        self,
        reason: Failure,
        *,
        reply: str | None = None,
        maybe_billed: bool = False,
        retry_after_seconds: float = 0,
        wanted_micros: int = 0,
    ) -> None:
        super().__init__(reason)
        self.reason: Failure = reason
        self.reply = reply
        self.maybe_billed = maybe_billed
        self.retry_after_seconds = retry_after_seconds
        self.wanted_micros = wanted_micros
        # Of a probe, the kind of call that failed.
        self.call: str | None = None


class InvalidReply(Exception):
    """Carries nothing of the reply, which may be sealed."""

    reason: Failure = "invalid_reply"


class CutOff(InvalidReply):
    """The reply reached its limit on tokens before it ended."""

    reason = "cut_off"


class Filtered(InvalidReply):
    """The provider's content filter refused the call."""

    reason = "filtered"
