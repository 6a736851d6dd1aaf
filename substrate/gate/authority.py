"""The world's private certificate authority."""

import json
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Final, Literal, cast

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID
from filelock import FileLock

from contract.errors import NotFound, nearest
from contract.shape import Instant, Shape
from substrate.gate.identity import GATE, GATE_NAME, IDENTITY_FILE, LOCAL_RUNNER, Duty, Identity
from substrate.settings.folders import write_private

LIFE: Final = timedelta(days=365)
RENEWED_WITHIN: Final = timedelta(days=30)
_AUTHORITY_LIFE: Final = timedelta(days=365 * 20)
# Another host's clock may be a little behind.
_EARLY: Final = timedelta(hours=1)
_ROOT: Final = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "Human42")])


class Issued(Shape):
    """A certificate that the authority has on record."""

    name: str
    duty: Duty
    serial: str
    expires_at: Instant
    revoked: bool = False

    @property
    def state(self) -> Literal["valid", "due", "expired", "revoked"]:
        left = self.expires_at - datetime.now(UTC)
        if self.revoked:
            return "revoked"
        return "expired" if left <= timedelta(0) else "due" if left < RENEWED_WITHIN else "valid"


class Authority:
    """The world's own certificate authority."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._register = folder / "issued.json"
        self._read: tuple[tuple[int, int], dict[str, Issued]] = ((0, 0), {})

    def folder_of(self, name: str) -> Path:
        return self._folder / "hosts" / name

    def issued(self) -> dict[str, Issued]:
        """By serial. The file is read again whenever it changes, so a revocation binds at once."""
        if not self._register.exists():
            return {}
        stat = self._register.stat()
        if self._read[0] != (version := (stat.st_ino, stat.st_mtime_ns)):
            listed = map(Issued.model_validate, json.loads(self._register.read_bytes()))
            self._read = version, {each.serial: each for each in listed}
        return self._read[1]

    def issue(self, name: str, duty: Duty, life: timedelta = LIFE) -> Issued:
        """An earlier certificate of that name works on until it expires or is revoked."""
        with self._lock():
            signer, root = self._root()
            key = ec.generate_private_key(ec.SECP256R1())
            subject = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, f"{duty} {name}")])
            use = (
                ExtendedKeyUsageOID.SERVER_AUTH
                if duty == "gate"
                else ExtendedKeyUsageOID.CLIENT_AUTH
            )
            draft = _draft(subject, key, life, authority=False)
            draft = draft.add_extension(x509.ExtendedKeyUsage([use]), critical=True)
            if duty == "gate":
                names = x509.SubjectAlternativeName([x509.DNSName(GATE_NAME)])
                draft = draft.add_extension(names, critical=False)
            certificate = draft.sign(signer, hashes.SHA256())
            issued = Issued(
                name=name,
                duty=duty,
                serial=f"{certificate.serial_number:x}",
                expires_at=certificate.not_valid_after_utc,
            )
            self._record([*self.issued().values(), issued])
            identity = Identity(_pem(root).encode(), _pem(certificate, key).encode())
            identity.write(self.folder_of(name))
            return issued

    def ensure(self, name: str, duty: Duty) -> Path:
        """Issues or renews it if that is needed, and returns its folder."""
        sound = (latest := self.latest().get(name)) and latest.state == "valid"
        if not sound or not (self.folder_of(name) / IDENTITY_FILE).exists():
            self.issue(name, duty)
        return self.folder_of(name)

    def latest(self) -> dict[str, Issued]:
        """By name."""
        return {each.name: each for each in self.issued().values()}

    def renew_own(self) -> None:
        """Those of other hosts have to be carried there, so the owner renews them."""
        for name, each in self.latest().items():
            if name in (GATE, LOCAL_RUNNER) and each.state in ("due", "expired"):
                self.issue(name, each.duty)

    def named(self, name: str) -> list[Issued]:
        if found := [each for each in self.issued().values() if each.name == name]:
            return found
        names = [each.name for each in self.issued().values()]
        remedy = f"Did you mean '{nearest(name, names)}'?" if names else "None has been issued."
        raise NotFound("No certificate has that name.", remedy, commands=["certs list"])

    def revoke(self, name: str, *, only_older: bool = False) -> int:
        with self._lock():
            chosen = [e for e in self.named(name)[: -1 if only_older else None] if not e.revoked]
            revoked = {e.serial: e.model_copy(update={"revoked": True}) for e in chosen}
            self._record(list((self.issued() | revoked).values()))
            return len(revoked)

    def _lock(self) -> FileLock:
        self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return FileLock(self._folder / "lock")

    def _record(self, issued: list[Issued]) -> None:
        write_private(self._register, json.dumps([each.wire() for each in issued], indent=1))

    def _root(self) -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
        path = self._folder / "authority.pem"
        if not path.exists():
            key = ec.generate_private_key(ec.SECP256R1())
            root = _draft(_ROOT, key, _AUTHORITY_LIFE, authority=True).sign(key, hashes.SHA256())
            write_private(path, _pem(root, key))
        pem = path.read_bytes()
        signer = cast(ec.EllipticCurvePrivateKey, serialization.load_pem_private_key(pem, None))
        return signer, x509.load_pem_x509_certificate(pem)


def serial_of(pem: bytes) -> str:
    return f"{x509.load_pem_x509_certificate(pem).serial_number:x}"


def _draft(
    subject: x509.Name, key: ec.EllipticCurvePrivateKey, life: timedelta, *, authority: bool
) -> x509.CertificateBuilder:
    start, serial = datetime.now(UTC), x509.random_serial_number()
    draft = x509.CertificateBuilder(
        _ROOT, subject, key.public_key(), serial, start - _EARLY, start + life
    )
    return draft.add_extension(x509.BasicConstraints(authority, None), critical=True)


def _pem(certificate: x509.Certificate, key: ec.EllipticCurvePrivateKey | None = None) -> str:
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain) if key else b""
    return (certificate.public_bytes(pem) + private).decode()
