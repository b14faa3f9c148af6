"""The audit chain: each record holds the hash of the one before, and the newest hash is signed."""

import base64
import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from bot.domain.audit import texts
from bot.domain.errors import Kind, Reason
from bot.domain.values import canonical, sha256

GENESIS = "0" * 64


@dataclass(frozen=True)
class Signer:
    """The private key with which the service signs audit heads, proofs and seals."""

    key: Ed25519PrivateKey = field(repr=False)

    @property
    def public_key(self) -> str:
        """The public half of the key, in hexadecimal."""
        return self.key.public_key().public_bytes_raw().hex()

    def sign(self, purpose: str, *parts: object) -> str:
        """Sign the parts, and return the signature in base64.

        `purpose` keeps a signature made for one use from being valid for another.
        """
        return base64.b64encode(self.key.sign(_encode_message(purpose, parts))).decode()


def is_signed(public_key: str, signature: str, purpose: str, *parts: object) -> bool:
    """Tell whether this key signed these parts for this purpose. A malformed key or signature gives False."""
    try:
        key = Ed25519PublicKey.from_public_bytes(bytes.fromhex(public_key))
        key.verify(base64.b64decode(signature, validate=True), _encode_message(purpose, parts))
    except (InvalidSignature, ValueError, TypeError):
        return False
    return True


def key_id(public_key: str) -> str:
    """Return the short name of a public key: the first 12 digits of its hash."""
    return hashlib.sha256(public_key.encode()).hexdigest()[:12]


def _encode_message(purpose: str, parts: tuple[object, ...]) -> bytes:
    return canonical(["coordinator", 1, purpose, *parts]).encode()


@dataclass(frozen=True)
class Head:
    """The number and hash of the newest audit record, with the signature over them."""

    seq: int
    hash: str
    public_key: str
    signature: str

    @classmethod
    def signed(cls, signer: Signer, seq: int, digest: str) -> "Head":
        """Make a head for this record, signed with the signer's key."""
        return cls(seq, digest, signer.public_key, signer.sign("head", seq, digest))

    @classmethod
    def read(cls, stored: object) -> "Head | None":
        """Read a head from its stored form, or return None if that is malformed."""
        match stored:
            case {"seq": int(seq), "hash": str(digest), "public_key": str(key), "signature": str(signature)}:
                return cls(seq, digest, key, signature)
        return None

    @property
    def is_valid(self) -> bool:
        """Whether the key that it names signed it. That does not say whether the key is trusted."""
        return is_signed(self.public_key, self.signature, "head", self.seq, self.hash)

    def as_dict(self) -> dict[str, Any]:
        """Return its stored form, which `read` takes."""
        return asdict(self)


@dataclass(frozen=True)
class Fault:
    """What is wrong with an audit log, and at which record."""

    seq: int
    problem: str

    def __str__(self) -> str:
        return f"record {self.seq} {self.problem}."


def damaged_log(fault: object) -> Reason:
    """Return the reason that tells an owner of a damaged audit log, and how to go on."""
    go_on = "To go on, restore a backup or run `coordinator audit recover --reason TEXT`."
    next_step = f"Run `coordinator audit verify`, and keep the log as evidence. {go_on}"
    return Reason(Kind.AUDIT_CORRUPT, f"The audit log is damaged: {fault}", next_step)


