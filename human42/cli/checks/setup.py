"""What `doctor` can check with no world running: the machine, the settings and their files."""

import os
import shutil
from collections.abc import AsyncIterator, Collection, Iterator
from typing import Final

import httpx2

from contract.errors import Human42Error
from contract.figures import size
from contract.vocabulary import THINKING_ROLES
from human42.stack.address import find_deployment
from human42.stack.embedded import chat_model_folder
from human42.stack.programs import POSTGRES, TEMPORAL
from substrate.gate.authority import Authority
from substrate.settings.folders import Folders, is_filled
from substrate.settings.forges import ForgeAccess
from substrate.settings.models import USUAL_URLS, Provider
from substrate.settings.proxies import require_usable_proxies
from substrate.settings.registry import omissions, shortcomings, unstaffed
from substrate.settings.schema import Settings
from substrate.settings.secret_files import READERS, secret_file, unusable_secrets
from substrate.settings.values import is_loopback
from workers.findings import Check, either, failed, note, ok

_LOW_DISK_BYTES: Final = 500_000_000
_PROVIDER_SECONDS: Final = 5


def secrets_at_hand(folders: Folders) -> Collection[str]:
    """The processes whose secrets can be seen from here. A deployment may keep them apart."""
    deployed = find_deployment(folders)
    return deployed.logins if deployed else READERS


def check_machine(folders: Folders) -> Iterator[Check]:
    yield either("git", bool(shutil.which("git")), "installed", "Install git.")
    existing = next(path for path in (folders.home, *folders.home.parents) if path.exists())
    writable = existing.is_dir() and os.access(existing, os.W_OK)
    yield either(
        "folder", writable, str(folders.home), f"{existing} is not writable. Set HUMAN42_HOME."
    )
    free = f"{size(free_bytes := shutil.disk_usage(existing).free)} free"
    yield either("disk", free_bytes > _LOW_DISK_BYTES, free, f"Only {free}. Make room.")


async def check_settings(settings: Settings, folders: Folders) -> AsyncIterator[Check]:
    source = str(folders.config) if folders.config.exists() else "no file, so the defaults"
    yield ok("config", source)
    for shortcoming in shortcomings(settings):
        yield failed("models", shortcoming)
    deployed, at_hand = find_deployment(folders), secrets_at_hand(folders)
    for sentence in unusable_secrets(settings, folders.home, at_hand):
        yield failed("secrets", sentence)
    for mirror in settings.mirrors if "broker" in at_hand else ():
        yield check_token(mirror, folders)
    for omission in omissions(settings):
        yield note("models", omission)
    if absent := [role for role in unstaffed(settings) if role not in THINKING_ROLES]:
        message = f"Unstaffed: {', '.join(absent)}. Each needs a model family of its own."
        message += " The grader also needs vision." * ("grader" in absent)
        yield note("roles", message)
    needed = {}
    if not settings.database_url and not deployed:
        needed[POSTGRES.label] = POSTGRES.folder(folders.cache)
    if not settings.temporal_address and not deployed:
        needed[TEMPORAL.label] = TEMPORAL.folder(folders.cache)
    if settings.uses_embedded_models:
        needed["the encoder"] = folders.encoder
        needed[settings.embedded.model] = chat_model_folder(settings.embedded, folders.cache)
    if missing := ", ".join(label for label, folder in needed.items() if not is_filled(folder)):
        yield note("downloads", f"Starting will fetch {missing}.")
    else:
        yield ok("downloads", str(folders.cache))
    for check in _certificates(settings, folders):
        yield check
    for provider in (each for each in settings.providers if not each.hosts):
        yield await _check_provider(provider)


async def _check_provider(provider: Provider) -> Check:
    """With no key, since only the broker reads one. A 401 shows that the route is there."""
    where, remote = f"{provider.name} at {provider.base_url}", not is_loopback(provider.base_url)
    try:
        if remote:
            require_usable_proxies()
        async with httpx2.AsyncClient(timeout=_PROVIDER_SECONDS, trust_env=remote) as client:
            for url in provider.api_urls:
                async with client.stream("GET", f"{url}/models") as listing:
                    if listing.status_code != 404:
                        return ok("provider", f"{provider.name} at {url}")
    except Human42Error as error:
        return failed("provider", str(error))
    except httpx2.HTTPError:
        unanswered = f"Nothing answers for {where}. Is it running?"
        return failed("provider", unanswered)
    # Gemini has no such route for a request with no key.
    if provider.api_urls[0] in USUAL_URLS.values():
        return ok("provider", where)
    unlisted = f"{where} has no route /models. Check base_url, which usually ends in /v1."
    return note("provider", unlisted)


def _certificates(settings: Settings, folders: Folders) -> Iterator[Check]:
    latest = Authority(folders.certs).latest()
    for name, each in latest.items():
        if each.state in ("due", "expired"):
            told = f"{name} lasts until {each.expires_at:%Y-%m-%d}. Run: human42 certs renew {name}"
            yield (note if each.state == "due" else failed)("certs", told)
    for host in (host for provider in settings.providers for host in provider.hosts):
        if host not in latest or latest[host].revoked or latest[host].duty != "inference":
            told = f"{host} cannot dial in. Run: human42 certs issue {host} --duty inference"
            yield failed("certs", told)


def check_token(mirror: ForgeAccess, folders: Folders) -> Check:
    try:
        path = secret_file(folders.home, mirror.token_file, mirror.token_setting)
    except Human42Error as error:
        return failed(mirror.kind, str(error))
    return ok(mirror.kind, f"the token is in {path}")
