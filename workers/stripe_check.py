"""A broker that lives for one command: it tries the Stripe key and links, and prints the result."""

from contract.errors import Human42Error
from contract.money_views import LinkView
from contract.wording.money_wording import link as offer
from domains.billing.poller import describe_link
from substrate.integrations.stripe.api import StripeApi
from substrate.settings.folders import Folders
from substrate.settings.schema import Settings
from workers.findings import failed, ok, tell_doctor
from workers.process import run_process


def _tell(passed: bool, message: str) -> None:
    tell_doctor((ok if passed else failed)("stripe", message))


async def serve(settings: Settings, folders: Folders) -> None:
    if settings.stripe is None:
        return
    try:
        async with StripeApi(settings.stripe, folders.home) as stripe:
            stripe.take_key()
            for refusal in (refusals := await stripe.refusals()):
                _tell(False, str(refusal))
            if not refusals:
                _tell(True, f"the key works, in {'live' if stripe.live else 'test'} mode")
            for link, purpose in settings.stripe.links.items():
                found = await describe_link(stripe, link)
                view = LinkView(purpose=purpose, url="", amount_micros=found.amount_micros)
                _tell(not found.problem, f"{link}: {found.problem or offer(view)}")
    except Human42Error as error:
        _tell(False, str(error))


if __name__ == "__main__":
    run_process(serve)
