"""The life of a handoff: one table of states, steps and who may take them."""

from collections.abc import Set
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from bot.domain.errors import Kind, Refusal


class State(StrEnum):
    """Where a handoff stands in its life cycle."""

    DRAFTED = "drafted"
    QUEUED = "queued"
    SENT = "sent"
    UNCERTAIN = "uncertain"
    ACCEPTED = "accepted"
    COMPLETED = "completed"
    VERIFIED = "verified"
    REJECTED = "rejected"
    FAILED = "failed"
    CANCELLED = "cancelled"
    EXPIRED = "expired"
    SUPERSEDED = "superseded"


UNSENT = frozenset({State.DRAFTED, State.QUEUED})
WITH_AGENT = frozenset({State.SENT, State.UNCERTAIN, State.ACCEPTED})
UNFINISHED = UNSENT | WITH_AGENT
ENDED = frozenset(State) - UNFINISHED - {State.COMPLETED}

_OFFERED = {State.SENT, State.UNCERTAIN}
_WORKING = {State.SENT, State.ACCEPTED}


@dataclass(frozen=True)
class Step:
    """One row of the life cycle: the states that a step starts from, the one that it leads to, and who may take it."""

    starts: Set[State]
    ends: State | None  # None leaves the state as it is
    parties: tuple[str, ...] = ()  # none: only the service takes it. An owner is always named


StepName = (
    Literal["accept", "reject", "heartbeat", "ask", "complete", "amend", "fail"]  # an agent's
    | Literal["confirm", "reply", "revise", "verify", "waive", "cancel", "retry", "dismiss", "continue"]  # an owner's
    | Literal["queue", "unqueue", "deliver", "doubt", "start_loop", "evidence", "lose", "expire", "supersede"]
    | Literal["drop_pull"]
)

STEPS: dict[StepName, Step] = {
    "confirm": Step({State.DRAFTED}, State.QUEUED, ("owner",)),
    "accept": Step(_OFFERED, State.ACCEPTED, ("target", "owner")),
    "reject": Step(_OFFERED, State.REJECTED, ("target", "owner")),
    "heartbeat": Step({State.ACCEPTED}, None, ("target", "owner")),
    "ask": Step(_WORKING, None, ("target", "owner")),
    "reply": Step(UNFINISHED | {State.COMPLETED}, None, ("owner",)),
    "complete": Step({State.ACCEPTED}, State.COMPLETED, ("target", "owner")),
    "fail": Step({State.ACCEPTED}, State.FAILED, ("target", "owner")),
    "revise": Step({State.COMPLETED}, State.ACCEPTED, ("owner",)),
    "verify": Step({State.COMPLETED}, State.VERIFIED, ("verifier", "owner")),
    "waive": Step(UNSENT, None, ("owner",)),
    "cancel": Step(UNFINISHED | {State.COMPLETED}, State.CANCELLED, ("sender", "target", "owner")),
    "retry": Step(ENDED, None, ("owner",)),
    "queue": Step({State.DRAFTED}, State.QUEUED),
    "unqueue": Step({State.QUEUED}, State.DRAFTED),
    "deliver": Step({State.QUEUED, State.UNCERTAIN}, State.SENT),
    "doubt": Step({State.QUEUED, State.UNCERTAIN}, State.UNCERTAIN),
    "start_loop": Step({State.QUEUED}, State.ACCEPTED),
    # Evidence that turns up by itself or late. `Handoff.awaits_evidence` says which ends it may reopen.
    "evidence": Step(WITH_AGENT | {State.QUEUED, State.EXPIRED, State.FAILED}, State.COMPLETED),
    # What an owner's `reply` does to a brief that waits on a usage limit, and to stacked work that has lost its base.
    "continue": Step(WITH_AGENT | {State.QUEUED, State.COMPLETED}, None),
    "amend": Step({State.COMPLETED}, None),
    "dismiss": Step(ENDED, None),
    "lose": Step(UNFINISHED, State.FAILED),
    "drop_pull": Step(WITH_AGENT | {State.COMPLETED}, State.FAILED),  # its pull request was closed unmerged
    "expire": Step(UNFINISHED, State.EXPIRED),
    "supersede": Step(UNFINISHED | {State.COMPLETED}, State.SUPERSEDED),
}

_WHO = {"target": "the agent that it was sent to", "verifier": "its verifier", "sender": "its sender"}


def possible(state: State, parties: Set[str]) -> list[StepName]:
    """List the steps that these parties can take now."""
    return [name for name, step in STEPS.items() if state in step.starts and _may_take_step(name, parties)]


def require(handoff_id: str, state: State, name: StepName, parties: Set[str]) -> None:
    """Refuse a step that is someone else's or out of order, and say what is allowed instead."""
    allowed = possible(state, parties)
    if name in allowed:
        return
    next_step = f"You can now: {', '.join(allowed)}." if allowed else "There is nothing for you to do on it."
    if _may_take_step(name, parties):
        kind, message = Kind.INVALID_STATE, f"Handoff {handoff_id} is {state}, so `{name}` does not apply."
    elif name == "verify" and "target" in parties:
        kind, message = Kind.FORBIDDEN, "The implementer cannot verify its own work."
    else:
        who = " or ".join(_WHO.get(party, "an owner") for party in STEPS[name].parties)
        kind, message = Kind.FORBIDDEN, f"Only {who} may {name} {handoff_id}."
    raise Refusal(kind, message, next_step, state=state, allowed_next=allowed)


def after(state: State, name: StepName) -> State:
    """Return the state that a step leads to. Refuse a step that does not start from this state."""
    step = STEPS[name]
    if state not in step.starts:
        raise Refusal(
            Kind.INVALID_STATE, f"A handoff that is {state} cannot take the step `{name}`.", "Look at its status."
        )
    return step.ends or state


def _may_take_step(name: StepName, parties: Set[str]) -> bool:
    return not (name == "verify" and "target" in parties) and not parties.isdisjoint(STEPS[name].parties)
