"""Reads config.toml and the environment, and explains whatever is wrong with them."""

import os
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from contract.errors import InvalidRequest, nearest
from substrate.settings.schema import Settings

_PREFIX = "HUMAN42_"
Location = tuple[str | int, ...]


class BadConfig(InvalidRequest):
    pass


class _Variables(BaseSettings, Settings):
    model_config = SettingsConfigDict(env_prefix=_PREFIX, env_nested_delimiter="__")


def load_settings(path: Path) -> Settings:
    return settings_of(read_config(path), path)


def read_config(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except FileNotFoundError:
        return ""
    except UnicodeDecodeError:
        raise BadConfig(f"{path} is not UTF-8 text.", "Save it as UTF-8.") from None


def settings_of(config: str, path: Path) -> Settings:
    given = _overridden(_parsed(config, path), _from_environment())
    try:
        settings = Settings.model_validate(given, by_alias=False, by_name=True)
    except ValidationError as error:
        details = error.errors()
        # A list whose only entry is wrong is reported as empty too, which would mislead.
        real = [each for each in details if each["type"] != "too_short" or len(details) == 1]
        raise _invalid([_explain(each, path) for each in real]) from None
    if mistaken := list(_switches_for_numbers(given, settings, ())):
        raise _invalid([f"{path}: {_dotted(place)}: write a number." for place in mistaken])
    return settings


def _overridden(written: Any, override: Any) -> Any:
    """Sections are merged at every depth, so that a variable changes only its own key."""
    if not (isinstance(written, dict) and isinstance(override, dict)):
        return override
    return written | {key: _overridden(written.get(key), each) for key, each in override.items()}


def _switches_for_numbers(given: object, read: Any, place: Location) -> Iterator[Location]:
    """The library would take `true` for 1."""
    if isinstance(given, dict) and isinstance(read, BaseModel):
        for name, value in given.items():
            yield from _switches_for_numbers(value, getattr(read, name), (*place, name))
    elif isinstance(given, list):
        for index, value in enumerate(given):
            yield from _switches_for_numbers(value, read[index], (*place, index))
    elif isinstance(given, bool) and not isinstance(read, bool):
        yield place


def _invalid(problems: list[str]) -> BadConfig:
    return BadConfig(
        "The configuration is not valid:\n" + "".join(f"  {line}\n" for line in problems),
        "Correct it and run the command again. Nothing was changed.",
    )


def _parsed(config: str, path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(config)
    except (ValueError, RecursionError) as error:
        unseen = " Replace its no-break spaces with plain ones." if "\xa0" in config else ""
        raise BadConfig(
            f"{path} is not valid TOML: {error}.",
            'Write each setting as key = value, with text in straight "quotes".' + unseen,
        ) from None


def _from_environment() -> dict[str, Any]:
    for name in sorted(os.environ):
        section, nested, _ = name.removeprefix(_PREFIX).lower().partition("__")
        # The library would pass over a misspelt section in silence.
        if name.startswith(_PREFIX) and nested and section not in Settings.model_fields:
            raise _invalid([_unknown((section,), name)])
    try:
        return EnvSettingsSource(_Variables)()
    except SettingsError as error:
        raise BadConfig(
            f"A {_PREFIX} variable cannot be read: {error}.",
            f"Set one key at a time, as in {_PREFIX}TICK__MIN_SECONDS=30.",
        ) from None


def _explain(error: ErrorDetails, path: Path) -> str:
    location = error["loc"]
    variable = _PREFIX + "__".join(map(str, location)).upper()
    source = variable if variable in os.environ else str(path)
    if error["type"] == "extra_forbidden":
        return _unknown(location, source)
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "missing":
        message = "it is missing. Add it"
    elif error["type"] == "tuple_type" and len(location) == 1:
        message = f"start each entry with [[{location[0]}]], in double brackets"
    elif error["type"] == "tuple_type":
        message = 'write a list, in square brackets, as ["one", "two"]'
    return f"{source}: {_dotted(location)}: {message}." if location else f"{source}: {message}."


def _unknown(location: Location, source: str) -> str:
    section: type[BaseModel] = Settings
    for part in location[:-1]:
        if isinstance(part, str):
            annotation: Any = section.model_fields[part].annotation
            section = next(iter(get_args(annotation)), annotation)
    key = str(location[-1])
    suggestion = _home_of(key) or f"'{nearest(key, section.model_fields)}'"
    return f"{source}: unknown key {_dotted(location)!a}. Did you mean {suggestion}?"


def _home_of(key: str) -> str | None:
    """Where a real key belongs, for one that was put under the wrong heading."""
    if key in Settings.model_fields:
        return f"'{key}', above the first [section]"
    for name, field in Settings.model_fields.items():
        if key in getattr(field.annotation, "model_fields", ()):
            return f"'{key}' under [{name}]"
    return None


def _dotted(location: Location) -> str:
    parts = (f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in location)
    return "".join(parts).removeprefix(".")
