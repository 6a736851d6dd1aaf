"""The task tokens that leave the gate: Temporal's own, sealed together with who may use it."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from itsdangerous import BadData, URLSafeTimedSerializer

_LIFE_SECONDS: Final = 3600


class Refused(Exception):
    pass


@dataclass(frozen=True)
class Grant:
    """A task's token, with the blobs that its holder may read."""

    token: bytes
    # The blobs that the task names, and so may read.
    digests: Sequence[str]
    # For a workload's job, whose blobs are kept apart: the workload's id and the job's name.
    job: Sequence[str] = ()
    life_seconds: int = _LIFE_SECONDS


class Tokens:
    def __init__(self, secret: str) -> None:
        self._signer = URLSafeTimedSerializer(
            secret, signer_kwargs={"digest_method": hashlib.sha256}
        )

    def seal(self, holder: str, grant: Grant) -> bytes:
        token = base64.b64encode(grant.token).decode()
        body = [token, list(grant.digests), list(grant.job), grant.life_seconds]
        return self._signer.dumps(body, salt=holder).encode()

    def open(self, holder: str, sealed: bytes) -> Grant:
        try:
            token, digests, job, life_seconds = self._signer.loads(sealed, salt=holder)
            self._signer.loads(sealed, max_age=life_seconds, salt=holder)
        except (BadData, ValueError):
            raise Refused("The task token was not handed to this certificate.") from None
        return Grant(base64.b64decode(token), digests, job, life_seconds)
