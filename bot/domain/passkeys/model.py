"""Passkeys, and the things that one signs."""

from collections.abc import Sequence
from typing import Literal

from bot.domain.briefs import pane_text
from bot.domain.handoffs.handoff import Handoff
from bot.domain.policy.model import Rule
from bot.domain.values import Value, canonical, sha256

CHALLENGE_SECONDS, LINK_SECONDS = 600, 900
MOST_AT_ONCE = 200  # things that one touch signs


class Passkey(Value):
    """An approver's passkey. It holds for the one host name that it was enrolled at."""

    id: str  # the credential's, in base64url like the key
    public_key: str
    login: str
    host: str
    added_at: float
    sign_count: int = 0
    removed_at: float | None = None

    @property
    def name(self) -> str:
        """What a person calls it."""
        return sha256(self.id)[:12]


class Signable(Value):
    """One thing as the page shows it: a brief, or an act that waits."""

    id: str
    what: str  # "brief", or the act's command
    text: str
    item: str | None = None
    handoff_id: str | None = None
    title: str = ""
    by: str = ""
    agents: tuple[str, ...] = ()
    actions: tuple[str, ...] = ()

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
    how: Literal["first", "recover", "signed"]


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
    return Signable(
        id=handoff.id,
        what="brief",
        text=pane_text.fill(handoff.draft.template, handoff.id, None),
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
