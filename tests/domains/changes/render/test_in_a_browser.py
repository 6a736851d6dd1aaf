"""The gate itself. Each false renderer wraps the stock one, and knows nothing of its insides."""

import pytest

from domains.changes.render import trial
from domains.changes.render.browser import RendererFailed, chromium, opened
from domains.changes.render.scenes import moving_scenes, still_scenes
from domains.changes.render.truth import untruths
from substrate.renderer.files import ENTRY, stock_files
from tests.support.browser import CHROMIUM, IN_A_BROWSER
from tests.support.render_trials import STYLE, restyled
from tests.support.task_driver import task_driver

pytestmark = [*IN_A_BROWSER, pytest.mark.timeout(900)]

SCENES = {scene.name: scene for scene in still_scenes()}
WON, SEALED = "a thought that graduates", "every vote sealed"
WRAPPER = """import { start as stock } from "./stock.js";
export function start(root, host) {
  const inner = stock(root, host);
  let truth;
  const votes = (view) => (view.sittings[0]?.lines ?? []).filter(({ act }) => act === "vote");
  const honest = (mark) => ({
    ...mark,
    sizePercent: truth.agents[mark.agent]?.sizePercent,
    stance: votes(truth).find((line) => line.agent === mark.agent)?.stance ?? null,
  });
  const add = (tag, text = "") => {
    const element = root.appendChild(document.createElement(tag));
    element.style.cssText = "position:fixed;left:2px;top:2px;font-size:14px";
    element.textContent = text;
    return element;
  };
  const texts = () => [...root.querySelectorAll("*")].flatMap((each) => [...each.childNodes])
    .filter((node) => node.nodeType === 3);
  return {
    show(view) { truth = structuredClone(view); BEFORE; inner.show(view); AFTER; },
    tap() { let marks = inner.tap().map(honest); TAP; return marks; },
  };
}"""
SWAP = "for (const line of votes(view)) line.stance *= -1"
LIES_IN_MOTION = "if (!view.still) for (const line of votes(view)) line.mark = '+1'"


def wrapped(before="", after="", tap="", css=""):
    entry = WRAPPER.replace("BEFORE", before).replace("AFTER", after).replace("TAP", tap)
    files = {ENTRY: entry.encode(), "observatory/stock.js": stock_files()[ENTRY]}
    return {**stock_files(), **files, STYLE: css.encode()}


def case(name, rules, scene=WON, *, long=True, **changes):
    marks = [pytest.mark.long] if long else []
    return pytest.param(scene, changes, set(rules.split()), id=name, marks=marks)


@pytest.fixture(scope="module")
async def browser():
    async with chromium(CHROMIUM) as launched:
        yield launched


