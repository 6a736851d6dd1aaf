"""Panels: named sets of agents for decisions, each a text file with a name to a line."""

import re
from pathlib import Path

from contract.errors import InvalidRequest, NotFound
from domains.roster.repository import LAUNCH_ROSTER


def read_panel(name: str, home: Path) -> list[str]:
    """`name` is a file, or a panel in the world's `panels` folder, or one that is shipped."""
    folders = (LAUNCH_ROSTER.with_name("panels"), home / "panels")
    known = {path.stem.lower(): path for folder in folders for path in folder.glob("*.txt")}
    path = Path(name) if Path(name).is_file() else known.get(name.lower())
    if path is None:
        raise NotFound(
            f"No panel or file is called {name[:80]!a}.",
            f"Use one of {', '.join(sorted(known))}, or write your own in {folders[-1]}.",
        )
    try:
        content = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidRequest(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None
    cells = re.split(r"[\n,;\t]", re.sub(r"#.*", "", content))
    if not (agents := [agent for cell in cells if (agent := cell.strip(" \xa0-*\"'"))]):
        raise InvalidRequest(f"{path} names no agent.", "Write one name to a line.")
    return agents
