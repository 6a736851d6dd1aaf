"""What the bot says in chat, in fixed words."""

from datetime import datetime
from typing import Final

from contract.control import HOLDS
from contract.figures import counted, moment
from contract.views import StatusView
from contract.wording import budget_wording, control_wording

OWNERS_HELP: Final = """\
Send a question to have a private committee decide it. Put each option on a line of its own, \
after a dash. Reply to a result to follow it up.

!think WORDS hands in a public thought.
!show ID shows a decision or a thought again.
!status says how the mind is.
!approvals shows what waits for you.
!pause 2h pauses the mind, for 30 minutes if you give no time.
!kill stops it until you run human42 resume on its machine.

A command may also begin with a slash."""
MEMBERS_HELP: Final = (
    "Send !think and a proposal or a question, and a committee's verdict will follow here. "
    "Your words will be public."
)
NOT_A_COMMAND: Final = "That is not a command. Send !help for those that there are."
NOT_FROM_CHAT: Final = (
    "Chat cannot lift a kill or change a cap. To resume, run on the world's machine: human42 resume"
)
OWNER_ONLY: Final = "Only the owner can do that. You can send !think and a thought."
UNREADABLE: Final = "Only plain text can be read here: no files, and nothing encrypted."
FAULT: Final = "Human42 met a fault of its own, and did nothing with that. Its log says more."
ASKED: Final = "A committee will decide that, in private."
FOLLOWED: Final = "The same committee will take that up."
HELD: Final = "The mind is held, so it will wait."
RECEIVED: Final = "The mind has it. It is public once it has been moderated."
STOPPED: Final = "The mind is stopped. Nothing starts until you run on its machine: human42 resume"
NOTHING_WAITS: Final = "Nothing is waiting for you."
UNREVIEWED: Final = "Nobody has reviewed it. By approving, you do."
ANSWER_THE_OFFER: Final = "Reply to that with approve, or with reject and your reason."
MEMBER_OF_NO_ROOM: Final = "This bot takes thoughts only in the rooms that its owner lists."


def ids(author: str, room: str) -> str:
    return f"Your id is {author}, and this room's is {room}."


def stale(command: str, sent_at: datetime) -> str:
    return (
        f"Your {command} of {moment(sent_at)} came too late, and was not run. "
        "Send it again if you still want it."
    )


def more_waiting(count: int) -> str:
    return f"The console has {count:,} more."


def status(view: StatusView) -> str:
    counts = ", ".join(f"{count:,} {name}" for name, count in view.thoughts.items() if count)
    return "\n".join(
        [
            f"Tick {view.tick:,}; {counted(view.agents, 'agent')}. {budget_wording.pace(view)}.",
            *view.condition.problems,
            *(control_wording.state(each) for each in view.incidents if each.kind in HOLDS),
            f"Thoughts: {counts or 'none yet'}.",
            f"Spent: {budget_wording.spending(view.budget)}.",
        ]
    )
