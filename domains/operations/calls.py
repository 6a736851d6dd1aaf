"""The recorded calls, as the owner may read them."""

import json
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Final, Protocol

from sqlalchemy import exists, select
from sqlalchemy.dialects.postgresql import distinct_on
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import id_in
from contract.calls import CallView, PromptMessage
from contract.errors import NotFound
from contract.text import Untrusted, cleaned
from domains.budget.packs import UNPACKED_FOR, may_concern
from domains.operations.snapshots.archive_files import ArchiveDamaged
from domains.operations.snapshots.archived_calls import ArchivedCall, read_archived_calls
from domains.operations.snapshots.places import Folder
from domains.world.queries import read_parameters
from substrate.db.columns import table
from substrate.db.log import now
from substrate.llm.pictures import words_of


class _OwnersCallRow(Protocol):
    id: str
    key: str
    purpose: str
    provider: str
    model: str
    thought: str | None
    decision: str | None
    agent: str | None
    outcome: str | None
    issued_at: datetime
    cost_micros: int | None
    request: str
    reply: str | None
    is_sealed: bool
    pack: str | None


_CALLS: Final = table("owners_calls", _OwnersCallRow)
_REFUSED: Final = ("rejected", "denied", "keeps_data")


async def read_calls(connection: AsyncConnection, archive: Path, subject: str) -> list[CallView]:
    """Those about a thought or a decision, or the one with that id. Oldest first."""
    wanted = id_in(subject)
    about = (_CALLS.c.thought == wanted) | (_CALLS.c.decision == wanted) | (_CALLS.c.id == wanted)
    found = select(_CALLS).where(may_concern(_CALLS, [wanted]), about)
    calls = [_view(row, sealed=row.is_sealed) for row in await connection.execute(found)]
    damaged: set[str] = set()
    archived = await read_archived_calls(connection, Folder(archive), [wanted], damaged)
    if damaged:
        raise ArchiveDamaged(min(damaged), Folder(archive))
    calls += (_view(call, sealed=False) for call in archived)
    if not calls:
        raise NotFound(
            "No call is on record for that id.", "Give a thought's, a decision's or a call's."
        )
    return sorted(calls, key=lambda call: call.at)


async def standing_refusals(connection: AsyncConnection) -> list[CallView]:
    """Each model's latest refusal of a kind of call, unless it has since taken one of that kind."""
    # A filter that stops a harmless probe is refusing that kind of call, and not its words.
    is_refusal = _CALLS.c.outcome.in_(_REFUSED) | (
        (_CALLS.c.outcome == "filtered") & (_CALLS.c.purpose == "probe")
    )
    later, kind = _CALLS.alias(), _CALLS.c["provider", "model", "purpose"]
    latest = (
        select(_CALLS)
        .where(_CALLS.c.pack.is_(None), _CALLS.c.issued_at > now() - UNPACKED_FOR, is_refusal)
        .ext(distinct_on(*kind))
        .order_by(*kind, _CALLS.c.issued_at.desc())
        .subquery()
    )
    taken_since = exists().where(
        *(later.c[each.name] == latest.c[each.name] for each in kind),
        later.c.pack.is_(None),
        later.c.issued_at > latest.c.issued_at,
        later.c.outcome == "ok",
    )
    standing = select(latest).where(~taken_since)
    in_use = {card.name for card in (await read_parameters(connection)).models}
    refused = (_view(row, sealed=row.is_sealed) for row in await connection.execute(standing))
    return [call for call in refused if call.model in in_use]


def _view(row: _OwnersCallRow | ArchivedCall, *, sealed: bool) -> CallView:
    request = json.loads(row.request) if row.request else {}
    messages = request.get("messages") or [{"role": "input", "content": request.get("input")}]
    said = row.reply and _words_of(row.reply)
    return CallView(
        id=row.id,
        at=row.issued_at,
        purpose=row.purpose,
        model=f"{row.provider}/{row.model}",
        agent=row.agent,
        outcome=row.outcome,
        cost_micros=row.cost_micros,
        sealed=sealed,
        prompt=[
            PromptMessage(role=each["role"], content=words_of(each))
            for each in messages
            if each["content"]
        ],
        **{"reply" if row.outcome == "ok" else "error": said},
    )


def _words_of(reply: str) -> Untrusted:
    """The model's own words or the provider's message, where the reply has the usual shape."""
    with suppress(ValueError, RecursionError):
        match json.loads(reply):
            case {"choices": [{"message": {"content": str(words)}}, *_]} if words.strip():
                return cleaned(words)
            case {"error": {"message": str(words), **rest}} if not rest.get("metadata"):
                return cleaned(words)
    return cleaned(reply)
