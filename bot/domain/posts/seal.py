"""The signature line and the hidden seal that end all that Coordinator posts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from bot.domain.audit.chain import Signer, is_signed, key_id

SIGNATURE = "-- Coordinator (automated; not the owner)"
_SEAL = re.compile(r"<!-- coordinator:seal v1 item=(\S+) head=(\d{1,18}):(\w+) key=(\w+) sig=(\S+) -->")


@dataclass(frozen=True)
class Seal:
    """A seal as it was read from a post: the text, the item and the audit head that its signature covers."""

    text: str
    item: str  # for an issue, which has no number before it is posted, the repository
    seq: int
    hash: str
    key_id: str
    signature: str

    def is_valid(self, public_keys: Iterable[str]) -> bool:
        """Tell whether one of these keys signed it."""
        own = (key for key in public_keys if key_id(key) == self.key_id)
        return any(is_signed(key, self.signature, "seal", self.item, self.text, self.seq, self.hash) for key in own)


def sealed(signer: Signer, item: str, text: str, seq: int, digest: str) -> str:
    """Return the text with its seal and the signature line. Any line of its own that poses as that line is dropped."""
    lines = text.replace("\r\n", "\n").split("\n")
    text = "\n".join(line for line in lines if not line.lstrip().startswith("-- Coordinator")).strip()
    signature = signer.sign("seal", item, text, seq, digest)
    seal = (
        f"<!-- coordinator:seal v1 item={item} head={seq}:{digest} key={key_id(signer.public_key)} sig={signature} -->"
    )
    return f"{text}\n\n{seal}\n{SIGNATURE}"


def read_seal(body: str) -> Seal | None:
    """Read the seal at the end of a post, without checking it. Return None if there is none."""
    *text, seal, signature = ["", "", *body.replace("\r\n", "\n").strip().split("\n")]
    if signature != SIGNATURE or not (match := _SEAL.fullmatch(seal)):
        return None
    item, seq, digest, key, signed = match.groups()
    return Seal("\n".join(text).strip(), item, int(seq), digest, key, signed)
