import re
from pathlib import Path

import pytest
import typer

from contract.events import PAYLOAD_TYPES
from human42.cli.app import app

CHECKOUT = Path(__file__).parents[2]
PAGES = sorted([*CHECKOUT.glob("*.md"), *CHECKOUT.glob("docs/**/*.md")])
# Git branches also begin with `human42/`, so only its folders are listed.
SOURCE_FOLDERS = (
    "activities|api|contract|domains|human42/cli|human42/stack|mind|prompts|substrate|tests"
    "|workers|workflows"
)


def anchors_in(page):
    headings = re.findall(r"^#+ (.*)$", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda path: str(path.relative_to(CHECKOUT)))
def test_each_link_and_each_source_file_that_a_page_names_exists(page):
    text = page.read_text()
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors_in(target), (path, anchor)
    for path in re.findall(rf"`((?:{SOURCE_FOLDERS})/[\w/.]*)`", text):
        assert (CHECKOUT / path).exists(), path


def test_the_table_of_commands_lacks_none():
    table = (CHECKOUT / "docs/running.md").read_text().partition("## Commands")[2]
    listed = set(re.findall(r"`([\w-]+)", table.partition("###")[0]))
    commands = typer.main.get_command(app).commands
    assert {name for name, each in commands.items() if not each.hidden} - listed == set()


def test_the_list_of_events_is_that_of_the_code():
    page = (CHECKOUT / "docs/api.md").read_text().partition("An event's type is")[2]
    section = page.partition("\n#")[0]
    listed = set(re.findall(r"`(\w+\.\w+)`", section))
    for prefix, names in re.findall(r"^- `(\w+)`: (.*(?:\n  .*)*)", section, re.MULTILINE):
        listed |= {f"{prefix}.{name}" for name in re.findall(r"`(\w+)`", names)}
    assert listed == set(PAYLOAD_TYPES)
