"""Inputs that once made a parser fail in some other way than with a clear error."""

import io
import json
import zipfile
from pathlib import Path

import pytest

from api.recording.playback import Playback
from contract import bundle
from contract.agent_file import InvalidAgentFile, parse_agent_file
from domains.operations.snapshots.manifest import SnapshotDamaged
from domains.research.bundle.reading import Bundle, Damaged
from substrate.settings.loading import BadConfig, settings_of
from substrate.zips import reading_zip
from tests.fuzzing.archives import bundle_parts, chained, restore_changed, zipped
from tests.support.store import empty_database


@pytest.mark.parametrize(
    ("value", "cause"),
    [
        (r'"\U00110000"', "out of range"),
        (r'"\UFFFFFFFF"', "out of range"),
        ("[" * 20 + "]" * 20, "nested too deeply"),
    ],
)
def test_front_matter_that_the_library_cannot_take_is_a_problem_of_the_file(value, cause):
    with pytest.raises(InvalidAgentFile) as invalid:
        parse_agent_file(f"---\nname: {value}\n---\nWords.")

    assert cause in invalid.value.problems[0].cause


def test_an_endless_number_in_the_settings_is_refused():
    with pytest.raises(BadConfig, match="not valid TOML"):
        settings_of(f"seed = {'9' * 5000}", Path("config.toml"))


@pytest.mark.parametrize(
    ("header", "offset", "byte"),
    [
        pytest.param(b"PK\1\2", 6, 127, id="a version from the future"),
        pytest.param(b"PK\1\2", 8, 1, id="encrypted"),
        pytest.param(b"PK\1\2", 8, 32, id="a patch"),
        pytest.param(b"PK\1\2", 10, zipfile.ZIP_BZIP2, id="compressed with no limit"),
        pytest.param(b"PK\1\2", 10, zipfile.ZIP_DEFLATED, id="not deflated after all"),
        pytest.param(b"PK\5\6", 18, 1, id="a member before the start of the file"),
    ],
)
def test_every_kind_of_damage_to_a_zip_has_one_name(header, offset, byte):
    content = bytearray(zipped({"member": b"\xff" * 10}))
    content[content.index(header) + offset] = byte

    with pytest.raises(zipfile.BadZipFile), reading_zip(io.BytesIO(content)) as archive:
        archive.read("member")


def test_a_small_bundle_cannot_unpack_into_a_huge_line(tmp_path):
    members = chained(bundle_parts())
    members[bundle.MANIFEST] += b" " * 20_000_000
    del members[bundle.LOG]
    (path := tmp_path / "bundle.zip").write_bytes(zipped(members, zipfile.ZIP_DEFLATED))

    with pytest.raises(Damaged, match=bundle.MANIFEST):
        Bundle(path)


def test_a_small_bundle_cannot_unpack_into_a_flood_of_lines(tmp_path):
    members = chained(bundle_parts()) | {bundle.LOG: b"", bundle.HISTORIES: b"{}\n" * 10**7}
    (path := tmp_path / "bundle.zip").write_bytes(zipped(members, zipfile.ZIP_DEFLATED))

    with pytest.raises(Damaged, match="unpacks to over 200 times"):
        next(Bundle(path).histories())


def test_a_sound_chain_whose_event_names_an_unknown_thought_cannot_be_watched(tmp_path):
    parts = bundle_parts()
    name = next(each for each in parts if each.endswith("thought.allowed"))
    event = json.loads(parts[name])
    parts[name] = json.dumps(event | {"payload": event["payload"] | {"thought": "no"}}).encode()
    (path := tmp_path / "bundle.zip").write_bytes(zipped(chained(parts)))

    with pytest.raises(Damaged, match="does not fit"):
        Playback(Bundle(path))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("part", "content"),
    [
        ("zip", b"no zip"),
        ("config.toml", b"\xff"),
        ("tables.json", b"[]"),
        ("tables.json", b'{"events": 1}'),
    ],
)
async def test_a_piece_that_matches_its_hash_can_still_be_damaged(
    postgres, tmp_path, part, content
):
    with pytest.raises(SnapshotDamaged, match="could not be loaded"):
        await restore_changed(await empty_database(postgres), tmp_path, part, content)
