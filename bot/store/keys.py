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
from bot.store.errors import store_fault


@contextmanager
def private_file(path: Path, *, replace: bool = True) -> Iterator[IO[bytes]]:
    """Whole or not at all. Without `replace`, a file that exists raises FileExistsError."""
    path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
    descriptor, name = tempfile.mkstemp(dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            yield file
            file.flush()
            os.fsync(descriptor)
        (os.replace if replace else os.link)(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
    folder = os.open(path.parent, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def write_private(path: Path, content: bytes, *, replace: bool = True) -> None:
    with private_file(path, replace=replace) as file:
        file.write(content)


def as_pem(key: Ed25519PrivateKey) -> bytes:
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())


def from_pem(pem: bytes, source: object) -> Signer:
    with suppress(ValueError, TypeError):
        if isinstance(key := load_pem_private_key(pem, None), Ed25519PrivateKey):
            return Signer(key)
    raise Refusal(Kind.AUDIT_FAILED, f"{source} is not an Ed25519 private key.", "Put it back from a backup.")


class KeyFile:
    """Made on first use. A new key waits beside it until a head that it signed is committed, so no crash loses one."""

    def __init__(self, path: Path) -> None:
        self.path, self._next = path, path.with_suffix(".next")
        self._last: Head | None = None
        if not path.exists():
            with suppress(FileExistsError):
                write_private(path, as_pem(Ed25519PrivateKey.generate()), replace=False)
        self.signer = from_pem(path.read_bytes(), path)
        self.held = {self.signer.public_key}  # a reader may still see a head from before a rotation

    def stage(self, signer: Signer) -> None:
        write_private(self._next, as_pem(signer.key))

    def require_file(self) -> None:
        """Records that a lost key signed could not be continued after a restart."""
        if not self.path.exists():
            raise store_fault(f"{self.path} is gone")

    def discard_staged(self) -> None:
        self._next.unlink(missing_ok=True)

    def sign_head(self, seq: int, digest: str) -> Head:
        self.require_file()
        self._last = Head.signed(self.signer, seq, digest)
        return self._last

    def signed(self, head: Head) -> bool:
        """Whether the present key signed it."""
        if head.public_key != self.signer.public_key:
            self._follow(head.public_key)
        return head.public_key == self.signer.public_key and (head == self._last or head.is_valid)

    def _follow(self, public_key: str) -> None:
        for path in (self._next, self.path):
            with suppress(FileNotFoundError):
                if (signer := from_pem(path.read_bytes(), path)).public_key == public_key:
                    path.replace(self.path)
                    self.signer = signer
                    self.held.add(public_key)
                    return
