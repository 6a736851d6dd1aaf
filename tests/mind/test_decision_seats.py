import pytest

from contract.decisions import Asked
from contract.errors import Human42Error
from domains.roster.agent_files import read_agent_files
from domains.roster.panels import read_panel
from domains.roster.repository import LAUNCH_ROSTER
from mind.decision_seats import Candidate, seat_decision
from substrate.settings.registry import ENCODER

AGENTS = [file.agent for file in read_agent_files(sorted(LAUNCH_ROSTER.rglob("*.md")))]
CANDIDATES = {a.name: Candidate(a.name, a.kind, a.values, a.persona) for a in AGENTS}


def seated(seats=5, relevance=None, models=(ENCODER,), **fields):
    asked = Asked(question="Which?", options=(), local_only=False, **fields)
    return seat_decision(asked, list(CANDIDATES.values()), relevance or {}, models, seats, 1)


def test_no_mood_daydream_or_bad_habit_is_drawn_and_one_seat_argues_the_other_side():
    seats = seated(25, {"boredom": 1000, "head-in-the-sand": 1000})
    kinds = {CANDIDATES[seat.agent].kind for seat in seats}
    assert kinds.isdisjoint({"emotion", "default-mode", "habit-bad"})
    assert [seat.role for seat in seats].count("challenger") == 1


def test_a_relevant_agent_comes_before_a_more_competent_one():
    usual = [seat.agent for seat in seated(9)]
    assert usual[5] not in [seat.agent for seat in seated(2)]
    assert usual[5] in [seat.agent for seat in seated(2, {usual[5]: 900})]


def test_named_agents_sit_among_others():
    names = [seat.agent for seat in seated(agents=("boredom", "gambling"))]
    assert (names[0], names[-1], len(names)) == ("boredom", "gambling", 6)


def test_the_best_model_takes_the_chair():
    models = [
        ENCODER.model_copy(update={"id": str(n), "accuracy_milli": n}) for n in (600, 900, 700)
    ]
    assert [seat.model[-3:] for seat in seated(4, models=models)] == ["900", "700", "600", "900"]


@pytest.mark.parametrize("name", ["money", "Engineering", "people"])
def test_the_shipped_panels_name_real_agents(name, tmp_path):
    roles = [seat.role for seat in seated(agents=read_panel(name, tmp_path), is_panel=True)]
    assert roles == ["voter", "voter", "challenger", "voter", "voter", "tempter"]


@pytest.mark.parametrize(
    "typed", ["\ufeffsage\r\n\r\nrebel \r\n", "# Mine\n- sage\n- rebel # loud", '"sage"; rebel,']
)
def test_a_panel_of_ones_own_is_read_as_it_was_typed(typed, tmp_path):
    (tmp_path / "panels").mkdir()
    (tmp_path / "panels" / "Money.txt").write_bytes(typed.encode())
    assert read_panel("money", tmp_path) == ["sage", "rebel"]
    with pytest.raises(Human42Error, match="engineering, money, people"):
        read_panel("mony", tmp_path)
