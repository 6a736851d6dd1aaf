"""Takes the render gate's recorded committees from the showreel. `make showreel` runs it."""

import json
from pathlib import Path

from api.recording.playback import Playback
from domains.changes.render.scenes import RECORDED
from domains.research.bundle.reading import Bundle

SHOWREEL = Path(__file__).parents[2] / "fixtures" / "recording.zip"


def applied(state, patch):
    if not isinstance(patch, dict):
        return patch
    known = state if isinstance(state, dict) else {}
    merged = known | {name: applied(known.get(name), part) for name, part in patch.items()}
    return {name: part for name, part in merged.items() if part is not None}


def recorded():
    playback, committees, at_ms = Playback(Bundle(SHOWREEL)), {}, 0
    while at_ms is not None:
        part = json.loads(playback.part_at(at_ms))
        state, at_ms = part["state"], part["nextMs"]
        for _, patch in part["frames"]:
            state = applied(state, patch)
            committees |= state["committees"]
    return {"agents": state["agents"], "committees": committees}


if __name__ == "__main__":
    RECORDED.write_text(json.dumps(recorded(), separators=(",", ":")) + "\n")