class Chain:
    """Follows records, each a canonical line and its hash. Unless `whole`, they may start anywhere.

    A `recover` record links to the digest of all lines before it, sound or not. That ends a fault, and still keeps
    the damaged part from being changed any further.
    """

    def __init__(self, *, whole: bool = True) -> None:
        self.seq: int | None = 0 if whole else None
        self.hash = GENESIS if whole else None
        self.count = 0
        self.fault: Fault | None = None
        self.recoveries: list[Mapping[str, Any]] = []
        self.keys: list[str] = []  # every key that the log names
        self.vouched: list[str] = []  # the newest key, and those that have handed over to it
        self._lines = hashlib.sha256()
        self._erased: dict[str, str] = {}  # the hash of each line that waits for its erase record, by its number

    @property
    def digest(self) -> str:
        """The digest of all lines so far, to which a `recover` record links."""
        return self._lines.hexdigest()

    @property
    def unvouched(self) -> Fault | None:
        """The fault of the first erased line that no erase record has vouched for, if there is one."""
        return Fault(min(map(int, self._erased)), "was changed: no erase took its text") if self._erased else None

    def add(self, line: str, digest: str) -> Mapping[str, Any]:
        """Check the next line and return its record, which is empty if the line is not as it was written."""
        record = _parse_record(line)
        actual = digest if record.get("erased") is True else texts.hash_of(line, record)
        if actual != digest:
            record = {}
        elif texts.is_erased(record):
            self._erased[str(record["seq"])] = sha256(line)
        elif record.get("step") == "erase":
            self._erased = dict(self._erased.items() - record["lines"].items())
        if record.get("step") == "recover" and record.get("prev") == self.digest:
            self.fault, self._erased = None, {}
            self.recoveries.append(record)
        else:
            self.fault = self.fault or self._find_broken_link(record, line)
        if record.get("phase") == "key":
            self._take_key(record)
        self.seq = record.get("seq", (self.seq or 0) + 1)
        self.hash = digest
        self.count = self.count + 1
        self._lines.update(actual.encode())
        return record

    def skip_to(self, seq: int) -> None:
        """Let the next record have the number `seq`, even after a gap.

        A proof leaves out the records of other items.
        """
        if self.seq != seq - 1:
            self.seq, self.hash = seq - 1, None

    def _find_broken_link(self, record: Mapping[str, Any], line: str) -> Fault | None:
        if not record:
            return Fault(_parse_record(line).get("seq", 0) if self.seq is None else self.seq + 1, "was changed")
        if self.seq is not None and record["seq"] != self.seq + 1:
            return Fault(self.seq + 1, "is missing or out of order")
        if self.hash is not None and record.get("prev") != self.hash:
            return Fault(self.seq or 1, "is not the one that the next record follows")
        return None

    def _take_key(self, record: Mapping[str, Any]) -> None:
        key = str(record.get("public_key"))
        parts = (record.get("public_key"), record.get("prev"))
        handed_over = self.vouched and is_signed(self.vouched[-1], record.get("handover", ""), "key", *parts)
        self.vouched = [*self.vouched, key] if handed_over else [key]
        self.keys.append(key)

    def end(self, head: Head | None) -> Fault | None:
        """Return the first fault, now that the last record has been added."""
        if fault := self.fault or self.unvouched:
            return fault
        if head is None:
            return Fault(self.seq + 1, "is missing, with the signed head: the log is cut off") if self.seq else None
        if not head.is_valid:
            return Fault(head.seq, "has a head whose signature is wrong")
        if head.seq > (self.seq or 0):
            return Fault((self.seq or 0) + 1, "is missing: the log is cut off")
        if head.seq < (self.seq or 0):
            return Fault(head.seq + 1, "comes after the signed head")
        return None if head.hash == self.hash else Fault(head.seq, "is not the one that was signed")

    def is_trusted_by(self, public_key: str, head: Head) -> bool:
        """Tell whether the head names this key, or one that this key has handed over to, directly or not."""
        return public_key == head.public_key or (public_key in self.vouched and self.vouched[-1] == head.public_key)


def first_fault(rows: Iterable[tuple[str, str]], head: Head | None, *, whole: bool = True) -> Fault | None:
    """Check lines with their hashes against the signed head, and return the first fault, if any."""
    chain = Chain(whole=whole)
    for line, digest in rows:
        chain.add(line, digest)
    return chain.end(head)


def is_sound(line: str, digest: str) -> bool:
    """Tell whether a line is, by itself, as it was written or as an erase has left it."""
    return (record := _parse_record(line)).get("erased") is True or texts.hash_of(line, record) == digest


def _parse_record(line: str) -> Mapping[str, Any]:
    try:
        record: Mapping[str, Any] = json.loads(line)
        return record if isinstance(record["seq"], int) else {}
    except (ValueError, KeyError, TypeError, RecursionError):
        return {}
