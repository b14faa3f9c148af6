"""The signing key in the state folder, and other files that only their owner may read."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from bot.domain.audit import Head, Signer
from bot.domain.errors import Refusal


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Whole or not at all. Without `replace`, a file that exists raises FileExistsError."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            os.fsync(descriptor)
        (os.replace if replace else os.link)(name, path)
    finally:
        Path(name).unlink(missing_ok=True)


def as_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


class KeyFile:
    """Made on first use."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._last: Head | None = None
        if not path.exists():
            with suppress(FileExistsError):
                write_private(path, as_pem(Ed25519PrivateKey.generate()), replace=False)
        self.signer = self._load()

    def _load(self) -> Signer:
        with suppress(ValueError, TypeError):
            if isinstance(key := load_pem_private_key(self.path.read_bytes(), None), Ed25519PrivateKey):
                return Signer(key)
        raise Refusal("audit_failed", f"{self.path} is not an Ed25519 private key.", "Put it back from a backup.")

    def sign_head(self, seq: int, digest: str) -> Head:
        self._last = Head.signed(self.signer, seq, digest)
        return self._last

    def signed(self, head: Head) -> bool:
        if head == self._last:
            return True
        if head.public_key != self.signer.public_key:
            self.signer = self._load()  # another process may have rotated it
        return head.public_key == self.signer.public_key and head.is_valid
