from contract.text import Untrusted
from domains.roster.drafting import Draft
from tests.domains.roster.test_agent_files import CLEAN


def test_an_agent_that_was_saved_on_windows_keeps_its_tools_and_skills_when_it_is_edited():
    written = CLEAN.replace("values:", "tools: total-cost, break-even\nskills: pre-mortem\nvalues:")
    tree = {"agents/habit-good/lookout.md": written.replace("\n", "\r\n").encode()}
    draft = Draft(tree, dict(tree))
    draft.set_words("lookout", Untrusted("You look again."))
    agent = draft.agent("lookout")
    assert (agent.tools, agent.skills) == (("total-cost", "break-even"), ("pre-mortem",))
    assert agent.persona == Untrusted("You look again.")
