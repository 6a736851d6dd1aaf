"""Asks an agent for a thought of its own."""

from typing import Final

from contract.signals import SIGNAL_MEANINGS
from contract.text import Untrusted
from domains.models.service import Broker
from domains.thoughts.daydreams import DaydreamBrief
from mind.chance import shuffled
from substrate.llm.call_context import CallContext

# A model that is given no subject comes back to the same few.
_SUBJECTS: Final = (
    *("streets", "schools", "food", "work", "neighbours", "old age", "children", "rivers"),
    *("the night", "music", "money", "animals", "libraries", "weather", "travel", "sleep"),
    *("gardens", "games", "housing", "the sea", "repairs", "strangers", "language", "hospitals"),
    *("holidays", "history", "trees", "shops", "sport", "rubbish", "news", "energy"),
)


async def daydream(
    broker: Broker, call_context: CallContext, brief: DaydreamBrief, seed: int
) -> Untrusted:
    facts = {
        "reverie": brief,
        "subject": shuffled(_SUBJECTS, seed, "subject")[0],
        "meanings": SIGNAL_MEANINGS,
    }

    return (await broker.first_answer(call_context, lambda model: model.daydream(facts, seed)))[1]
