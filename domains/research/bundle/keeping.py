"""Keeps a fork: its bundle again, with what was changed, what came of it and the new calls."""

import json
import shutil
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from contract import bundle
from contract.research import ForkCall
from domains.research.bundle.reading import Bundle
from domains.research.bundle.writing import whole_zip


def keep_fork(
    source: Bundle, target: Path, described: Mapping[str, object], calls: Sequence[ForkCall]
) -> None:
    lines = (call.model_dump_json() + "\n" for call in (*source.fork_calls(), *calls))
    with whole_zip(target) as kept, zipfile.ZipFile(source.path) as original:
        for name in (bundle.MANIFEST, bundle.START, bundle.LOG, bundle.HISTORIES):
            with original.open(name) as part, kept.open(name, "w", force_zip64=True) as copy:
                shutil.copyfileobj(part, copy)
        kept.writestr(bundle.FORK, json.dumps(described))
        kept.writestr(bundle.FORK_CALLS, "".join(lines))
