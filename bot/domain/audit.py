"""The audit chain: each record holds the hash of the one before, and the newest hash is signed."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bot.domain.values import canonical, sha256

GENESIS = "0" * 64


@dataclass(frozen=True)
class Signer:
    key: Ed25519PrivateKey = field(repr=False)

    @property
    def public_key(self) -> str:
        return self.key.public_key().public_bytes_raw().hex()

    def sign(self, purpose: str, *parts: object) -> str:
        """`purpose` keeps a signature made for one use from being valid for another."""
        return base64.b64encode(self.key.sign(_message(purpose, parts))).decode()


def is_signed(public_key: str, signature: str, purpose: str, *parts: object) -> bool:
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(base64.b64decode(signature, validate=True), _message(purpose, parts))
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


def key_id(public_key: str) -> str:
    return hashlib.sha256(public_key.encode()).hexdigest()[:12]


def _message(purpose: str, parts: tuple[object, ...]) -> bytes:
    return canonical(["coordinator", 1, purpose, *parts]).encode()


@dataclass(frozen=True)
class Head:
    seq: int
    hash: str
    public_key: str
    signature: str

    @classmethod
    def signed(cls, signer: Signer, seq: int, digest: str) -> "Head":
        return cls(seq, digest, signer.public_key, signer.sign("head", seq, digest))

    @property
    def is_valid(self) -> bool:
        return is_signed(self.public_key, self.signature, "head", self.seq, self.hash)

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Fault:
    seq: int
    problem: str

    def __str__(self) -> str:
        return f"record {self.seq} {self.problem}."


def first_fault(rows: Iterable[tuple[str, str]], head: Head | None, *, whole: bool = True) -> Fault | None:
    """Check records, each a canonical line and its hash, up to `head`. Unless `whole`, they may start anywhere."""
    seq, previous = (0, GENESIS) if whole else (None, None)
    for line, digest in rows:
        expected = (seq or 0) + 1
        if sha256(line) != digest:
            return Fault(expected if seq is not None else _seq_of(line), "was changed")
        record: Mapping[str, Any] = json.loads(line)
        if seq is not None and record["seq"] != expected:
            return Fault(expected, "is missing or out of order")
        if previous is not None and record["prev"] != previous:
            return Fault(seq or 1, "is not the one that the next record follows")
        seq, previous = record["seq"], digest
    if head is None:
        return Fault(seq, "is not followed by a signed head") if seq else None
    if not head.is_valid:
        return Fault(head.seq, "has a head whose signature is wrong")
    if head.seq > (seq or 0):
        return Fault((seq or 0) + 1, "is missing: the log is cut off")
    return None if (head.seq, head.hash) == (seq, previous) else Fault(head.seq, "is not the one that was signed")


def _seq_of(line: str) -> int:
    try:
        return int(json.loads(line)["seq"])
    except (ValueError, KeyError, TypeError):
        return 0
