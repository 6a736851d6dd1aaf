"""`human42 models add` and `remove`."""

import getpass
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final
from urllib.parse import quote, urlsplit

from pydantic import ValidationError

from contract.dollars import typed_usd
from contract.errors import InvalidRequest, NotFound, nearest
from contract.figures import counted, dollars, size
from human42.cli.layout import Entry, entries
from human42.cli.models import registry_row, registry_table
from human42.cli.output import Output
from human42.stack.address import NotRunning, find_world
from human42.stack.embedded import chat_model_folder
from human42.stack.weights import CHAT_WEIGHTS
from mind.allowance import daily_share_micros
from mind.budget import committee_micros, usual_committee_micros
from substrate.llm.catalogue import compatible, ollama, openrouter
from substrate.llm.catalogue.compatible import Price
from substrate.llm.catalogue.staffing import staffed
from substrate.settings.editing import save_config, with_provider, with_setting, without_models
from substrate.settings.folders import Folders, is_filled, write_private
from substrate.settings.loading import read_config, settings_of
from substrate.settings.models import USUAL_URLS, Model, Provider
from substrate.settings.registry import (
    card_of,
    licence_bars,
    omissions,
    pairs,
    shortcomings,
    unstaffed,
)
from substrate.settings.schema import Settings
from substrate.settings.secret_files import checked_key, private_file, provider_key, read_key

# Models are chosen so that the cap pays for about a committee an hour, and never dearer than this.
_COMMITTEES_A_DAY: Final = 24
_DEAREST_COMMITTEE_MICROS: Final = 50_000
_HOSTED: Final = {
    "openrouter": "OpenRouter",
    "openai": "OpenAI",
    "anthropic": "Anthropic",
    "gemini": "Gemini",
}


@dataclass(frozen=True)
class AddOptions:
    source: str
    url: str | None
    models: Sequence[str]
    monthly_usd: str | None
    key_file: Path | None
    fallback: bool | None
    dry_run: bool
    name: str | None = None
    price: str | None = None


async def add(out: Output, asked: AddOptions) -> None:
    folders = Folders.from_environment()
    config = read_config(folders.config)
    before = settings_of(config, folders.config)
    price = _price(asked.price) if asked.price else None
    paid = asked.source in _HOSTED or bool(price and (price.read or price.written))
    if asked.monthly_usd or (paid and before.budget.monthly_usd is None):
        cap = asked.monthly_usd or _ask_for_cap(out)
        config = with_setting(config, "budget", "monthly_usd", str(typed_usd(cap, "--monthly-usd")))
        before = settings_of(config, folders.config)
    provider = _provider(asked, before)
    # OpenRouter's catalogue is public, so a dry run needs no key.
    unneeded = asked.source == "ollama" or (asked.source == "openrouter" and asked.dry_run)
    key = None if unneeded else _key(out, asked, provider, folders.home)
    with out.console.status("Reading the catalogue…"):
        provider, models = await _proposal(asked, provider, before, key, price)
    if asked.fallback is not None or "fallback" not in before.embedded.model_fields_set:
        config = with_setting(config, "embedded", "fallback", asked.fallback is not False)
    config = with_provider(config, provider, models)
    after = settings_of(config, folders.config)
    result = _describe(out, after) | {"written": not asked.dry_run}
    if after.embedded.fallback and not is_filled(chat_model_folder(after.embedded, folders.cache)):
        download = size(CHAT_WEIGHTS[after.embedded.model].size_bytes)
        out.say(
            Entry("Note", f"The fallback is a {download} download. --no-fallback leaves it out.")
        )
    if asked.source in _HOSTED.keys() - {"openrouter"} and not price:
        dated = f"The price is the list price of {compatible.PRICES_AS_OF}. --price gives another."
        out.say(Entry("Note", dated))
    if asked.dry_run:
        out.say("", "Nothing was written.")
        return out.done(result)
    if key and provider.api_key_file:
        write_private(folders.home / Path(provider.api_key_file).expanduser(), key)
    running = _save(out, folders, config)
    out.suggest("Try each model with:", "models check")
    out.done(result, ["models check", "models list" if running else "up"])


