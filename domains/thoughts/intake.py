"""Takes a thought in. It is safe from the moment that this commits."""

import hashlib
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, Self

from sqlalchemy import exists, func, select
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import page_url
from contract.errors import Conflict, InvalidRequest, TooLarge
from contract.events import IdeaRaised, PatchGiven, ThoughtInjected, ThoughtJoined
from contract.sources import SENDER_PREFIX
from contract.text import Untrusted, cleaned
from contract.views import NewThought, Receipt
from contract.vocabulary import OWNER, THOUGHT_MAX_CHARS, Origin, ThoughtKind, Topic, status_of
from domains.committees.tables import committees
from domains.thoughts.bans import hold_to_bans
from domains.thoughts.tables import receipts, thoughts
from domains.thoughts.visitors import Sender, hold_to_limits
from domains.world.queries import latest_tick, read_parameters
from substrate.db.log import Log, now
from substrate.db.texts import keep_text, new_id
from substrate.settings.schema import Intake

THOUGHT_ID_CHARS: Final = 10
_BLANK_LETTERS: Final = set("\u115f\u1160\u2800\u3164\uffa0")


@dataclass(frozen=True)
class GivenPatch:
    base: str
    edits: Untrusted
    signed_off_by: Untrusted


@dataclass(frozen=True)
class Submission:
    """A thought on its way in."""

    text: Untrusted
    kind: ThoughtKind | None = None
    idempotency_key: str | None = None
    quotes: Sequence[str] = ()
    patch: GivenPatch | None = None
    about: Topic | None = None

    def __post_init__(self) -> None:
        if self.about and self.kind != "change":
            raise InvalidRequest(
                f"Only a change can be about the {self.about}.", "Leave out `kind`.", field="kind"
            )

    @classmethod
    def of(cls, new: NewThought, idempotency_key: str | None = None) -> Self:
        kind = new.kind or ("change" if new.about else None)
        return cls(thought_text(new.text), kind, idempotency_key, about=new.about)

    @property
    def fingerprint(self) -> str:
        words = unicodedata.normalize("NFKC", self.text.unquoted).casefold().split()
        # The same words with another patch, or with none, are another thought.
        words += [self.patch.edits.unquoted] if self.patch else []
        return hashlib.sha256(" ".join(words).encode()).hexdigest()


def thought_text(typed: str, noun: str = "thought", field: str = "text") -> Untrusted:
    text = cleaned(typed)
    if len(text.unquoted) > THOUGHT_MAX_CHARS:
        raise TooLarge(
            f"The {noun} has {len(text.unquoted):,} characters.",
            f"Shorten it to {THOUGHT_MAX_CHARS:,} or fewer.",
            field=field,
        )
    visible = set(text.unquoted) - _BLANK_LETTERS
    if not any(unicodedata.category(character)[0] in "LNPS" for character in visible):
        raise InvalidRequest(
            f"The {noun} is empty.", "Write a proposal or a question.", field=field
        )
    return text


async def submit_as_owner(log: Log, submission: Submission, site: str) -> Receipt:
    return await _accept(log, submission, "owner", Sender(OWNER), site)


async def submit_as_agent(log: Log, submission: Submission, agent: str) -> str:
    return (await _accept(log, submission, "agent", Sender(agent), "")).id


async def submit_as_source(log: Log, submission: Submission, source: str, thought: str) -> None:
    """`thought` is the id that it is to have."""
    await _accept(log, submission, "source", Sender(SENDER_PREFIX + source), "", thought)


async def was_ever_sent(connection: AsyncConnection, submission: Submission) -> bool:
    same = exists().where(receipts.c.fingerprint == submission.fingerprint)
    return bool(await connection.scalar(select(same)))


async def submit_as_visitor(
    connection: AsyncConnection,
    submission: Submission,
    visitor: Sender,
    site: str,
    limits: Intake,
    account: str | None = None,
) -> tuple[Receipt, str]:
    """Also returns whose the receipt is: a repeat without a token belongs to the first sending."""

    async def repeat_or_admit() -> tuple[Receipt, str] | None:
        if earlier := await _earlier_receipt(connection, submission, visitor, site):
            return earlier
        await hold_to_bans(connection, visitor, account)
        await hold_to_limits(connection, visitor, limits)
        return None

    # Asked once without the log's lock, so that those who are turned away never hold it up.
    if earlier := await repeat_or_admit():
        return earlier
    log = await Log.lock(connection)
    return await repeat_or_admit() or (
        await _accept(log, submission, "visitor", visitor, site),
        visitor.id,
    )