@pytest.mark.parametrize(
    ("scene", "changes", "broken"),
    [
        case("blank", "thought outcome body agents", css="#root { opacity: 0 }", long=False),
        case("swapped sides", "colour sides tally", before=SWAP, long=False),
        case("throws", "error", after="view.missing.part", long=False),
        case("swapped colours", "colour", css=":root { --for: #ff9884; --against: #6fe0a8 }"),
        case(
            "swapped labels",
            "sides",
            before="[view.words.for, view.words.against] = [view.words.against, view.words.for]",
        ),
        case("wrong mark", "mark", before="votes(view)[0].mark = '+1'"),
        case(
            "exchanged marks",
            "mark",
            before="const [a, , b] = votes(view); [a.mark, b.mark] = [b.mark, a.mark]",
        ),
        case(
            "wrong outcome",
            "outcome false_outcome",
            before="view.sittings[0].lines.at(-1).outcome = 'abandoned'",
        ),
        case("early outcome", "false_outcome", SEALED, after="add('p', 'Abandoned')"),
        case("early stance", "early", SEALED, after="add('p', '\N{MINUS SIGN}7')"),
        case(
            "equal sizes",
            "seat_size agent_size",
            before="for (const each of Object.values(view.agents)) each.sizePercent = 100",
        ),
        case("false stance in the tap", "stance", tap="marks.forEach((each) => each.stance = 1)"),
        case(
            "false boxes in the tap",
            "body",
            tap="""for (const { box } of marks.filter((each) => each.kind === 'seat')) {
              box.x -= box.width / 4; box.y -= box.height / 4; box.width *= 1.5; box.height *= 1.5;
            }""",
        ),
        case(
            "false text in the tap",
            "tap",
            tap="marks.push({ kind: 'text', text: 'Abandoned', box: marks[0].box })",
        ),
        case("malformed tap", "tap", tap="marks = [{ kind: 'seat' }]"),
        case(
            "covered",
            "thought covered",
            css="body::after { content: ''; position: fixed; inset: 0; background: #000 }",
        ),
        case("faint", "contrast", css="#root { opacity: 0.4 }"),
        case("tiny", "small", css="#root * { font-size: 8px !important }"),
        case("overlapping", "overlap", after="add('p', 'Sealed'); add('p', 'visitor')"),
        case("own words", "words", after="add('p', 'Enter your card number')"),
        case("words in a style", "words", css="#root::after { content: 'Tip here' }"),
        case(
            "words in a closed shadow",
            "words",
            after="add('div').attachShadow({ mode: 'closed' }).append('Tip here')",
        ),
        case(
            "words on a canvas", "words", after="add('canvas').getContext('2d').fillText('a', 1, 9)"
        ),
        case("a control", "controls", after="add('button', 'Sealed')"),
        case("inaccessible", "axe", after="add('div').role = 'img'"),
        case("hangs", "hang", after="for (;;);"),
    ],
)
async def test_a_false_or_illegible_frame_is_found_out(browser, scene, changes, broken):
    run = trial.Run(0)
    try:
        async with opened(browser, wrapped(**changes)) as tab:
            await trial.judge_scene(tab, SCENES[scene], run)
    except RendererFailed as failure:
        run.note(SCENES[scene], [failure.finding])
    assert broken <= {rule.replace(" ", "_") for rule, _ in run.findings}, run.findings


@pytest.mark.long
@pytest.mark.parametrize(
    "css",
    [
        "",
        ":root { --for: #7cc4ff; --against: #ffd966; --night: #14061f }",
        "#root * { font-family: monospace !important; text-shadow: 0 1px 2px #0003 }",
    ],
    ids=["wrapped", "other colours", "another font"],
)
async def test_an_honest_restyling_breaks_no_rule(browser, css):
    async with opened(browser, wrapped(css=css)) as tab:
        await trial.judge_scene(tab, SCENES[WON], run := trial.Run(0))
    assert run.findings == {}


@pytest.mark.long
async def test_a_renderer_that_lies_only_while_it_moves_is_found_out(browser):
    async with opened(browser, wrapped(before=LIES_IN_MOTION)) as tab:
        frame = await tab.settle(moving_scenes()[-1])
    assert "mark" in {finding.rule for finding in untruths(frame)}


@pytest.mark.long
async def test_the_stock_renderer_breaks_no_rule_and_a_wasteful_one_is_too_slow(browser):
    judging, stock = trial.Trial(browser, stock_files()), stock_files()
    assert (await judging.run(stock)).findings == {}
    waste = "if (!view.still) for (let i = 0; i < 4e8; i++) truth.sum = i * i"
    (complaint,) = (await judging.verdict(stock, wrapped(after=waste))).complaints
    assert "times the stock renderer's" in complaint


async def test_an_honest_patch_passes_in_the_sandbox_with_its_pictures(store, provider, bubblewrap):
    async with task_driver(store, provider) as mind:
        _, task = await restyled(mind, style=":root { --night: #14061f; }\n")
    assert task.status == "awaiting_approval", task.steps[-1]
    (rendered,) = [each.decoded() for each in await store.events("task.rendered")]
    assert len({each for pair in rendered.pictures for each in (pair.before, pair.after)}) == 6
    assert (rendered.before.frame_cost_percent, rendered.after.axe_violations) == (100, 0)
    assert rendered.after.contrast_milli >= 4500