async def remove(out: Output, name: str, *, dry_run: bool) -> None:
    """`name` is a provider's, or a model's with or without its provider."""
    folders = Folders.from_environment()
    config = read_config(folders.config)
    listed = {f"{m.provider}/{m.id}": m for m in settings_of(config, folders.config).models}
    gone = [
        each
        for each, model in listed.items()
        if name.strip().lower() in map(str.lower, (each, model.id, model.provider))
    ]
    if not gone:
        guess = f"Did you mean '{nearest(name, listed)}'?" if listed else "It lists none."
        raise NotFound(f"{folders.config} has no model or provider called {name[:100]!a}.", guess)
    config = without_models(config, gone)
    after = settings_of(config, folders.config)
    result = _describe(out, after) | {"removed": gone, "written": not dry_run}
    out.say(*entries("Removed", gone))
    if dry_run:
        out.say("", "Nothing was written.")
    else:
        _save(out, folders, config)
    out.done(result, ["models list"])


def _save(out: Output, folders: Folders, config: str) -> bool:
    """Returns whether a running world is taking it up."""
    save_config(folders.config, config)
    running = _restart(folders)
    taken_up = "The running world is restarting with it." if running else ""
    out.say("", f"Written to {folders.config}. {taken_up}")
    return running


def _price(typed: str) -> Price:
    read, slash, written = typed.partition("/")
    if not slash:
        raise InvalidRequest("--price needs two amounts.", "Write it as read/written: 1.25/10.")
    return Price(typed_usd(read, "--price"), typed_usd(written, "--price"))


def _provider(asked: AddOptions, settings: Settings) -> Provider:
    name = asked.name or asked.source
    kind = "openai" if asked.source == "compatible" else asked.source
    fields: dict[str, object] = {"name": name}
    if asked.source in _HOSTED:
        usual = next(url for each, url in USUAL_URLS.items() if each == kind)
        fields |= {
            "kind": kind,
            "base_url": usual,
            "concurrency": 27 if kind == "openrouter" else 9,
        }
    elif asked.source == "ollama":
        # It serves a call at a time, and may first have to load the model.
        fields |= {"kind": kind, "base_url": ollama.USUAL_URL, "concurrency": 1}
        fields["timeout_seconds"] = 300
    if asked.source in _HOSTED or (asked.key_file and asked.source == "compatible"):
        fields["api_key_file"] = f"secrets/{quote(name, safe='')}.key"
    for known in settings.providers:
        # Any server may have the kind `openai`, so that alone does not make it the same one.
        same_kind = known.server_kind == kind != "openai" and not known.hosts
        if known.name == name or (same_kind and not (asked.url or asked.name)):
            _require_same_server(asked, known)
            fields |= known.model_dump(exclude_unset=True)
    if asked.url:
        url = asked.url.strip().rstrip("/")
        url = url if "://" in url else f"http://{url}"
        ends_in_v1 = asked.source in ("ollama", "openrouter")
        fields["base_url"] = f"{url.removesuffix('/v1')}/v1" if ends_in_v1 else url
    try:
        return Provider.model_validate(fields)
    except ValidationError:
        raise InvalidRequest(
            "--url is missing or is not an address, or --name is not one word.",
            "Write the address as http://host:8000/v1.",
        ) from None


def _require_same_server(asked: AddOptions, known: Provider) -> None:
    """Otherwise the new server would be sent the known one's key, and take its models' place."""
    given = urlsplit(f"//{(asked.url or known.base_url).strip().rpartition('://')[2]}")
    if asked.source == "compatible" and given.netloc != urlsplit(known.base_url).netloc:
        raise InvalidRequest(
            f"The provider '{known.name}' is another server, and nothing was written.",
            f"Call this one something else with --name, or first run: models remove {known.name}",
        )


