"""Reads and writes the small files in which deploys are recorded."""

from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from contract.deploys import Record
from contract.errors import Unavailable
from substrate.settings.folders import sync_to_disk, write_private

Kind = TypeVar("Kind", bound=Record)


def read_record(path: Path, kind: type[Kind]) -> Kind | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except FileNotFoundError:
        return None
    except ValidationError:
        raise Unavailable(
            f"{path} is damaged.", "Correct it, or put it back from a backup."
        ) from None


def write_record(path: Path, record: Record) -> None:
    """Once this returns, a power cut cannot bring the earlier one back."""
    write_private(path, record.model_dump_json(indent=1))
    sync_to_disk(path.parent)
