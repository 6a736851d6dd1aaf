"""Maps a platform's message to its subject, so that a reply or a reaction finds that."""

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import Insert, insert
from sqlalchemy.ext.asyncio import AsyncConnection

from domains.chat.tables import InboxRow, OutboxRow, ReceiptRow, chat_receipts


async def subject_of(connection: AsyncConnection, message: InboxRow) -> ReceiptRow | None:
    """Of the message that it answers, or else of its thread."""
    in_room = select(chat_receipts).filter_by(platform=message.platform, room=message.room)
    for earlier in filter(None, (message.about, message.thread)):
        if found := (await connection.execute(in_room.filter_by(message=earlier))).first():
            return found
    return None


async def note_question(connection: AsyncConnection, message: InboxRow, decision: str) -> None:
    """A thread stands for its latest decision, since a reply there names no message."""
    for each in filter(None, (message.message, message.thread)):
        await connection.execute(
            _receipt(
                message.platform, message.room, each, "decision", decision
            ).on_conflict_do_update(
                index_elements=["platform", "room", "message"],
                set_={"subject": decision},
                where=chat_receipts.c.kind == "decision",
            )
        )


async def note_posted(
    connection: AsyncConnection, answer: OutboxRow, room: str, message: str, *, is_last: bool
) -> None:
    """Only an offer's last part names the commit, so that no diff is approved half shown."""
    if answer.subject and answer.view in ("asked", "decision", "offer"):
        kind = "offer" if answer.view == "offer" else "decision"
        receipt = _receipt(answer.platform, room, message, kind, answer.subject)
        commit = answer.commit if is_last else None
        await connection.execute(receipt.values(commit=commit).on_conflict_do_nothing())


def _receipt(platform: str, room: str, message: str, kind: str, subject: str) -> Insert:
    return insert(chat_receipts).values(
        platform=platform, room=room, message=message, kind=kind, subject=subject
    )
