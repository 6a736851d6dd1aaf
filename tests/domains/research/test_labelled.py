from pathlib import Path

import pytest
from arro3.io import read_parquet

from contract.errors import InvalidRequest
from contract.research import Answer, Judged, Labelled
from domains.research.flat_files import ANSWER_COLUMNS, answer_rows, write_table
from domains.research.labelled import read_labelled
from domains.research.measures import effective_votes, measure
from human42.cli.evaluating import saved_results

CLEAN = 'text,label\n"Plant, then water",support\nPave the café,oppose\n'


def read(folder, content):
    (path := folder / "set.csv").write_bytes(
        content.encode() if isinstance(content, str) else content
    )
    return read_labelled(path)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "text;label\nPlant, then water;support\nPave the café;oppose",
        "Label\tText\nSUPPORT\tPlant, then water\n\t\n Oppose \tPave the café\n",
        "My thoughts,,\n,,\n" + CLEAN.replace("\n", ",\n"),
        f"```csv\n{CLEAN.strip()}\n```\n",
        "sep=,\n" + CLEAN + "\n\n",
    ],
)
def test_a_file_as_a_spreadsheet_saves_it_reads_as_a_clean_one(tmp_path, saved):
    assert read(tmp_path, saved) == read(tmp_path, CLEAN)
    assert len(read(tmp_path, saved).rows) == 2


@pytest.mark.parametrize(
    ("saved", "named"),
    [
        (CLEAN.encode("cp1252"), "not UTF-8"),
        (CLEAN.replace('"', ""), "line 2 has more cells"),
        (CLEAN.replace("oppose", "maybe"), "line 3: The label is 'maybe'"),
        (CLEAN.replace("oppose", "refuse"), "mixes labels"),
        (CLEAN.replace("text", "words"), "no header"),
        ("question,label\nA poem?,text\nA map?,image\n", "no header"),
        ("question,options\nHow?,Call|Text|Write\nRed?,Yes|No\n", "no header"),
        ("text,label\n", "no rows"),
        ('text,label,note\nDig,support,"check\nFill,oppose,\n', "line 2 opens a quotation"),
        ('text,label,note\nDig,support,"check\nFill,oppose,a 5" pipe\n', "line 2 opens a quot"),
        ('text,label,note\nDig,support,"check\nFill,oppose,"fine"\n', "line 2 opens a quot"),
        ("text,label\nA?,red\nB?,green\nC?,blue\n", "line 4: The label is 'blue'"),
        ("text,label,Label\nDig,support,oppose\n", "two columns `label`"),
        ("text,label,options\nWhich?,Tea,Milk|Water\n", "none of its options"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, saved, named):
    with pytest.raises(InvalidRequest, match=named):
        read(tmp_path, saved)


def test_a_fresh_run_forgets_its_own_rows_for_good_and_no_others(tmp_path):
    ours, other = (Labelled(text=text, label="allow") for text in ("Ours", "Another set's"))
    lines = [Judged(row=row).model_dump_json() for row in (ours, other)]
    (path := tmp_path / "saved.jsonl").write_text("\n".join([*lines, '{"cut']))
    assert list(saved_results(path)) == [ours, other]
    assert list(saved_results(path, forgetting=[ours])) == list(saved_results(path)) == [other]


def test_seats_that_err_together_are_worth_one_vote_and_apart_their_number():
    assert effective_votes([[True] * 3, [False] * 3]) == pytest.approx(1)
    apart = [[bool(number >> seat & 1) for seat in range(3)] for number in range(8)]
    assert effective_votes(apart) == pytest.approx(3)


def test_intervals_are_wilsons():
    row = Labelled(text="A thought", label="allow")
    rate = measure(
        "moderation",
        [
            Judged(row=row, committee=Answer(chose="refuse" if n < 2 else "allow"))
            for n in range(10)
        ],
    ).rates["moderator"]
    assert (rate.rate, rate.low, rate.high) == pytest.approx((0.8, 0.490, 0.943), abs=0.001)


def test_any_two_labels_are_a_decisions_options_and_an_unused_column_is_named(tmp_path):
    rows = "ID,Text,Context,Label,Note\n7,Junk?,Win now,Spam,\n8,Junk?,,ham,x\n9,Junk?,Hello,,\n"
    found = read(tmp_path, rows)
    assert (found.task, found.unused_columns) == ("decisions", ["note"])
    assert [(row.id, row.label) for row in found.rows] == [("7", "spam"), ("8", "ham"), ("9", None)]
    assert found.rows[0] == Labelled(
        id="7", text="Junk?", label="spam", options=["Spam", "ham"], context="Win now"
    )


def judged(label, **answer):
    return Judged(row=Labelled(text="=1+1", label=label), committee=Answer(**answer))


def test_answers_are_right_confidently_wrong_or_missing():
    rows = [
        judged("a", chose="a", confidence_milli=800),
        judged("(none)", doubt="too_close"),
        judged("a", chose="b", confidence_milli=880),
        judged("(none)", chose="a", confidence_milli=950),
        judged("a", doubt="too_close"),
        judged("(none)"),
        judged(None, chose="a", confidence_milli=800),
    ]
    score = measure("decisions", rows).scores["committee"]
    assert [each.rate for each in (score.right, score.confidently_wrong, score.no_answer)] == [
        1 / 3
    ] * 3
    assert [(b.rows, b.stated, b.right) for b in score.calibration] == [
        (2, 0.84, 0.5),
        (1, 0.95, 0),
    ]


def test_a_table_holds_no_formula_and_parquet_keeps_the_text_and_the_types(tmp_path):
    rows = list(answer_rows([judged("a", chose="a", confidence_milli=800), judged(None)]))
    for name in ("out.csv", "out.parquet"):
        write_table(tmp_path / name, ANSWER_COLUMNS, rows)
    assert "1,'=1+1,a,committee,a,,True,800,0,0" in (tmp_path / "out.csv").read_text().splitlines()
    table = read_parquet(tmp_path / "out.parquet").read_all()
    assert (table["text"].to_pylist(), table["right"].to_pylist()) == (["=1+1"] * 2, [True, None])


def test_the_shipped_sets_can_be_read():
    # The facts are for the search's benchmark, and not for an evaluation.
    files = Path(__file__).parents[3].glob("benchmarks/sets/*-*.csv")
    sets = [path for path in files if not path.name.startswith("facts")]
    assert sum(len(read_labelled(path).rows) for path in sets) == 290


@pytest.mark.parametrize("separator", ";\t|")
def test_a_row_that_says_text_between_commas_is_no_header(tmp_path, separator):
    saved = "text;label\nPlant;support\nCall, text, or write;oppose\nPave;oppose\n"
    rows = read(tmp_path, saved.replace(";", separator)).rows
    assert [row.text.unquoted for row in rows] == ["Plant", "Call, text, or write", "Pave"]
