"""git's wire format, as far as the guard reads it: packets, a list of refs, the commands of a push and its report."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.guard.requests import NotAllowedError, show
from bot.domain.operations.guarding import Ending

FLUSH = b"0000"
LONGEST_PACKET = 65520
_OID = rb"[0-9a-f]{40}(?:[0-9a-f]{24})?"
_COMMAND = re.compile(rb"(%s) (%s) (refs/[^\x00-\x20\x7f]{1,1000})\n?" % (_OID, _OID))
_SHALLOW = re.compile(rb"shallow %s\n?" % _OID)
# The capabilities of a push that the guard understands. It offers no other, so no push option and no certificate.
_UNDERSTOOD = re.compile(
    rb"report-status|side-band-64k|quiet|atomic|ofs-delta|delete-refs|(agent|object-format)=[!-~]{1,200}"
)
_REPORT, _MESSAGE = b"\1", b"\2"


def encode_packet(data: bytes) -> bytes:
    """Return `data` with its length in front."""
    return b"%04x%s" % (len(data) + 4, data)


def measure_packet(header: bytes) -> int:
    """Return how many bytes follow a packet's four-byte header. A flush or a delimiter has none."""
    if not re.fullmatch(rb"[0-9a-f]{4}", header) or header == b"0003" or int(header, 16) > LONGEST_PACKET:
        raise NotAllowedError("it is not in git's format")
    return max(int(header, 16) - 4, 0)


def split_packets(data: bytes) -> tuple[list[bytes], bytes] | None:
    """Return the packets before the first flush and the bytes after it, or None if no flush has come yet."""
    packets: list[bytes] = []
    at = 0
    while len(header := data[at : at + 4]) == 4:
        if header == FLUSH:
            return packets, data[at + 4 :]
        end = at + 4 + measure_packet(header)
        packets.append(data[at + 4 : end])
        at = end
    return None


@dataclass(frozen=True)
class Push:
    old: str
    new: str
    ref: str

    @property
    def is_deletion(self) -> bool:
        """Whether it deletes the reference."""
        return not self.new.strip("0")


@dataclass(frozen=True)
class PushRequest:
    pushes: tuple[Push, ...]
    capabilities: tuple[bytes, ...]
    shallows: tuple[bytes, ...]

    def require_one_update(self) -> Push:
        """Return the only ref that is pushed. Raises NotAllowedError for several, or for a deletion."""
        if len(self.pushes) != 1:
            raise NotAllowedError("it pushes several refs at once")
        if self.pushes[0].is_deletion:
            raise NotAllowedError(f"it deletes {show(self.pushes[0].ref)}")
        return self.pushes[0]

    def encode(self) -> bytes:
        """Return the commands to pass on, made anew from what was understood."""
        push = self.require_one_update()
        command = f"{push.old} {push.new} {push.ref}".encode() + b"\0" + b" ".join(self.capabilities)
        return b"".join(map(encode_packet, [*self.shallows, command])) + FLUSH


def parse_push(packets: Sequence[bytes]) -> PushRequest:
    """Read the commands of a push. It must ask for a report on a side band, as every git since 1.7 does."""
    shallows = tuple(packet for packet in packets if _SHALLOW.fullmatch(packet))
    commands = list(packets[len(shallows) :]) or [b""]
    commands[0], _, asked = commands[0].partition(b"\0")
    capabilities = tuple(dict.fromkeys(asked.split()))
    if not all(map(_UNDERSTOOD.fullmatch, capabilities)) or not {b"report-status", b"side-band-64k"} <= {*capabilities}:
        raise NotAllowedError("it is not a plain push")
    pushes = []
    for command in commands:
        match = _COMMAND.fullmatch(command)
        if not match or match[3].decode(errors="replace").encode() != match[3]:
            raise NotAllowedError("it is not a plain push")
        pushes.append(Push(*(part.decode() for part in match.groups())))
    return PushRequest(tuple(pushes), capabilities, shallows)


def narrow_advertisement(packets: Sequence[bytes]) -> bytes:
    """Return GitHub's refs for a push, with only the capabilities that the guard understands.

    `no-thin` makes a pack whole in itself, so that the guard can read it whatever the owner's clone lacks.
    """
    first, _, offered = (packets[0] if packets else b"").partition(b"\0")
    capabilities = [*filter(_UNDERSTOOD.fullmatch, offered.split()), b"no-thin"]
    return b"".join(map(encode_packet, [first + b"\0" + b" ".join(capabilities) + b"\n", *packets[1:]])) + FLUSH


def list_refs(packets: Sequence[bytes]) -> dict[str, str]:
    """Return the commit of each ref in an advertisement."""
    lines = (packet.partition(b"\0")[0].decode(errors="replace").strip().partition(" ") for packet in packets)
    return {ref: commit for commit, _, ref in lines}


def encode_message(text: str) -> bytes:
    """Return a line that git shows as `remote: TEXT` while it waits for the report."""
    return encode_packet(_MESSAGE + text.encode()[:4000] + b"\n")


KEEP_ALIVE = encode_packet(_REPORT)


def encode_rejection(request: PushRequest, sentence: str) -> bytes:
    """Return the report of a push of which nothing was taken."""
    reason = " ".join(sentence.split())[:2000]
    lines = [b"unpack ok\n", *(f"ng {push.ref} {reason}\n".encode() for push in request.pushes)]
    report = [*map(encode_packet, lines), FLUSH]
    return b"".join(encode_packet(_REPORT + part) for part in report) + FLUSH


def read_report(answer: bytes) -> tuple[Ending, str]:
    """Return how a push of one ref ended by GitHub's answer, and the reason that it gave for a failure."""
    try:
        bands = split_packets(answer)
        report = bands and split_packets(b"".join(packet[1:] for packet in bands[0] if packet.startswith(_REPORT)))
    except NotAllowedError:
        report = None
    for line in report[0] if report else ():
        if line.startswith(b"ok "):
            return "done", ""
        if line.startswith(b"ng "):
            return "failed", line.split(b" ", 2)[-1].decode(errors="replace").strip()
    return "unknown", "GitHub gave no report."
