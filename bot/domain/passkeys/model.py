"""Passkeys, and the things that one signs."""

from collections.abc import Sequence, Set
from typing import Literal

from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import clean
from bot.domain.handoffs.handoff import Handoff
from bot.domain.passkeys import passages
from bot.domain.passkeys.passages import Passage
from bot.domain.policy.model import Rule
from bot.domain.values import Value, canonical, iso, sha256

CHALLENGE_SECONDS, LINK_SECONDS = 600, 900
MOST_AT_ONCE = 200  # things that one touch signs
LONGEST_DEVICE_NAME = 60
Grounds = Literal["first", "recover", "signed"]  # on which an enrolment link is given


class Passkey(Value):
    """An approver's passkey. It holds for the one host name that it was enrolled at."""

    id: str  # the credential's, in base64url like the key
    public_key: str
    login: str
    host: str
    added_at: float
    device: str = ""  # what its owner called it, if anything
    sign_count: int = 0
    used_at: float | None = None
    removed_at: float | None = None

    @property
    def name(self) -> str:
        """The short id by which commands, signatures and the audit log name it."""
        return sha256(self.id)[:12]

    @property
    def description(self) -> str:
        """The words by which a person can tell it from their others."""
        called = f"{self.device} ({self.name})" if self.device else self.name
        return f"{called} of {self.login}, for {self.host}, added on {iso(self.added_at)[:10]} (UTC)"


class Signable(Value):
    """One thing as the page shows it: a brief, or an act that waits. `text` is exactly what is signed."""

    id: str
    what: str  # "brief", or the act's command
    text: str
    item: str | None = None
    handoff_id: str | None = None
    title: str = ""
    by: str = ""
    agents: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()
    passages: tuple[Passage, ...] = ()  # what people have written in `text`
    warning: str = ""  # of what signing it would cost

    @property
    def digest(self) -> str:
        """The digest that a signature of it covers."""
        return digest_of(self.id, sha256(self.text), self.agents, self.actions)


class Challenge(Value):
    """What a passkey signs in one ceremony. `batch` has the id and the digest of each thing that is ticked."""

    nonce: str
    at: float
    batch: tuple[tuple[str, str], ...] = ()

    @property
    def as_bytes(self) -> bytes:
        """The digest of the nonce and the batch, which is WebAuthn's challenge."""
        return bytes.fromhex(sha256(canonical([self.nonce, self.batch])))


class Link(Value):
    """An enrolment link, which lets whoever has its secret enrol one passkey."""

    login: str
    at: float
    by: str
    how: Grounds
    signed_with: str | None = None  # the name of the passkey that signed for it, with which it ends


def device_name(given: str) -> str:
    """Return what a person calls a new passkey, on one line. Refuse a name that is too long or holds a secret."""
    return " ".join(clean("The passkey's name", given, LONGEST_DEVICE_NAME).split())


def warn_of_removal(name: str, standing: Sequence[Passkey], going: Set[str | None] = frozenset()) -> str:
    """Say what is lost if the passkey with this name is its person's last. `going` names others that may go with it."""
    if not (passkey := next((each for each in standing if each.name == name), None)):
        return ""
    others = [each for each in standing if each is not passkey]
    staying = [each for each in others if each.name not in going]
    if any(each.login == passkey.login for each in staying):
        return ""
    is_alone = not any(each.login == passkey.login for each in others)
    last = f"{'This is' if is_alone else 'With the others that wait to be removed, this is'} the last passkey"
    if staying:
        return f"{last} of {passkey.login}, who can then sign nothing until another approver signs for a new one."
    return f"{last}. Nothing can then be signed until you run `coordinator passkey add` on the service's host."


def digest_of(id_: str, text_hash: str, agents: Sequence[str], actions: Sequence[str]) -> str:
    """Return the digest of one thing to sign, from its id, its text's hash, its agents and its actions."""
    return sha256(canonical([id_, text_hash, agents, actions]))


def of_brief(handoff: Handoff, rule: Rule) -> Signable:
    """Return a handoff's brief as a thing to sign.

    The reviewer under `then` and its actions are part of it, as the signature covers the review.
    """
    brief = handoff.brief
    agents = [handoff.draft.agent] if handoff.draft.agent else rule.candidates(brief.only_agent, brief.verifier)
    then = rule.then if not handoff.is_part else None
    text = pane_text.fill(handoff.draft.template, handoff.id, None)
    return Signable(
        id=handoff.id,
        what="brief",
        text=text,
        passages=passages.of_brief(text, brief, rule),
        item=handoff.task,
        handoff_id=handoff.id,
        title=brief.headline,
        by=handoff.sender,
        agents=(*agents, *([then.agent] if then else [])),
        actions=(
            *brief.allowed_actions,
            *(f"{action} (the reviewer)" for action in (then.allowed_actions if then else ())),
        ),
    )
