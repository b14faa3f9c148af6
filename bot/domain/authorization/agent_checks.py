"""The gate's rows about one agent."""

from collections.abc import Sequence
from dataclasses import dataclass

from bot.domain.agents import AgentState, ModelFault, Session, Sighting
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.items import PullRequest
from bot.domain.policy.model import matching

MINIMUM_AGE = 5  # seconds. A starting agent draws its prompt before it reads it, and may yet open a dialog


NO_AGENT = Reason(Kind.AGENT_NOT_FOUND, "The label's rule has no agent that may take this.", "Check its `agents`.")


@dataclass(frozen=True)
class PoolPlace:
    """The place in a pool that a message needs before it can go."""

    pool: str
    is_free: bool = True
    ahead: bool = False  # other work is, in the pool's queue
    trouble: Reason | None = None  # why the pool is paused
    limited: bool = False  # its agents are at their usage limit, and the rule has others


@dataclass(frozen=True)
class Candidate:
    """An agent that a message could go to."""

    name: str
    sighting: Sighting | Reason | None  # or why there is none. None: a pool has yet to start it
    age: float = MINIMUM_AGE
    login: str | None = None
    repos: tuple[str, ...] = ()  # none: any
    dirty: bool = False
    holding: Sequence[str] = ()  # other handoffs
    ahead: bool = False  # other work is, in its queue
    place: PoolPlace | None = None
    implemented: bool = False  # it has had a brief to work on this task


def session_change(known: Session, seen: Session) -> Reason | None:
    """An agent that names its conversation only at the first prompt has not changed by doing so."""
    next_step = "Draft it again for the new session."
    if (known.agent_id, known.harness) != (seen.agent_id, seen.harness):
        return Reason(Kind.AGENT_CHANGED, f"Another agent is now in the place of {known.address}.", next_step)
    if known.process != seen.process:
        return Reason(Kind.AGENT_RESTARTED, f"The agent in {known.address} was restarted.", next_step)
    if known.conversation and known.conversation != seen.conversation:
        return Reason(Kind.AGENT_CHANGED, f"The agent in {known.address} is in another conversation now.", next_step)
    return None


def not_ready(name: str, sighting: Sighting) -> Reason | None:
    """Say what an agent shows in place of an empty prompt, if anything."""
    detail = f" ({sighting.detail})" if sighting.detail else ""
    place = sighting.session.address
    match sighting.fault:
        case ModelFault.PASSING:
            message = f"The last turn of `{name}` ended in a fault of the model's service{detail}."
            return Reason(WaitKind.MODEL_FAULT, message, "Wait until that service is back.")
        case ModelFault.LASTING:
            message = f"`{name}` cannot use its model{detail}."
            return Reason(WaitKind.MODEL_FAULT, message, "Log its program in again, or add credit.")
        case ModelFault.FULL_CONTEXT:
            return Reason(WaitKind.CONTEXT_FULL, f"The context of `{name}` is full.", f"Compact it in {place}.")
    match sighting.state:
        case AgentState.IDLE | AgentState.DONE:
            return None
        case AgentState.WORKING:
            return Reason(WaitKind.AGENT_BUSY, f"`{name}` is in the middle of a turn.", "Wait until it is idle.")
        case AgentState.TYPING:
            return Reason(
                WaitKind.AGENT_BUSY,
                f"`{name}` has half-typed text in its prompt.",
                f"Submit or clear the text in {place}.",
            )
        case AgentState.BLOCKED:
            message = f"`{name}` is waiting for an answer{detail}."
            return Reason(Kind.AGENT_BLOCKED, message, f"Answer it in {place}. Coordinator presses no key there.")
        case AgentState.LIMITED:
            until = f" until `{sighting.limited_until}`" if sighting.limited_until else ""
            return Reason(
                WaitKind.WORKER_UNAVAILABLE, f"`{name}` is at its usage limit{until}.", "Wait for the limit to reset."
            )
        case AgentState.UNKNOWN:
            message = f"The state of `{name}` cannot be told{detail}."
            return Reason(Kind.AGENT_STATE_UNKNOWN, message, f"Bring {place} back to an empty prompt.")


def unfit_target(name: str, sighting: Sighting) -> Reason | None:
    """A busy agent may be drafted for. A blocked one needs its owner first."""
    return not_ready(name, sighting) if sighting.state is AgentState.BLOCKED else None


def presence(candidate: Candidate, session: Session | None) -> Reason | None:
    """Return a reason if the agent cannot be seen, or is no longer in that session."""
    if isinstance(candidate.sighting, Reason):
        return candidate.sighting
    return session_change(session, candidate.sighting.session) if session and candidate.sighting else None


