from contract.runs import RunLimits, RunRequest
from domains.changes.checking import CANARY_EDITS, PatchChecker
from domains.roster.repository import LAUNCH_ROSTER
from substrate.git.trees import read_working_tree
from substrate.runners.bubblewrap import Bubblewrap

ROSTER = read_working_tree(LAUNCH_ROSTER.parent)


async def test_a_check_that_cannot_be_made_says_why(tmp_path, monkeypatch, bubblewrap):
    checker = PatchChecker(Bubblewrap(tmp_path / "trees"))

    def check(edits, **limits):
        where = {"base": "0" * 40, "tree": "0" * 64, "edits": "0" * 64}
        return checker.check(RunRequest(**where, limits=RunLimits(**limits)), ROSTER, edits)

    passed = await check(CANARY_EDITS)
    assert passed.fault is None
    assert passed.complaints == {"paths": [], "contract": [], "canary": [], "hooks": []}
    assert (await check(CANARY_EDITS, seconds=0.001)).fault == "deadline"
    monkeypatch.setenv("PATH", "")
    assert (await check(CANARY_EDITS)).fault == "no_sandbox"
    assert (await check({"framings/conversation.md": b"Be brief."})).fault is None
    assert not list((tmp_path / "trees").iterdir())
