"""The envelope around a payload, and the digests with which anyone can check a log."""

import hashlib
import json
from datetime import datetime
from typing import Any, Final

import rfc8785

from contract.errors import Conflict
from contract.events import PAYLOAD_TYPES, Payload
from contract.shape import Instant, Shape, rfc3339
from contract.text import Untrusted

# For ASCII names with texts and small integers, this is RFC 8785, at a fraction of the cost.
_FLAT_JSON: Final = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), sort_keys=True)


class Event(Shape):
    """An event as it was stored."""

    seq: int
    schema_version: int
    type: str
    occurred_at: Instant
    payload: dict[str, Any]
    hash: str

    def decoded(self) -> Payload:
        """The payload in today's form, whichever version it was stored in."""
        payload_type = PAYLOAD_TYPES.get(self.type)
        if payload_type is None or self.schema_version > payload_type.schema_version:
            raise Conflict(
                f"Event {self.seq} ({self.type}, version {self.schema_version}) "
                "was written by a newer Human42.",
                "Upgrade Human42 to open this world.",
            )
        stored = self.payload
        for version in range(self.schema_version, payload_type.schema_version):
            stored = payload_type.upcast(version, stored)
        return payload_type.model_validate(stored)


def canonical_bytes(seq: int, occurred_at: datetime, payload: Payload) -> bytes:
    return rfc8785.dumps(
        {
            "seq": seq,
            "schemaVersion": payload.schema_version,
            "type": payload.event_type,
            "occurredAt": rfc3339(occurred_at),
            "payload": payload.wire(),
        }
    )


def sha256_hex(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def chain_hash(previous_hash: str, canonical: bytes) -> str:
    return sha256_hex(previous_hash.encode("ascii") + canonical)


def text_digest(salt: str, text: Untrusted) -> str:
    return sha256_hex((salt + text.unquoted).encode())


def ballot_id(tick: int, thought: str) -> str:
    return f"{tick}/{thought}"


def commitment_source(
    *, ballot: str, agent: str, stance: int, forecast: int | None, rationale_digest: str, salt: str
) -> bytes:
    """The bytes whose digest is published while the ballot is open."""
    vote: dict[str, Any] = {
        "ballot": ballot,
        "agent": agent,
        "stance": stance,
        "rationale": rationale_digest,
        "salt": salt,
    }
    if forecast is not None:
        vote["forecast"] = forecast
    return _FLAT_JSON.encode(vote).encode()


def commitment(**vote: Any) -> str:
    return sha256_hex(commitment_source(**vote))


def call_digest(salt: str, request: str, reply: str | None) -> str:
    return sha256_hex(f"{salt}{request}\n{reply or ''}".encode())
