"""What each kind of message does. Each calls the use case that the command and the console do."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Final

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection

from contract.addresses import id_in
from contract.chain import sha256_hex
from contract.decisions import NewDecision
from contract.errors import Conflict, InvalidRequest
from contract.steps import BROKER_QUEUE, ENGINE_QUEUE
from contract.text import typed_id
from contract.wording import chat_wording as wording
from contract.wording import control_wording, thought_wording
from domains.changes import service as changes
from domains.chat import offers, receipts
from domains.chat.outbox import Answer
from domains.chat.parsing import first_word, question_and_options
from domains.chat.tables import InboxRow, ReceiptRow, chat_senders
from domains.decisions import service as decisions
from domains.decisions.queries import find_decision, unless_redacted
from domains.operations.status import read_status
from domains.thoughts.intake import Submission, submit_as_owner, submit_as_visitor, thought_text
from domains.thoughts.queries import find_thought
from domains.thoughts.tables import thoughts
from domains.thoughts.visitors import Sender
from domains.world import service as world
from domains.world.queries import is_held
from substrate.db.log import Log
from substrate.db.texts import new_id
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings

_USUAL_PAUSE: Final = "30m"
_COMMIT_MIN_CHARS: Final = 7


@dataclass(frozen=True, repr=False)
class Request:
    """A message, in the transaction that handles it."""

    connection: AsyncConnection
    message: InboxRow
    words: str
    # What it replies or reacts to.
    about: ReceiptRow | None
    settings: Settings
    folders: Folders

    @property
    def offer(self) -> ReceiptRow | None:
        return self.about if self.about and self.about.kind == "offer" else None


async def ask(request: Request) -> Sequence[Answer]:
    about = request.about
    follows = about.subject if about and about.kind == "decision" else None
    question, options = question_and_options(request.words)
    new = NewDecision(question=question, options=tuple(options), follows=follows)
    decision = await decisions.ask(request.connection, new)
    await receipts.note_question(request.connection, request.message, decision)
    said = [wording.FOLLOWED if follows else wording.ASKED, *await _holds(request)]
    return [Answer(" ".join(said), "asked", decision), Answer(view="decision", subject=decision)]


async def converse(request: Request) -> Sequence[Answer]:
    """Words with no command are a question, unless they answer an offer."""
    if request.offer is None:
        return await ask(request)
    first, rest = first_word(request.words)
    if first.lower().rstrip(":,.") == "reject":
        return await reject(replace(request, words=rest))
    return [Answer(wording.ANSWER_THE_OFFER)]


async def think(request: Request) -> Sequence[Answer]:
    connection, settings = request.connection, request.settings
    submission, site = Submission(thought_text(request.words)), settings.observatory.url
    if request.message.from_owner:
        receipt = await submit_as_owner(await Log.lock(connection), submission, site)
    else:
        sender = await _sender(connection, request.message)
        receipt, _ = await submit_as_visitor(connection, submission, sender, site, settings.intake)
    said = [thought_wording.JOINED if receipt.joined else wording.RECEIVED, *await _holds(request)]
    return [Answer(" ".join(said), subject=receipt.id), Answer(view="verdict", subject=receipt.id)]


async def show(request: Request) -> Sequence[Answer]:
    """One that is still open is shown when it ends."""
    wanted = id_in(request.words)
    if len(wanted) == decisions.DECISION_ID_CHARS:
        decision = unless_redacted(await find_decision(request.connection, wanted))
        waiting = [] if decision.closed_at else [Answer(wording.ASKED, "asked", decision.id)]
        return [*waiting, Answer(view="decision", subject=decision.id)]
    thought = await find_thought(request.connection, wanted)
    if offer := await offers.offer_of(request.connection, thought.id):
        return [offer]
    stage = Answer(thought_wording.STAGE[thought.stage], subject=thought.id)
    return [*([] if thought.closed_at else [stage]), Answer(view="verdict", subject=thought.id)]


async def status(request: Request) -> Sequence[Answer]:
    return [Answer(wording.status(await read_status(request.connection)))]


async def approvals(request: Request) -> Sequence[Answer]:
    shown = await offers.open_offers(request.connection)
    if (more := sum(await changes.count_waiting(request.connection)) - len(shown)) > 0:
        return [*shown, Answer(wording.more_waiting(more))]
    return shown or [Answer(wording.NOTHING_WAITS)]


async def approve(request: Request) -> Sequence[Answer]:
    thought, commit = first_word(request.words)
    if request.offer and not thought:
        thought, commit = request.offer.subject, request.offer.commit or ""
    try:
        task = await changes.approve(await Log.lock(request.connection), _named(thought), commit)
    except Conflict as conflict:
        return await _refusal_and_offer(request, thought, conflict)
    if task.kind == "proposal":
        return [Answer("The proposal is accepted.", subject=task.thought)]
    if len(commit) < _COMMIT_MIN_CHARS:
        raise _no_commit()
    return [Answer(f"Commit {commit[:12].lower()} is approved.", subject=task.thought)]


async def reject(request: Request) -> Sequence[Answer]:
    """As a reply, its words are all reason, unless they begin with a thought's id."""
    (thought, reason), offer = first_word(request.words), request.offer
    if offer and not await _is_a_thought(request.connection, thought):
        thought, reason = offer.subject, request.words
    answered = offer if offer and offer.subject == typed_id(thought) else None
    commit = (answered and answered.commit) or ""
    log = await Log.lock(request.connection)
    try:
        task = await changes.reject(log, _named(thought), reason, commit)
    except Conflict as conflict:
        return await _refusal_and_offer(request, thought, conflict)
    if answered and not commit and task.kind != "proposal":
        raise _no_commit()
    done = "The proposal is declined." if task.kind == "proposal" else "The patch is rejected."
    return [Answer(done, subject=task.thought)]


