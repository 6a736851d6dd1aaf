"""`human42 models add`."""

import getpass
import os
import shlex
import signal
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Final

from pydantic import ValidationError

from contract.dollars import typed_usd
from contract.errors import InvalidRequest
from contract.figures import counted, dollars, size
from human42.cli.layout import Entry, entries
from human42.cli.models import registry_row, registry_table
from human42.cli.output import Output
from human42.stack.address import NotRunning, find_world
from human42.stack.embedded import chat_model_folder
from human42.stack.weights import CHAT_WEIGHTS
from mind.allowance import daily_share_micros
from mind.budget import committee_micros, usual_committee_micros
from substrate.catalogue import ollama, openrouter
from substrate.catalogue.staffing import staffed
from substrate.settings.editing import save_config, with_provider, with_setting
from substrate.settings.folders import Folders, is_filled, write_private
from substrate.settings.loading import read_config, settings_of
from substrate.settings.models import Model, Provider
from substrate.settings.registry import (
    card_of,
    licence_bars,
    omissions,
    pairs,
    shortcomings,
    unstaffed,
)
from substrate.settings.schema import Settings
from substrate.settings.secret_files import checked_key, private_file

# Models are chosen so that the cap pays for about a committee an hour, and never dearer than this.
_COMMITTEES_A_DAY: Final = 24
_DEAREST_COMMITTEE_MICROS: Final = 50_000
_KEY_FILE: Final = "secrets/openrouter.key"


@dataclass(frozen=True)
class Addition:
    source: str
    url: str | None
    models: Sequence[str]
    monthly_usd: str | None
    key_file: Path | None
    fallback: bool | None
    dry_run: bool


async def add(out: Output, asked: Addition) -> None:
    folders = Folders.from_environment()
    config = read_config(folders.config)
    before = settings_of(config, folders.config)
    paid = asked.source == "openrouter"
    if asked.monthly_usd or (paid and before.budget.monthly_usd is None):
        cap = asked.monthly_usd or _ask_for_cap(out)
        config = with_setting(config, "budget", "monthly_usd", str(typed_usd(cap, "--monthly-usd")))
        before = settings_of(config, folders.config)
    provider = _provider(asked, before)
    with out.console.status("Reading the catalogue…"):
        models = await _proposal(asked, provider, before)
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
    if asked.dry_run:
        out.say("", "Nothing was written.")
        return out.done(result)
    if provider.api_key_file and paid:
        _keep_key(out, asked.key_file, folders.home / Path(provider.api_key_file).expanduser())
    save_config(folders.config, config)
    running = _restart(folders)
    taken_up = "The running world is restarting with it." if running else ""
    out.say("", f"Written to {folders.config}. {taken_up}")
    out.suggest("Try each model with:", "models check")
    out.done(result, ["models check", "models list" if running else "up"])


def _provider(asked: Addition, settings: Settings) -> Provider:
    fields: dict[str, object] = {"name": asked.source, "kind": asked.source}
    if asked.source == "openrouter":
        fields |= {"base_url": openrouter.USUAL_URL, "api_key_file": _KEY_FILE, "concurrency": 27}
    else:
        # It serves a call at a time, and may first have to load the model.
        fields |= {"base_url": ollama.USUAL_URL, "concurrency": 1, "timeout_seconds": 300}
    for known in settings.providers:
        same_kind = known.server_kind == asked.source and not (asked.url or known.hosts)
        if same_kind or known.name == asked.source:
            fields |= known.model_dump(exclude_unset=True)
    if asked.url:
        url = asked.url.strip().rstrip("/")
        fields["base_url"] = f"{'' if '://' in url else 'http://'}{url.removesuffix('/v1')}/v1"
    try:
        return Provider.model_validate(fields)
    except ValidationError:
        raise InvalidRequest("--url is not an address.", "Write it as http://host:11434.") from None


async def _proposal(asked: Addition, provider: Provider, settings: Settings) -> list[Model]:
    # Giving any models lifts the embedded ones' smaller committees.
    rules = settings.committee if settings.models else type(settings.committee)()

    def cost(model: Model) -> int:
        card = card_of(model)
        return usual_committee_micros(card, rules.seats, rules.rounds) if card else 0

    if asked.source == "ollama":
        offers = await ollama.offers(provider, asked.models)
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
    return staffed(allowed, kept, all_of=bool(asked.models))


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


def _keep_key(out: Output, source: Path | None, target: Path) -> None:
    if str(source) == "-":
        read = sys.stdin.read()
    elif source:
        read = private_file(source).read_text(encoding="utf-8-sig", errors="replace")
    elif target.exists():
        return
    elif out.as_json or not sys.stdin.isatty():
        raise InvalidRequest(
            "OpenRouter needs a key, and nothing was written.",
            "Give its file with --key-file PATH, or pipe it in with --key-file -.",
        )
    else:
        read = getpass.getpass("Your OpenRouter key (it is not shown): ")
    write_private(target, checked_key(read, "What you gave"))


def _restart(folders: Folders) -> bool:
    try:
        if pid := find_world(folders).pid:
            os.kill(pid, signal.SIGUSR1)
    except NotRunning:
        return False
    return bool(pid)
