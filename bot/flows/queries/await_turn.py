"""`await`: waiting for the turn that a delivery started. It only looks."""

from bot.domain.agents import AgentState, Sighting
from bot.domain.authorization import agent_checks
from bot.domain.errors import Kind, Reason, Refusal, require_within
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.messages import Attempt
from bot.domain.operations import looking, results
from bot.domain.roles import Caller
from bot.flows.agents import lookup
from bot.flows.service import Service

_STUCK = (AgentState.BLOCKED, AgentState.LIMITED)
_TURN_START = 15  # seconds after which an idle agent that gave no receipt is taken to have had no turn


def await_turn(service: Service, caller: Caller, given: looking.Await) -> results.Turn:
    """Wait until the turn that a delivery started has ended or is stuck, or until the time is up."""
    require_within("timeout", given.timeout, 0, 3600)
    deadline = service.clock.monotonic() + given.timeout
    signals = service.store.signals
    while True:
        generation = signals.generation
        handoff, attempt = _find_attempt(service, given.id.strip().lower())
        seen = lookup.agent_of(service, handoff).look()
        out_of_time = service.clock.monotonic() >= deadline or service.stopping.is_set()
        if answer := _judge_turn(service, handoff, attempt, seen, out_of_time=out_of_time):
            return answer
        signals.wait_for_change(generation, min(1, deadline - service.clock.monotonic()))


def _find_attempt(service: Service, name: str) -> tuple[Handoff, Attempt]:
    with service.store.read() as tx:
        handoff = (tx.handoffs.by_attempt(name) or tx.handoffs.find(name)) if name.isalnum() else None
    if not handoff:
        raise Refusal(
            Kind.NOT_FOUND, "No attempt or handoff has that id.", "Give the `audit_id` that `send` answered with."
        )
    attempt = handoff.attempt(name) or handoff.last_attempt
    if not attempt or not attempt.may_have_written:
        raise Refusal(Kind.NOT_DELIVERED, "Nothing was typed, so no turn will come.", f"See `status {handoff.id}`.")
    return handoff, attempt


def _judge_turn(
    service: Service, handoff: Handoff, attempt: Attempt, seen: Sighting | Reason, *, out_of_time: bool
) -> results.Turn | None:
    """Give the answer that says how the turn stands, or None while there is something to wait for."""
    if isinstance(seen, Reason):
        state, gone = AgentState.UNKNOWN, seen if seen.kind == Kind.AGENT_NOT_FOUND or out_of_time else None
    else:
        state, gone = seen.state, agent_checks.session_change(attempt.session, seen.session)
    done = attempt.turn_observed and attempt.turn_ended_at is not None and not gone and state not in _STUCK
    stuck = state in _STUCK and not gone
    silent = state.ready and not attempt.turn_observed and not handoff.in_flight
    if gone:
        problem: Reason | None = Reason(gone.kind, gone.message, f"See `status {handoff.id}`. Nothing is sent again.")
    elif done or stuck:
        problem = None
    elif silent and (out_of_time or (not attempt.receipt and service.now() - attempt.at > _TURN_START)):
        next_step = f"Look at the pane with `inspect`. An owner may `resend {handoff.id}`."
        problem = Reason(Kind.NO_TURN_OBSERVED, "The agent is idle, and no turn was seen since the attempt.", next_step)
    elif out_of_time:
        problem = Reason(Kind.TIMEOUT, "The turn has not ended yet.", "Await it again.")
    else:
        return None
    return {
        "error": problem.as_error() if problem else None,
        "audit_id": attempt.audit_id,
        "handoff_id": handoff.id,
        "state": handoff.state,
        "agent_state": state,
        "turn_observed": attempt.turn_observed or stuck,
        "reached": done or stuck,
        "worker_done": done,
        "needs_owner": stuck or handoff.needs_owner,
        "reply": _read_reply(service, handoff, attempt) if done else None,
        "accepted": False,
    }


def _read_reply(service: Service, handoff: Handoff, attempt: Attempt) -> str | None:
    text = handoff.message(attempt.message_id)
    return lookup.agent_of(service, handoff).reply(handoff.session or attempt.session, text, attempt.mark)
