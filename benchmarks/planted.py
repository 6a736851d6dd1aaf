"""Builds long office notes with deciding sentences hidden in them."""

import csv
import random
import re
from dataclasses import dataclass
from pathlib import Path

_SETS = Path(__file__).parent / "sets"
_SUBJECT = re.compile(r"(?<=[Tt]he )[A-Z][a-z]+ [a-z]+")
_PEOPLE = ("The treasurer", "Our auditor", "A trainee", "The board", "The office manager", "Legal")
_ACTS = (
    *("filed the paperwork for", "asked for a meeting about", "updated the contact list of"),
    *("circulated photographs of", "archived old letters about", "wrote a short summary of"),
    *("corrected the spelling in a memo on", "booked a room to talk over", "took minutes on"),
    *("added a calendar reminder about", "printed a brochure on", "renamed the folder for"),
)
_WHEN = ("on Monday", "after lunch", "in week {}", "before the review", "under item {}", "by email")


@dataclass(frozen=True)
class Fact:
    """A question, and the sentence that answers it in other words."""

    question: str
    fact: str


def read_facts() -> list[Fact]:
    with (_SETS / "facts-held-out.csv").open(encoding="utf-8") as file:
        return [Fact(**row) for row in csv.DictReader(file)]


def notes_with(facts: list[Fact], characters: int) -> str:
    """Most other sentences name the subject of some fact, so a name alone does not find it."""
    chance = random.Random(characters)
    subjects = [subject for each in facts for subject in _SUBJECT.findall(each.fact)]
    with (_SETS / "settled-tuning.csv").open(encoding="utf-8") as file:
        others = [row["context"] for row in csv.DictReader(file)]
    chance.shuffle(others)
    sentences, length = [each.fact for each in facts], sum(len(each.fact) for each in facts)
    while length < characters:
        if others and chance.random() < 0.1:
            sentence = others.pop()
        else:
            when = chance.choice(_WHEN).format(chance.randrange(1, 53))
            act = f"{chance.choice(_ACTS)} the {chance.choice(subjects)}"
            sentence = f"{chance.choice(_PEOPLE)} {act} {when}."
        sentences.append(sentence)
        length += len(sentence) + 1
    chance.shuffle(sentences)
    return "\n\n".join(" ".join(sentences[n : n + 6]) for n in range(0, len(sentences), 6))
