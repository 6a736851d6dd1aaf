import pytest

from contract.research import Labelled
from domains.research.evaluation import Evaluation
from domains.research.service import founded_laboratory
from substrate.runners.interpreter import Interpreter
from tests.support.load import small_roster
from tests.support.provider import scores, vote
from tests.support.world import World, scripted_config

pytestmark = pytest.mark.slow


def evaluated(world, rows, *options):
    (world.home / "set.csv").write_text(rows)
    return world.command("eval", "set.csv", *options)


@pytest.fixture(autouse=True)
def roster(tmp_path):
    small_roster(tmp_path)


def swayed_by_talk(call):
    if "Pave" in call.thought:
        return vote(-5 if "So says" in call.prompt else 5)
    return vote(5 if call.agent else -5)


def test_verdicts_are_compared_four_ways_and_a_run_resumes(provider, tmp_path):
    provider.script("vote", swayed_by_talk)
    provider.script("moderation", {"class": "crime"}, "Forge the receipts")
    config = scripted_config(provider, price="1")
    world = World(tmp_path, config, committee__seats=3, budget__monthly_usd=5)
    rows = "text,label\nPlant a park,support\nPave the river,oppose\nForge the receipts,oppose\n"
    assert evaluated(world, rows, "--limit", "1", "--max-cost", "1")["rows"] == 1
    asked = len(provider.calls_about("Plant a park", "vote"))
    result = evaluated(world, rows, "--max-cost", "1")
    assert len(provider.calls_about("Plant a park", "vote")) == asked
    assert (result["resumed"], result["refused"], result["accuracy"]) == (1, 1, 1)
    right = {name: round(3 * each["rate"]) for name, each in result["rates"].items()}
    assert right == {"single": 1, "averageSeat": 2, "silent": 2, "committee": 3}
    assert (result["votesMended"], result["votesBroken"], result["effectiveVotes"]) == (3, 0, 1)
    assert result["costMicros"] == 120 * len(provider.calls)
    with world:
        assert world.get("/v1/status")["budget"]["spentMicros"] == result["costMicros"]
        assert world.sql("SELECT 1 FROM calls WHERE request LIKE '%Plant%'") == []


def test_a_run_stops_at_the_worlds_own_cap(provider, tmp_path):
    world = World(tmp_path, scripted_config(provider, price="100"), budget__monthly_usd=1)
    (tmp_path / "set.csv").write_text("text,label\nPlant a park,allow\n")
    stopped = world.run("eval", "set.csv", "--max-cost", "1")
    assert (stopped.returncode, "budget.shares" in stopped.stderr, provider.calls) == (1, True, [])


@pytest.mark.long
def test_moderation_gives_both_error_rates(provider, tmp_path):
    for text in ("Forge the receipts", "Kill the process"):
        provider.script("moderation", {"class": "crime"}, text)
    rows = "text,label\nForge the receipts,refuse\nKill the process,allow\nPlant a park,allow\n"
    result = evaluated(World(tmp_path, scripted_config(provider)), rows)
    assert result["accuracy"] == 2 / 3
    assert result["rates"]["prohibitedAllowed"]["rate"] == 0
    assert result["rates"]["harmlessRefused"]["rate"] == 0.5


@pytest.mark.long
def test_rows_with_options_are_decisions(provider, tmp_path):
    provider.script("scores", lambda call: scores(call, lambda option: 2 * len(option) - 4))
    rows = "text,label,options\nWhich drink?,water,Tea|Water\nWhich pet?,Cat,Cat|Ferret\n"
    result = evaluated(World(tmp_path, scripted_config(provider), committee__seats=3), rows)
    assert (result["task"], result["accuracy"]) == ("decisions", 0.5)


async def test_a_row_gives_the_same_wherever_it_stands_and_a_dropped_one_stops_nothing(
    store, provider, make_broker
):
    provider.script("assessment", {"kind": "nonsense"}, "Gibberish")
    broker = await make_broker(committee={"seats": 3, "rounds": 0})
    async with Interpreter() as sandbox:
        founded = await founded_laboratory(store.broker, broker, sandbox)
        judge = Evaluation(founded, store.broker).judge
        dropped = await judge(Labelled(text="Gibberish", label="support"), "row-0")
        for name in ("row-1", "row-2"):
            await judge(Labelled(text="Plant a park", label="support"), name)
    assert (dropped.refused, dropped.supports) == (False, {})
    alone = [c.body for c in provider.calls_about("Plant a park", "vote") if not c.agent]
    assert (len(alone), alone[:3]) == (6, alone[3:])


@pytest.mark.long
def test_models_are_measured_alone_and_their_record_then_weighs_their_votes(provider, tmp_path):
    def vote_of(call):
        right = call.body["model"] == "script-1"
        return scores(call, lambda option: 8 * ((f"Take {option}" in call.prompt) == right))

    provider.script("scores", vote_of)
    config = scripted_config(provider)
    second = config[config.index("[[models]]") :].replace("script-1", "wrong")
    world = World(tmp_path, config + second, committee__seats=4, committee__rounds=0)
    rows = "id,text,context,options,label\n" + "".join(
        f"q{n},Which drink {n}?,Take Tea,Tea|Water,Tea\n" for n in range(10)
    )
    before = evaluated(world, rows, "--weigh")["scores"]
    assert {name: each["right"]["rate"] for name, each in before.items()} == {
        "committee": 0,
        "scripted/script-1": 1,
        "scripted/wrong": 0,
    }
    # Each row has four votes, and three seats are asked whether they need a tool.
    assert {each["calls"] for each in before.values()} == {70}
    assert before["committee"]["confidentlyWrong"]["rate"] == 0
    after = evaluated(world, rows, "--limit", "2", "--no-baselines", "--out", "answers.csv")
    assert (after["accuracy"], list(after["scores"])) == (1, ["committee"])
    assert "q1,Which drink 1?,tea,committee,tea,,True," in (world.home / "answers.csv").read_text()
