"""The signing key in the state folder, and other files that only their owner may read."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat, load_pem_private_key

from bot.domain.audit.chain import Head, Signer
from bot.domain.errors import Kind, Refusal
from bot.files import naming_in_errors
from bot.store.errors import store_fault


@contextmanager
def private_file(path: Path, *, replace: bool = True) -> Iterator[IO[bytes]]:
    """Give a file to write that only its owner may read, and that appears whole or not at all.

    Without `replace`, a file that exists raises FileExistsError.
    """
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    with naming_in_errors(path):
        descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        with naming_in_errors(path):
            (os.replace if replace else os.link)(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    """Write bytes to a file that only its owner may read, as `private_file` does."""
    with private_file(path, replace=replace) as file:
        file.write(content)


def as_pem(key: Ed25519PrivateKey) -> bytes:
    """Return a private key as unencrypted PEM."""
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def from_pem(pem: bytes, source: object) -> Signer:
    """Read a signer from PEM, and refuse anything but an Ed25519 private key. `source` is what the message calls it."""
    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(pem, None), Ed25519PrivateKey):
            return Signer(key)
    raise Refusal(Kind.AUDIT_FAILED, f"{source} is not an Ed25519 private key.", "Put it back from a backup.")


class KeyFile:
    """The file of the signing key, which is made on first use.

    A new key waits beside it until a head that it signed is committed, so no crash loses one.
    """

    def __init__(self, path: Path) -> None:
        self.path, self._next = path, path.with_suffix(".next")
        self._last: Head | None = None
        if not path.exists():
            with suppress(FileExistsError):
                write_private(path, as_pem(Ed25519PrivateKey.generate()), replace=False)
        self.signer = from_pem(path.read_bytes(), path)
        self.held = {self.signer.public_key}  # a reader may still see a head from before a rotation

    def stage(self, signer: Signer) -> None:
        """Write the next key beside the present one, where it waits until a head that it signed is seen."""
        write_private(self._next, as_pem(signer.key))

    def require_file(self) -> None:
        """Refuse to go on if the key's file is gone.

        Records that a lost key signed could not be continued after a restart.
        """
        if not self.path.exists():
            raise store_fault(f"{self.path} is gone")

    def discard_staged(self) -> None:
        """Delete the key that waits beside the present one, if there is one."""
        self._next.unlink(missing_ok=True)

    def sign_head(self, seq: int, digest: str) -> Head:
        """Sign a new head of the audit log with the present key."""
        self.require_file()
        self._last = Head.signed(self.signer, seq, digest)
        return self._last

    def signed(self, head: Head) -> bool:
        """Tell whether the present key signed a head.

        If the head names another key that is in the key's file or waits beside it, that first becomes the present key.
        """
        if head.public_key != self.signer.public_key:
            self._switch_to_key(head.public_key)
        return head.public_key == self.signer.public_key and (head == self._last or head.is_valid)

    def _switch_to_key(self, public_key: str) -> None:
        for path in (self._next, self.path):
            with suppress(FileNotFoundError):
                if (signer := from_pem(path.read_bytes(), path)).public_key == public_key:
                    path.replace(self.path)
                    self.signer = signer
                    self.held.add(public_key)
                    return
