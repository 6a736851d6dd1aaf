"""Counts a visitor's answer to "Which side won?", and keeps nothing that says whose it was."""

import hmac
from typing import Final

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.chain import ballot_id
from contract.errors import InvalidRequest
from contract.signals import NewAnswer, Winner
from contract.views import VerdictView
from domains.committees.tables import committees
from domains.observatory.tables import answer_quotas, answer_tallies
from mind.legibility import winner

# A household or an office is several visitors, who cannot be told apart without tracking them.
ANSWERS_PER_ADDRESS: Final = 3
# So few that a bucket cannot be traced back: 65,536 IPv4 addresses share each.
_BUCKET_BYTES: Final = 2
_BALLOTS_REMEMBERED: Final = 200


def bucket_of(secret: str, renderer: str, address: str) -> int:
    """Unrelated to the address's bucket for another renderer, and to its digest in a receipt."""
    digest = hmac.digest(secret.encode(), f"answer {renderer} {address}".encode(), "sha256")
    return int.from_bytes(digest[:_BUCKET_BYTES])


async def count_answer(connection: AsyncConnection, answer: NewAnswer, bucket: int) -> None:
    """For the attested renderer. One past its bucket's quota is dropped, and nobody is told."""
    won = await _winner_of(connection, answer.ballot)
    taking = insert(answer_quotas).values(renderer=answer.renderer, bucket=bucket, used=1)
    taking = taking.on_conflict_do_update(
        index_elements=["renderer", "bucket"],
        set_={"used": answer_quotas.c.used + 1},
        where=answer_quotas.c.used < ANSWERS_PER_ADDRESS,
    )
    if await connection.scalar(taking.returning(answer_quotas.c.used)) is None:
        return
    column = "unsure" if answer.side == "unsure" else "correct" if answer.side == won else "wrong"
    adding = insert(answer_tallies).values({"renderer": answer.renderer, column: 1})
    await connection.execute(
        adding.on_conflict_do_update(
            index_elements=["renderer"], set_={column: answer_tallies.c[column] + 1}
        )
    )


async def _winner_of(connection: AsyncConnection, ballot: str) -> Winner:
    latest = select(committees.c.tick, committees.c.thought, committees.c.verdict)
    latest = latest.order_by(committees.c.promotion.desc()).limit(_BALLOTS_REMEMBERED)
    for tick, thought, reached in await connection.execute(latest):
        if reached and ballot_id(tick, thought) == ballot:
            verdict = VerdictView.model_validate(reached)
            if won := winner(verdict.outcome, verdict.in_favour, verdict.against):
                return won
    raise InvalidRequest(
        "That is not a recent ballot which one side won.",
        "Answer about a committee that you have just watched.",
        field="ballot",
    )
