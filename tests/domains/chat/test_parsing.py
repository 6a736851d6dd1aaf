import pytest

from contract.text import Untrusted
from domains.chat.parsing import kind_of, question_and_options
from substrate.chat.adapter import Inbound
from substrate.db.log import now


def read(text, **fields):
    given = {"key": "", "room": "", "author": "", "message": "", "direct": True} | fields
    return kind_of(Inbound(sent_at=now(), text=Untrusted(text), **given))


@pytest.mark.parametrize(
    ("typed", "expected"),
    [
        (" !Think\nPlant\x00 a park ", ("think", "Plant a park")),
        ("/think: trees", ("think", "trees")),
        ("Status.", ("status", "")),
        ("!kill!", ("kill", "")),
        ("/Approve.", ("approve", "")),
        ("!What's best: tea, or coffee?", ("plain", "What's best: tea, or coffee?")),
        ("pause for 1h 30m", ("pause", "1h 30m")),
        ("Pause the rollout?", ("plain", "Pause the rollout?")),
        ("!Kill the old feature?", ("plain", "Kill the old feature?")),
        ("!Should we ship?", ("plain", "Should we ship?")),
        ("!Which queue?\n- Kafka\n- SQS", ("plain", "Which queue?\n- Kafka\n- SQS")),
        ("kill?", ("plain", "kill?")),
        ("/etc/hosts or DNS?", ("plain", "/etc/hosts or DNS?")),
        ("/plain words", ("unknown", "words")),
    ],
)
def test_a_command_is_told_from_a_question(typed, expected):
    assert read(typed) == expected


def test_a_shared_room_needs_a_prefix_and_only_some_reactions_mean_anything():
    assert read("kill", direct=False) == ("plain", "kill")
    thumbs = [read(emoji, is_reaction=True) for emoji in ("👍🏽", "❌", "🎉", "")]
    assert thumbs == [("thumb_up", ""), ("thumb_down", ""), None, None]


def test_only_a_list_at_the_end_is_the_options():
    typed = "We have:\n- a deadline\nWhich?\n\n1. Kafka\n\n• SQS - managed\n"
    assert question_and_options(typed) == (
        "We have:\n- a deadline\nWhich?",
        ["Kafka", "SQS - managed"],
    )