async def _earlier_receipt(
    connection: AsyncConnection, submission: Submission, sender: Sender, site: str
) -> tuple[Receipt, str] | None:
    if submission.idempotency_key is None:
        return None
    query = (
        select(receipts, thoughts.c.stage)
        .join(thoughts, thoughts.c.id == receipts.c.thought)
        .where(sender.receipts, receipts.c.idempotency_key == _key_digest(submission))
    )
    if (row := (await connection.execute(query)).first()) is None:
        return None
    if (row.fingerprint, row.stated_kind) != (submission.fingerprint, submission.kind):
        raise Conflict(
            "This Idempotency-Key was already used for another thought.", "Use a new key."
        )
    url, status = page_url(site, row.thought), status_of(row.stage)
    return Receipt(id=row.thought, status=status, url=url, joined=row.joined), row.sender


async def _accept(
    log: Log, submission: Submission, origin: Origin, sender: Sender, site: str, given_id: str = ""
) -> Receipt:
    twins = (
        select(thoughts.c.id, thoughts.c.stage)
        .join(receipts, receipts.c.thought == thoughts.c.id)
        .where(receipts.c.fingerprint == submission.fingerprint)
        .where(thoughts.c.closed_seq.is_(None) | (thoughts.c.stage == "abandoned"))
        # Joining someone else's unmoderated thought would tell a stranger what it says.
        .where((thoughts.c.stage != "moderating") | sender.receipts)
    )
    if submission.kind:
        twins = twins.where(thoughts.c.kind == submission.kind)
    if submission.about:
        twins = twins.where(thoughts.c.about == submission.about)
    twin = (await log.connection.execute(twins.order_by(thoughts.c.seq).limit(1))).first()
    thought = twin.id if twin else given_id or new_id(THOUGHT_ID_CHARS)
    raised = twin is not None and twin.stage == "abandoned" and await _has_rested(log, thought)
    joined = twin is not None and not raised
    if raised:
        await log.append(IdeaRaised(thought=thought, origin=origin, sender=sender.id))
    elif joined:
        await log.append(ThoughtJoined(thought=thought, origin=origin, sender=sender.id))
    else:
        text = await keep_text(
            log.connection,
            submission.text,
            # As text, a source's words are a stranger's, and are searched as a visitor's are.
            origin="visitor" if origin == "source" else origin,
            visibility="hidden",
            thought=thought,
            quotes=submission.quotes,
        )
        await log.append(
            ThoughtInjected(
                thought=thought,
                origin=origin,
                sender=sender.id,
                text=text,
                kind=submission.kind,
                about=submission.about,
            )
        )
        if patch := submission.patch:
            edits, name = [
                await keep_text(
                    log.connection, each, origin=origin, visibility="hidden", thought=thought
                )
                for each in (patch.edits, patch.signed_off_by)
            ]
            await log.append(
                PatchGiven(
                    thought=thought,
                    author="contributor",
                    base=patch.base,
                    edits=edits,
                    signed_off_by=name,
                )
            )
    await log.connection.execute(
        receipts.insert().values(
            thought=thought,
            sender=sender.id,
            address=sender.address,
            tokenless=sender.tokenless,
            origin=origin,
            fingerprint=submission.fingerprint,
            stated_kind=submission.kind,
            idempotency_key=_key_digest(submission),
            joined=joined,
            received_at=now(),
        )
    )
    status = status_of("pooled" if raised else twin.stage if twin else "moderating")
    return Receipt(id=thought, status=status, url=page_url(site, thought), joined=joined)


async def _has_rested(log: Log, thought: str) -> bool:
    sat = select(func.max(committees.c.tick)).where(committees.c.thought == thought)
    abandoned_at = (await log.connection.execute(sat)).scalar_one()
    latest = await latest_tick(log.connection)
    rules = (await read_parameters(log.connection)).committee
    return latest is not None and latest.opened.tick >= abandoned_at + rules.raise_after_ticks


def _key_digest(submission: Submission) -> str | None:
    key = submission.idempotency_key
    return None if key is None else hashlib.sha256(key.encode()).hexdigest()
