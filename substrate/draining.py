"""Whether this process has been told to stop, and so only finishes what it has begun."""

_draining = False


def start_draining() -> None:
    global _draining
    _draining = True


def is_draining() -> bool:
    return _draining
