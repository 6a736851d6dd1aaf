"""Offers the user's own Ollama, before a first run downloads a weaker model."""

import sys
from typing import Final

from rich.prompt import Confirm

from contract.errors import Human42Error
from human42.cli.add_models import AddOptions, add
from human42.cli.output import Output, runnable
from substrate.llm.catalogue import ollama

# Clearly above the embedded model's three billion.
_BETTER_PARAMETERS: Final = 3_700_000_000


async def offer_own_ollama(out: Output, base_url: str) -> None:
    try:
        better = await ollama.larger_than(_BETTER_PARAMETERS, base_url)
    except Human42Error:
        adding = runnable("models add ollama")
        return out.aside.print(f"To think with Ollama's models, start it and run: {adding}")
    if not better:
        return None
    found = f"Your Ollama has {', '.join(better)}, which is larger than the embedded model."
    out.aside.print(found, markup=False)
    if out.as_json or not sys.stdin.isatty():
        return out.aside.print(f"To think with it, run: {runnable('models add ollama')}")
    if Confirm.ask("Think with it instead?", default=True, console=out.aside):
        await add(out, AddOptions("ollama", base_url, better, None, None, False, dry_run=False))
    return None