async def react(request: Request) -> Sequence[Answer]:
    """A thumb decides only the very message that it is on."""
    if request.offer is None or request.offer.message != request.message.about:
        return []
    return await (approve if request.message.kind == "thumb_up" else reject)(request)


async def pause(request: Request) -> Sequence[Answer]:
    length = world.duration_of(request.words.lower().removeprefix("for ") or _USUAL_PAUSE)
    holds = await world.log_pause(await Log.lock(request.connection), None, length)
    return [Answer("\n".join(map(control_wording.state, holds)))]


async def kill(request: Request) -> Sequence[Answer]:
    if request.words.lower().rstrip(".!") not in ("", "now"):
        raise InvalidRequest("Nothing was stopped.", "To stop the mind, send !kill by itself.")
    await world.log_kill(await Log.lock(request.connection), request.folders)
    return [Answer(wording.STOPPED)]


async def explain(request: Request) -> Sequence[Answer]:
    message = request.message
    if not message.direct:
        return [Answer(wording.MEMBERS_HELP)]
    if message.from_owner:
        return [Answer(wording.OWNERS_HELP)]
    return [Answer(f"{wording.MEMBER_OF_NO_ROOM} {wording.ids(message.author, message.room)}")]


async def identify(request: Request) -> Sequence[Answer]:
    return [Answer(wording.ids(request.message.author, request.message.room))]


def _named(thought: str) -> str:
    if not thought:
        raise InvalidRequest(
            "That answers no patch or proposal that is on record here.",
            "Send !approvals, and answer one of those.",
        )
    return thought


def _no_commit() -> InvalidRequest:
    return InvalidRequest(
        "That names no commit.", "Answer the last message of the patch. !approvals shows it again."
    )


async def _is_a_thought(connection: AsyncConnection, word: str) -> bool:
    return bool(await connection.scalar(select(thoughts.c.id).filter_by(id=typed_id(word))))


async def _refusal_and_offer(request: Request, thought: str, conflict: Conflict) -> list[Answer]:
    """If another commit is on offer now, that one is shown."""
    offer = await offers.offer_of(request.connection, typed_id(thought))
    is_new = offer and not (request.offer and request.offer.commit == offer.commit)
    return [Answer(str(conflict)), *([offer] if offer and is_new else [])]


async def _holds(request: Request) -> list[str]:
    return [wording.HELD] if await is_held(request.connection, ENGINE_QUEUE, BROKER_QUEUE) else []


async def _sender(connection: AsyncConnection, message: InboxRow) -> Sender:
    """A person counts as one visitor, and a room as one address."""
    who = {"platform": message.platform, "author": message.author}
    await connection.execute(
        insert(chat_senders).values(sender=new_id(), **who).on_conflict_do_nothing()
    )
    sender = (await connection.execute(select(chat_senders.c.sender).filter_by(**who))).scalar_one()
    return Sender(sender, sha256_hex(f"{message.platform}/{message.room}".encode()))
