"""A process's certificate, as a folder that can be copied to its host."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, Literal, Self

from cryptography import x509
from cryptography.hazmat.primitives.serialization import load_pem_private_key

from contract.errors import InvalidRequest
from substrate.settings.folders import write_private

Duty = Literal["gate", "runner", "inference", "relay"]

# The two certificates that the engine's host issues to itself.
GATE: Final = "gate"
LOCAL_RUNNER: Final = "local-runner"
# The gate's certificate bears this name wherever it is reached, so an address may change freely.
GATE_NAME: Final = "gate.human42.invalid"
AUTHORITY_FILE: Final = "ca.pem"
# The key and the certificate share a file, so that a renewal replaces both at once.
IDENTITY_FILE: Final = "identity.pem"


@dataclass(frozen=True)
class Identity:
    """A host's certificate and key, and the authority that it trusts."""

    authority: bytes
    pem: bytes = field(repr=False)

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            found = cls(
                (folder / AUTHORITY_FILE).read_bytes(), (folder / IDENTITY_FILE).read_bytes()
            )
        except (FileNotFoundError, NotADirectoryError):
            raise InvalidRequest(
                f"{folder} holds no certificate.",
                "Run `human42 certs issue` on the engine's host, and copy its folder here.",
            ) from None
        try:
            x509.load_pem_x509_certificate(found.authority)
            x509.load_pem_x509_certificate(found.pem)
            load_pem_private_key(found.pem, None)
        except (ValueError, TypeError):
            raise InvalidRequest(
                f"The certificate in {folder} is damaged.", "Copy its folder here again."
            ) from None
        return found

    def require(self, duty: Duty) -> None:
        """The gate would refuse it too, but from afar that looks like any lost connection."""
        certificate = x509.load_pem_x509_certificate(self.pem)
        if not certificate.subject.rfc4514_string().startswith(f"CN={duty} "):
            raise InvalidRequest(
                f"That certificate was not issued for the duty '{duty}'.",
                f"On the engine's host, run: human42 certs issue NAME --duty {duty}",
            )
        if certificate.not_valid_after_utc < datetime.now(UTC):
            raise InvalidRequest(
                f"That certificate expired on {certificate.not_valid_after_utc:%Y-%m-%d}.",
                "Run `human42 certs renew` on the engine's host, and copy its folder here.",
            )

    def write(self, folder: Path) -> None:
        write_private(folder / AUTHORITY_FILE, self.authority.decode())
        write_private(folder / IDENTITY_FILE, self.pem.decode())
