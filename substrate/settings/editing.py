"""Changes config.toml, and leaves the owner's comments and layout as they are."""

from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit.items import Table

from substrate.settings.folders import write_private
from substrate.settings.models import Model, Provider


def with_setting(config: str, section: str, key: str, value: str | bool) -> str:
    document = tomlkit.parse(config)
    document.setdefault(section, tomlkit.table())[key] = value
    return tomlkit.dumps(document)


def with_provider(config: str, provider: Provider, models: Sequence[Model]) -> str:
    """Its earlier models are replaced."""
    document = tomlkit.parse(config)
    _replace(document, "providers", "name", provider.name, [provider])
    _replace(document, "models", "provider", provider.name, models)
    return tomlkit.dumps(document)


def without_models(config: str, names: Collection[str]) -> str:
    """They are given as `provider/id`. A provider goes with its last model."""
    document = tomlkit.parse(config)

    def keep(array: str, stays: Callable[[Any], bool]) -> None:
        for place in reversed(range(len(entries := document.get(array, [])))):
            if not stays(entries[place]):
                del entries[place]
        if not entries:
            document.pop(array, None)

    keep("models", lambda model: f"{model['provider']}/{model['id']}" not in names)
    emptied = {name.partition("/")[0] for name in names}
    emptied -= {model["provider"] for model in document.get("models", ())}
    keep("providers", lambda provider: provider["name"] not in emptied)
    return tomlkit.dumps(document)


def with_accuracies(config: str, accuracies: Mapping[str, float]) -> str:
    """They are given by `provider/id`."""
    document = tomlkit.parse(config)
    for model in document.get("models", ()):
        if (name := f"{model['provider']}/{model['id']}") in accuracies:
            model["accuracy"] = accuracies[name]
    return tomlkit.dumps(document)


def save_config(path: Path, config: str) -> None:
    if path.exists():
        write_private(path.with_name(f"{path.name}.previous"), path.read_text(encoding="utf-8"))
    write_private(path.resolve(), config)


def _replace(
    document: tomlkit.TOMLDocument, array: str, key: str, name: str, new: Sequence[Model | Provider]
) -> None:
    tables = tomlkit.aot()
    for entry in document.pop(array, []):
        if entry[key] != name:
            tables.append(entry if isinstance(entry, Table) else entry.unwrap())
    for each in new:
        given: dict[str, Any] = each.model_dump(exclude_unset=True, exclude_none=True)
        tables.append(
            {n: str(v) if isinstance(v, Decimal) else v for n, v in given.items() if v != ()}
        )
    document[array] = tables
