"""The commands of a deployment: one process each, and the certificates of other hosts."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from human42.cli.commands.options import Json
from human42.cli.output import Output, run

hosts = typer.Typer()
worker = typer.Typer(help="Run one worker.", no_args_is_help=True)
certs = typer.Typer(help="Other hosts' certificates.", no_args_is_help=True)
hosts.add_typer(worker, name="worker")
hosts.add_typer(certs, name="certs")


class Duty(StrEnum):
    RUNNER = "runner"
    INFERENCE = "inference"
    RELAY = "relay"


Gate = Annotated[str, typer.Option(metavar="HOST:PORT", help="Where the engine's gate listens.")]
Certificate = Annotated[Path, typer.Option(metavar="DIR", help="The folder from `certs issue`.")]
To = Annotated[Path | None, typer.Option(metavar="DIR", help="Also write its folder here.")]
Days = Annotated[int, typer.Option(min=1, max=3650, help="How long it lasts.")]


@hosts.command()
def prepare(json: Json = False) -> None:
    """Set a world up for separate processes: its database, namespace, logins and certificates."""
    from human42.cli.processes import prepare

    run(Output("prepare", json), prepare)


@hosts.command()
def serve(json: Json = False) -> None:
    """Run the api of a prepared world: the routes, the pages and the live feed."""
    from human42.cli.processes import run_as

    run(Output("serve", json), lambda out: run_as("api"))


@hosts.command()
def gate(json: Json = False) -> None:
    """Run the gate of a prepared world: the only port that its other hosts reach."""
    from human42.cli.processes import run_as

    run(Output("gate", json), lambda out: run_as("gate"))


@hosts.command()
def relay(
    gate: Gate,
    certificate: Certificate,
    host: Annotated[str, typer.Option(help="The address to listen at.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65_535, help="Its port.")] = 8042,
    public_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Where the links that visitors share lead.")
    ] = None,
    trusted_proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="NETWORK", help="Whose X-Forwarded-For is believed. Repeatable."),
    ] = None,
    observers: Annotated[
        int, typer.Option(min=0, help="Live sockets, before newcomers poll.")
    ] = 10_000,
    connections_per_address: Annotated[
        int, typer.Option(min=1, help="Requests open at once from one address.")
    ] = 300,
    json: Json = False,
) -> None:
    """Serve the observatory and the public pages, on a host that holds only a certificate."""
    from human42.cli.other_hosts import relay

    options = {
        "host": host,
        "port": port,
        "public_url": public_url,
        "trusted_proxies": trusted_proxy or (),
        "observers": observers,
        "connections_per_address": connections_per_address,
    }
    run(Output("relay", json), lambda out: relay(out, gate, certificate, **options))


@worker.command()
def engine(json: Json = False) -> None:
    """Run the workflows and the rules of a prepared world."""
    from human42.cli.processes import run_as

    run(Output("worker engine", json), lambda out: run_as("engine"))


@worker.command()
def broker(json: Json = False) -> None:
    """Hold the keys of a prepared world, and call its models."""
    from human42.cli.processes import run_as

    run(Output("worker broker", json), lambda out: run_as("broker"))


@worker.command()
def runner(
    gate: Gate,
    certificate: Certificate,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A TOML file with a [runner] section.")
    ] = None,
    json: Json = False,
) -> None:
    """Run workloads and what the mind wrote, on a host that holds only a certificate."""
    from human42.cli.other_hosts import runner

    run(Output("worker runner", json), lambda out: runner(out, gate, certificate, config))


@worker.command()
def inference(
    gate: Gate,
    certificate: Certificate,
    server: Annotated[
        str, typer.Option(metavar="URL", help="An OpenAI-compatible server on this host.")
    ] = "http://127.0.0.1:11434/v1",
    slots: Annotated[int, typer.Option(min=1, max=200, help="Jobs at once.")] = 1,
    key_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The server's key, if it has one.")
    ] = None,
    json: Json = False,
) -> None:
    """Pull model calls from the gate for a model server on loopback. Opens no port."""
    from human42.cli.other_hosts import inference

    out = Output("worker inference", json)
    run(out, lambda out: inference(gate, certificate, server, slots, key_file))


@certs.command("list")
def list_certificates(json: Json = False) -> None:
    """List the certificates, with their duties and expiry."""
    from human42.cli.certs import list_certificates

    run(Output("certs list", json), list_certificates)


@certs.command()
def issue(
    name: str,
    duty: Annotated[Duty, typer.Option(case_sensitive=False, help="All that it may do.")],
    to: To = None,
    days: Days = 365,
    json: Json = False,
) -> None:
    """Issue a certificate for a runner, inference host or relay. The first makes the authority."""
    from human42.cli.certs import issue

    run(Output("certs issue", json), lambda out: issue(out, name, duty.value, to, days))


@certs.command()
def renew(name: str, to: To = None, days: Days = 365, json: Json = False) -> None:
    """Give a name a new key and certificate. The old one works until it expires or is revoked."""
    from human42.cli.certs import renew

    run(Output("certs renew", json), lambda out: renew(out, name, to, days))


@certs.command()
def revoke(
    name: str,
    older: Annotated[bool, typer.Option("--older", help="Spare its latest one.")] = False,
    json: Json = False,
) -> None:
    """Revoke a name's certificates. It binds at once, on open connections too."""
    from human42.cli.certs import revoke

    run(Output("certs revoke", json), lambda out: revoke(out, name, older=older))
