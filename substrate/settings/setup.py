"""What a starting world is busy with. The supervisor posts it in a file, and the api shows it."""

from pathlib import Path

from contract.shape import Shape
from substrate.settings.folders import Folders, write_private

TEMPORAL_UI_PATH = "/owner/temporal"


class Setup(Shape):
    step: str
    done_bytes: int | None = None
    total_bytes: int | None = None


def notices_folder(folders: Folders) -> Path:
    """The api is shown this folder, and none of the logins that the rest of `run/` holds."""
    return folders.run / "notices"


def post_setup(folders: Folders, setup: Setup | None) -> None:
    path = notices_folder(folders) / "setup.json"
    if setup:
        write_private(path, setup.model_dump_json())
    else:
        path.unlink(missing_ok=True)


def read_setup(folders: Folders) -> Setup | None:
    try:
        return Setup.model_validate_json((notices_folder(folders) / "setup.json").read_bytes())
    except FileNotFoundError:
        return None


def post_temporal_ui(folders: Folders, url: str | None) -> None:
    """The embedded one gets its port after the api has started."""
    write_private(notices_folder(folders) / "temporal-ui", url or "")


def read_temporal_ui(folders: Folders) -> str | None:
    try:
        return (notices_folder(folders) / "temporal-ui").read_text() or None
    except OSError:
        return None
