"""From a visitor's suggestion to a new look in a page that was open all along.

The world, the gate and the browsers are real. The models are scripted.
"""

import io
import re
from urllib.parse import urljoin

import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.browser import IN_A_BROWSER, assert_accessible
from tests.support.display_changes import COMPLAINT, replacing, stages, writing
from tests.support.load import small_roster
from tests.support.provider import in_turn, usual_reply
from tests.support.world import NO_LIMITS, World, eventually, scripted_config, scripted_model

pytestmark = [*IN_A_BROWSER, pytest.mark.timeout(1200)]

ENTRY, STYLE = "observatory/renderer.js", "observatory/styles/winner.css"
START = "export function start(root, host) {\n"
WHITE, FOR = (255, 255, 255), (111, 224, 168)
PLAINER = ".plain [data-role=outcome] { background: #fff; box-shadow: -6px 0 var(--outcome); }\n"


def reads_only_a_white_verdict(call):
    """So its score can rise only if the gate's pictures really show the patch.

    It tells the side by the colour of the bar beside it.
    """
    pixels = Image.open(io.BytesIO(*call.pictures)).convert("RGB").tobytes()
    if (white := pixels.find(bytes(WHITE) * 50)) < 0:
        return usual_reply(call)
    red, green, _ = pixels[white - 3 : white]
    return usual_reply(call) | {"winner": "for" if green > red else "against"}


@pytest.fixture
def world(provider, tmp_path):
    provider.script("scorecard", {"signal": "grader_accuracy", "direction": "up", "ticks": 1})
    provider.script("plan_renderer", stages(STYLE, ENTRY, read=[STYLE]))
    marking = replacing((START, f'{START}  root.classList.add("plain");\n'))
    provider.script("edit_renderer", in_turn(writing(PLAINER), marking))
    provider.script("picture", reads_only_a_white_verdict)
    config = scripted_config(provider, context_tokens=32_000)
    for role in ("implementer", "reviewer", "grader"):
        config += scripted_model(role, context_tokens=32_000, capabilities=["vision"])
    small_roster(tmp_path)
    rules = {"committee__seats": 3, "committee__rounds": 0, "change__least_ticks": 1}
    with World(tmp_path, config, roster__least=3, **rules, **NO_LIMITS) as running:
        yield running


def verdict_on(page):
    drawn = page.frame_locator("#scene iframe:not(.arriving)").frame_locator("iframe")
    return drawn.locator('[data-role="outcome"]')


def is_asked_again(page, toggling, renderer):
    if toggling:
        page.get_by_role("button", name=toggling).click()
    page.reload()
    expect(page.locator("#scene")).to_have_attribute("data-renderer", renderer)
    # Twice the pause before the question, on the page's own clock.
    page.evaluate("new Promise((resolve) => setTimeout(resolve, 3000))")
    return page.locator("#question").is_visible()


def assert_shows_before_and_after(page):
    pictures = page.locator(".before-after").first.get_by_role("img")
    for picture in pictures.all():
        picture.scroll_into_view_if_needed()
        expect(picture).not_to_have_js_property("naturalWidth", 0)
    before, after = (picture.bounding_box() for picture in pictures.all())
    assert before["y"] == after["y"]
    assert before["x"] + before["width"] <= after["x"]
    assert_accessible(page)


def task_at_rest(world, thought, *stages):
    def rested():
        task = world.thought(thought).get("task", {})
        failed = any(step.get("alarming") for step in task.get("steps", ()))
        failed = failed or "blocked" in task.get("message", "")
        return (failed or task.get("stage") in stages) and task

    task = eventually(rested, seconds=900, every=1)
    assert task["stage"] in stages, task["steps"]
    return task


def test_a_visitors_suggestion_redraws_a_page_that_is_already_open(open_page, world, provider):
    page = open_page(reduced_motion="reduce")
    page.evaluate("window.neverReloaded = true")
    stock = world.get("/v1/legibility")["renderer"]
    page.get_by_text("Suggest a display fix").click()
    page.get_by_label("What is hard to see or follow?").fill(COMPLAINT)
    page.get_by_role("button", name="Suggest").click()
    thought = page.locator("#yours article").get_attribute("data-thought")

    expect(verdict_on(page)).to_have_text("Graduated")
    expect(verdict_on(page)).to_have_css("background-color", f"rgb{FOR}")
    question = page.get_by_role("group", name="Which side won?")
    expect(question).to_be_visible()
    assert_accessible(page)
    with page.expect_request("**/v1/answers") as answering:
        question.get_by_role("button", name="I could not tell").click()
    assert "cookie" not in answering.value.all_headers()
    expect(page.locator("#answered")).to_contain_text("Thank you")
    assert world.sql("SELECT * FROM answer_tallies") == [(stock, 0, 0, 1)]

    task = task_at_rest(world, thought, "awaiting_approval")
    assert "mind's own display" in provider.calls_about(COMPLAINT, "vote")[0].prompt
    assert "display of a mind" in provider.calls_about(COMPLAINT, "review")[0].prompt
    assert sorted(task["patch"]["files"]) == [ENTRY, STYLE]
    assert task["patch"]["checks"]["render"]
    (graded,) = (each["payload"]["answers"] for each in world.events(type="render.graded"))
    marks = [(each["before"], each["after"]) for each in graded if each["asked"] == "winner"]
    assert marks == [(False, True)] * 2
    expect(page.locator("#scene")).to_have_attribute("data-renderer", "stock")

    console = open_page(re.search(r"http\S+", world.run("sign-in").stdout)[0])
    console.goto(urljoin(console.url, "/owner/approvals"))
    assert_shows_before_and_after(console)

    world.command("approve", thought)
    # Playwright gives up on a frame that closes while it is looking inside.
    expect(page.locator("#scene")).to_have_attribute("data-renderer", re.compile("^(?!stock$)"))
    expect(verdict_on(page)).to_have_css("background-color", f"rgb{WHITE}")
    assert page.evaluate("window.neverReloaded")
    assert task_at_rest(world, thought, "graded")["grade"] == "helped"
    now = world.get("/v1/legibility")
    expect(page.locator("#scene")).to_have_attribute("data-renderer", now["renderer"])
    assert (now["signals"].keys(), now["answers"]) == ({"legibility", "grader_accuracy"}, 0)

    assert not is_asked_again(page, "Stock view", "stock")
    assert is_asked_again(page, "Stock view", now["renderer"])
    question.get_by_role("button", name="For").click()
    expect(page.locator("#answered")).to_contain_text("Thank you")
    assert not is_asked_again(page, None, now["renderer"])
    assert (now["renderer"], 1, 0, 0) in world.sql("SELECT * FROM answer_tallies")

    page.goto(urljoin(page.url, "/changes"))
    assert_shows_before_and_after(page)

    world.command("verify", "--rebuild")
    world.command("export", "life.zip")
    assert world.command("replay", "life.zip")["ticks"] >= 2
