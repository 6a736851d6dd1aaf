"""Bundles that no world wrote: edited ones, and those of a simulated society."""

import json
import zipfile
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from contract import bundle
from contract.bundle import Manifest
from contract.chain import canonical_bytes, chain_hash
from domains.research.bundle.reading import LINE_START, STATE
from mind.saved_state import SavedState

BEGAN = datetime(2031, 1, 1, tzinfo=UTC)


def rewritten(path, edit):
    with zipfile.ZipFile(path) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    before = dict(parts)
    edit(parts)
    assert parts != before
    with zipfile.ZipFile(edited := path.with_name("edited.zip"), "w") as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
    return edited


@contextmanager
def writing_bundle(path):
    """Yields a function that appends an event, with a sound chain whatever the event says."""
    seq, head, last_tick = 0, "", 0
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(
            bundle.START, json.dumps({"state": STATE.dump_python(SavedState(), mode="json")})
        )
        archive.writestr(bundle.HISTORIES, "")
        with archive.open(bundle.LOG, "w") as log:

            def append(event):
                nonlocal seq, head, last_tick
                seq, last_tick = seq + 1, getattr(event, "tick", None) or last_tick
                canonical = canonical_bytes(seq, BEGAN + timedelta(seconds=seq / 10), event)
                head = chain_hash(head, canonical)
                log.write(f'{LINE_START}{canonical.decode()},"hash":"{head}"}}\n'.encode())

            yield append
        manifest = Manifest(
            release="0",
            exported_at=BEGAN,
            first_tick=1,
            last_tick=last_tick,
            start_seq=0,
            start_hash="",
            end_seq=seq,
            end_hash=head,
            returning=(),
            histories=0,
            gaps=(),
        )
        archive.writestr(bundle.MANIFEST, manifest.model_dump_json())