async def _proposal(
    asked: AddOptions, provider: Provider, settings: Settings, key: str | None, price: Price | None
) -> tuple[Provider, list[Model]]:
    # Giving any models lifts the embedded ones' smaller committees.
    rules = settings.committee if settings.models else type(settings.committee)()

    def cost(model: Model) -> int:
        card = card_of(model)
        return usual_committee_micros(card, rules.seats, rules.rounds) if card else 0

    if asked.source == "ollama":
        offers = await ollama.offers(provider, asked.models)
    elif asked.source != "openrouter":
        hosted = asked.source in _HOSTED
        provider, offers = await compatible.offers(
            provider, key, asked.models, price, hosted=hosted
        )
    else:
        afforded = daily_share_micros(settings.budget.caps) // _COMMITTEES_A_DAY
        ceiling = min(afforded, _DEAREST_COMMITTEE_MICROS)
        offers = await openrouter.offers(provider, asked.models, cost, ceiling)
    allowed = [m for m in offers if (card := card_of(m)) and not licence_bars(card, settings)]
    if not allowed:
        raise InvalidRequest(
            "[licences] allows none of the models found.", "Name some with --model."
        )
    kept = [pair.card for pair in pairs(settings) if pair.card.provider != provider.name]
    return provider, staffed(allowed, kept, all_of=bool(asked.models))


def _describe(out: Output, settings: Settings) -> dict[str, object]:
    cards = [pair.card for pair in pairs(settings)]
    table = registry_table("")
    for card in cards:
        table.add_row(*registry_row(card), "fallback" if card.standby else "")
    out.say(table, "")
    voices = [card for card in cards if "agent" in card.roles and not card.standby]
    shape = settings.committee.seats, settings.committee.rounds
    usual = sum(usual_committee_micros(card, *shape) for card in voices) // max(len(voices), 1)
    worst = max((committee_micros(card, *shape) for card in voices), default=0)
    result: dict[str, object] = {"committeeMicros": usual, "worstCommitteeMicros": worst}
    if usual:
        caps = settings.budget.caps
        result["committeesPerDay"] = afforded = daily_share_micros(caps) // usual
        cost = f"about {dollars(usual)} for {shape[0]} seats, and at most {dollars(worst)}"
        daily = "" if caps.daily_micros is None else f" and {dollars(caps.daily_micros)} a day"
        a_day = counted(afforded, "committee")
        cap = f"{dollars(caps.monthly_micros)} a month{daily} affords about {a_day} a day"
        out.say(Entry("Committee", cost), Entry("Cap", cap))
    else:
        out.say(Entry("Committee", "free"))
    if roles := unstaffed(settings):
        out.say(Entry("Unstaffed", f"{', '.join(roles)}: each needs a model family of its own"))
    out.say(*entries("Note", omissions(settings) + shortcomings(settings)))
    return result | {"models": [card.wire() for card in cards], "unstaffed": roles}


def _ask_for_cap(out: Output) -> str:
    if out.as_json or not sys.stdin.isatty():
        raise InvalidRequest(
            "Paid models need a spending cap, and none is written.",
            "Give the most that a month may cost, in dollars.",
            commands=[f"{shlex.join(sys.argv[1:])} --monthly-usd 20"],
        )
    return input("The most that a month may cost, in dollars: ")


def _key(out: Output, asked: AddOptions, provider: Provider, home: Path) -> str | None:
    if provider.api_key_file is None:
        return None
    whose = _HOSTED.get(asked.source, provider.name)
    if str(asked.key_file) == "-":
        read = sys.stdin.read()
    elif asked.key_file:
        read = private_file(asked.key_file).read_text(encoding="utf-8-sig", errors="replace")
    elif (home / Path(provider.api_key_file).expanduser()).exists():
        return read_key(home, provider.api_key_file, provider_key(provider))
    elif out.as_json or not sys.stdin.isatty():
        raise InvalidRequest(
            f"{whose} needs a key, and nothing was written.",
            "Give its file with --key-file PATH, or pipe it in with --key-file -.",
        )
    else:
        read = getpass.getpass(f"Your {whose} key (it is not shown): ")
    return checked_key(read, "What you gave")


def _restart(folders: Folders) -> bool:
    try:
        if pid := find_world(folders).pid:
            os.kill(pid, signal.SIGUSR1)
    except NotRunning:
        return False
    return bool(pid)
