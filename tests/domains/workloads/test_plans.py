import json

import pytest

from contract.errors import Human42Error
from domains.workloads.plans import as_written, plan_of, read_plan

CLEAN = {
    "stages": [
        {"id": "1", "needs": [], "run": "echo é\ntrue"},
        {"id": "b", "needs": ["1"], "decide": "Go on?"},
    ],
    "verify": ["true"],
}


def stage(name, *needs, **work):
    return {"id": name, "needs": needs} | (work or {"run": "true"})


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(CLEAN, ensure_ascii=False).encode("utf-8-sig"),
        json.dumps(CLEAN, indent=2, ensure_ascii=False).replace("\n", "\r\n").encode("utf-16"),
        """{"Stages": [{"ID": 1, "needs": null, "Run": "echo é\r\ntrue", "infer": null},
            {"id": " b", "needs": 1, "decide": {"question": "Go on?"}}],
            "verify": "true"}""".encode(),
    ],
)
def test_a_plan_is_the_same_however_it_was_saved_or_typed(content):
    assert as_written(read_plan(content)) == CLEAN


def test_a_decision_keeps_its_options():
    asked = {"question": "Which?", "options": ["Ship", "Wait"], "expect": ["ship"]}
    written = {"stages": [{"id": "a", "needs": [], "decide": asked}], "verify": []}
    assert as_written(plan_of(written)) == written


@pytest.mark.parametrize(
    ("stages", "named"),
    [
        ([stage("a", "c"), stage("b", "a"), stage("c", "b")], "'a' needs 'c' needs 'b' needs 'a'"),
        ([stage("a", "a")], "cycle: 'a' needs 'a'"),
        ([stage("build"), stage("b", "biuld")], "unknown id 'biuld'. Did you mean 'build'?"),
        ([stage("a"), stage("a")], "Two stages have the id 'a'"),
        ([stage("a", run="x", infer="y")], """'a' has "run" and "infer\""""),
        ([{"id": "a"}], "'a' has nothing to do"),
        ([stage("a", runs="x")], """unknown key 'runs'. Did you mean "run"?"""),
        ([stage("a", run=["x"])], "is not a string"),
        ([stage("a", run=" ")], "is empty"),
        ([stage("a", run="x\0")], "a character"),
        ([stage("../a")], "no slash"),
        ([{"run": "x"}], '"id" of stage 1 is missing'),
        ([stage("a", decide={"question": "Which?", "options": ["A", "B"]})], '"expect"'),
        ([stage("a", decide="?" * 3000)], "'a': The question has 3,000 characters"),
        ([stage(str(n)) for n in range(501)], "501 stages"),
        ([], "no stages"),
        ({"a": {}}, "not a list"),
    ],
)
def test_a_plan_that_cannot_run_is_refused_with_its_cause(stages, named):
    with pytest.raises(Human42Error) as refusal:
        read_plan(json.dumps({"stages": stages}).encode())
    assert named in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "named"),
    [
        (b'{"stages": [\n{"id": "a", "run": "x"},\n]}', "line 3, column 1"),
        (b'{"stages": [{"id": "a", "run": "x", "run": "y"}]}', "'run' twice"),
        (b'{"verify": ["caf\xe9"]}', "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 1_000_001, "over 1 MB"),
        (b"[]", "not a JSON object"),
    ],
    ids=range(6),
)
def test_a_file_that_is_no_plan_is_refused_with_its_cause(content, named):
    with pytest.raises(Human42Error, match=named):
        read_plan(content)
