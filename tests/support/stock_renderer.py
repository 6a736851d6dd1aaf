"""The stock renderer in its real frame, on a bare page, and views to show it."""

import json
import random
from datetime import UTC, datetime
from importlib.resources import files

from contract import figures
from contract.wording import renderer_wording, thought_wording
from substrate.renderer.document import frame_document
from substrate.renderer.files import stock_files

# Every request to it is answered inside the browser.
SITE = "http://127.0.0.1"
_PAGE = """<!doctype html><html lang="en"><title>A renderer</title>
<meta name="color-scheme" content="dark">
<style>iframe { position: fixed; inset: 0; width: 100%; height: 100%; border: 0 }</style>
<body><script type="module">
import { RendererFrame } from "/frame.js";
window.asked = [];
window.renderer = new RendererFrame(document.body, "/renderer", {
  onFailure: (reason) => { throw new Error(reason) },
  onTurnTo: (ballot) => asked.push(ballot),
  onOpenAgent: (name) => asked.push(name),
});
</script>"""
_AT = datetime(2030, 1, 1, tzinfo=UTC).isoformat()


class Shown:
    def __init__(self, page):
        document = frame_document(stock_files())
        script = (files("api") / "static" / "frame.js").read_text()
        replies = {
            "/": {"body": _PAGE, "content_type": "text/html"},
            "/frame.js": {"body": script, "content_type": "text/javascript"},
            "/renderer": {"body": document.body, "headers": dict(document.headers)},
        }
        page.route("**/*", lambda r: r.fulfill(**replies[r.request.url.removeprefix(SITE)]))
        page.goto(SITE)
        self.page = page
        self.frame = page.frame(url="about:srcdoc")

    def resize(self, width, height):
        self.page.set_viewport_size({"width": width, "height": height})
        self.frame.wait_for_function(f"() => innerWidth == {width} && innerHeight == {height}")

    def show(self, view):
        """Returns what the renderer then says it has drawn."""
        return self.page.evaluate(
            """(view) => new Promise((resolve, reject) => {
                onerror = reject;
                renderer.show(JSON.parse(view)).then(() => renderer.tap()).then(resolve);
            })""",
            json.dumps(view),
        )


def made_up_agents(count, *, name_chars=0, sizes=(90, 115)):
    chance, kinds = random.Random(count), list(thought_wording.KINDS)
    return {
        f"agent-{number}".ljust(name_chars, "w"): {
            "kind": chance.choice(kinds),
            "hue": chance.randrange(360),
            "standing": 1000,
            "sizePercent": sizes[number] if number < len(sizes) else chance.randint(*sizes),
        }
        for number in range(count)
    }


def made_up_sitting(agents, stances, *, text, said, outcome, kind="proposal", ballot="main"):
    """With all of its lines. A stance of None blocks that seat."""
    seats = dict(zip(agents, stances, strict=False))
    chance = random.Random(ballot)
    lines = [{"act": "seated", "label": thought_wording.seated(len(seats))}]
    lines += [{"act": "remark", "agent": name, "label": "says", "said": said} for name in seats]
    lines += [{"act": "aside", "label": thought_wording.ASIDE, "said": said}]
    for name, stance in seats.items():
        if stance is None:
            lines += [
                {"act": "blocked", "agent": name, "label": thought_wording.blocked(name, "lost")}
            ]
        else:
            lines += [{"act": "sealed", "agent": name, "label": thought_wording.sealed(name)}]
    for name, stance in seats.items():
        if stance is not None and outcome != "void":
            vote = {"stance": stance, "mark": figures.signed(stance), "said": said}
            lines += [
                {"act": "vote", "agent": name, "label": thought_wording.voted(stance), **vote}
            ]
    lines += [
        {"act": "verdict", "outcome": outcome, "label": thought_wording.OUTCOME_NAME[outcome]}
    ]
    return _present(
        ballot=ballot,
        text=text,
        kind=kind,
        seats=list(seats),
        activation={name: round(10 * chance.random() ** 2) for name in agents},
        lines=[_present(at=_AT, **line) for line in lines],
    )


def until(sitting, act, nth=-1):
    """The sitting as it was just after one of its lines."""
    places = [place for place, line in enumerate(sitting["lines"]) if line["act"] == act]
    return sitting | {"lines": sitting["lines"][: places[nth] + 1]}


def view_of(agents, *sittings, still=True, waiting=3):
    words = renderer_wording.WORDS
    return {
        "agents": agents,
        "waiting": waiting,
        "sittings": sittings,
        "still": still,
        "words": words,
    }


def _present(**fields):
    return {name: value for name, value in fields.items() if value is not None}