def availability(candidate: Candidate, *, past_limit: bool, past_fault: bool = False) -> Reason | None:
    """Say why a running agent cannot take a message now.

    A screen goes on showing a usage limit or a fault after that has passed, so some messages may go past one.
    """
    name, sighting = candidate.name, candidate.sighting
    assert isinstance(sighting, Sighting)
    if candidate.holding:
        message = f"`{name}` holds handoff {candidate.holding[0]}."
        return Reason(WaitKind.AGENT_BUSY, message, "Wait until that is completed, or cancel it.")
    if candidate.ahead:
        return Reason(WaitKind.AGENT_BUSY, f"Other work is ahead in the queue for `{name}`.", "Wait for its turn.")
    goes_past = (past_limit or past_fault) if sighting.fault else past_limit and sighting.state is AgentState.LIMITED
    if not goes_past and (reason := not_ready(name, sighting)):
        return reason
    if candidate.age < MINIMUM_AGE and not sighting.is_settled:
        return Reason(
            WaitKind.AGENT_BUSY, f"`{name}` started less than {MINIMUM_AGE} seconds ago.", "Wait until it has settled."
        )
    return None


def room(place: PoolPlace, *, starts: bool) -> Reason | None:
    """Say why a pool has no place for this work now."""
    if starts and place.trouble:
        return pool_is_paused(place.pool, place.trouble)
    if starts and place.limited:
        return Reason(
            WaitKind.WORKER_UNAVAILABLE, f"`{place.pool}` is at its usage limit.", "Wait for the limit to reset."
        )
    if not place.is_free:
        return Reason(WaitKind.AGENT_BUSY, f"Every place in `{place.pool}` is taken.", "Wait until one is free.")
    if place.ahead:
        return Reason(
            WaitKind.AGENT_BUSY, f"Other work is ahead in the queue for `{place.pool}`.", "Wait for its turn."
        )
    return None


def pool_is_paused(pool: str, trouble: Reason) -> Reason:
    """Say that a pool starts no agents, and why."""
    then = "Work then goes on by itself." if is_outage(trouble) else "Then run `coordinator pause --off`."
    return Reason(WaitKind.PAUSED, f"The pool `{pool}` is paused. {trouble.message}", f"{trouble.next_step} {then}")


def is_outage(trouble: Reason) -> bool:
    """Tell whether a pool is paused only for as long as its machine or its multiplexer is away."""
    return trouble.kind is WaitKind.UNOBSERVED


def starting(name: str) -> Reason:
    """Give the reason of a handoff whose agent is being started."""
    return Reason(WaitKind.AGENT_BUSY, f"`{name}` is being started.", "Wait until it shows its prompt.")


def pool_is_gone(pool: str, handoff_id: str) -> Reason:
    """Say that work cannot go on, as its pool was renamed or removed."""
    start_over = f"use `/handoff cancel {handoff_id}` and `/handoff retry {handoff_id}`, which goes on with its branch"
    message = f"The policy no longer has the pool `{pool}`, in which this work was begun."
    return Reason(Kind.INVALID_POLICY, message, f"Put that pool back, or {start_over}.")


def workspace(candidate: Candidate, repo: str) -> Reason | None:
    """Return a reason if the agent does not work in that repository."""
    if candidate.repos and not matching(candidate.repos, repo):
        next_step = "Start it in a checkout of that repository, or set its `repos` in the policy."
        return Reason(WaitKind.WRONG_REPOSITORY, f"`{candidate.name}` does not work in {repo}.", next_step)
    return None


def tidiness(candidate: Candidate) -> Reason | None:
    """Return a reason if the agent's checkout has uncommitted changes."""
    if candidate.dirty:
        return Reason(
            WaitKind.WORKSPACE_DIRTY, f"`{candidate.name}` has uncommitted changes.", "Commit, stash or discard them."
        )
    return None


def author_merge(candidate: Candidate, pulls: Sequence[PullRequest]) -> Reason | None:
    """Return a reason unless there is an open pull request to merge, and it is not this agent's work."""
    next_step = "Leave `merge` out of the allowed actions, or give the pull request to another agent."
    if not any(pull.is_open for pull in pulls):
        return Reason(Kind.AUTHOR_MERGE, "`merge` is only for a pull request that exists already.", next_step)
    authors = {
        login.lower() for pull in pulls for login in (*pull.committers, pull.author.login if pull.author else "")
    }
    if candidate.implemented or candidate.login in authors:
        return Reason(Kind.AUTHOR_MERGE, f"`{candidate.name}` worked on this task, so it may not merge it.", next_step)
    return None
