"""Whether the reason that a handoff gives is so, by the ledger and the agents themselves."""

from tests.state_machine.ledger import POOLS, in_rule, login_of

WITH_AGENT = ("sent", "uncertain", "accepted")
_SHOWN_BY = {
    "agent_blocked": {"dialog"},
    "worker_unavailable": {"limit"},
    "agent_not_found": {"exit"},
    "agent_state_unknown": {"half-typed"},  # the scripted agent's patterns know no screen with half a line on it
    "model_fault": {"passing", "lasting"},
    "context_full": {"full_context"},
    "awaiting_fetch": {"fetches"},
}


def _state(world, name):
    if name in POOLS or ("/" in name and not world.agent_called(name)):
        return "not started"
    if not (agent := world.agent_called(name)):
        return "fetches"
    if agent.program.state == "idle":
        return "half-typed" if agent.program.box else agent.fault or "idle"
    return agent.program.state


def no_target(world, kind):
    """A draft to be confirmed needs an agent that runs and shows no dialog."""
    states = {_state(world, name) for name in world.rules.rule["agents"]}
    return world.rules.rule["confirm"] and states <= {"dialog", "exit"} and bool(_SHOWN_BY.get(kind, set()) & states)


def is_true(world, handoff, reason):
    issue, rules = world.ledger.issues[handoff.task], world.rules
    others = [each for each in world.handoffs.values() if each is not handoff]
    siblings = [each for each in others if each.task == handoff.task]
    if not rules.covers_repo:  # nothing that happens there is followed
        return True
    if reason.kind in (*_SHOWN_BY, "agent_busy"):
        return _of_its_agents(world, handoff, reason, others)
    state = handoff.agent and _state(world, handoff.agent)
    is_at_other_work = handoff.has_freed_agent and not handoff.window
    mid_turn = [each for each in siblings if each.state == "cancelled" and each.written and each.mid_turn]
    true_if = {
        "on_hold": lambda: issue.holds,
        "paused": lambda: world.read(lambda tx: tx.meta.pool_troubles.get()),
        "not_confirmed": lambda: (
            handoff.state == "drafted"
            or rules.rule["passkey"]
            or (handoff.lacks_signature and any(each.rule["passkey"] for each in world.ledger.policies))
            or not rules.rule["autonomy"]
            or (handoff.agent and not in_rule(handoff.agent, rules))
        ),
        "authorization_missing": lambda: _lacks_authority(world, handoff),
        "invalid_input": lambda: (
            not set(handoff.brief.allowed_actions) <= {*rules.rule["allowed_actions"], "deploy:none"}
        ),
        "invalid_policy": lambda: handoff.window.pool not in world.service.policy.pools,
        "item_busy": lambda: (
            any(each.state in ("queued", *WITH_AGENT) for each in siblings)
            or any(_state(world, each.agent) != "idle" for each in mid_turn)
        ),
        "duplicate": lambda: any(each.unsettled for each in (handoff, *siblings)),
        "unknown_delivery": lambda: handoff.unsettled,
        "agent_prompt_stalled": lambda: handoff.unsettled,
        "question": lambda: (
            any(each.task == handoff.task for each in world.ledger.questions)
            or any(world.ledger.asked(each.id, "ask") for each in (handoff, *siblings))
        ),
        "permission_request": lambda: (
            state == "dialog"
            or all(world.now() - each.hook.polled_at < 100 for each in handoff.open_permission_requests)
        ),
        "no_report": lambda: state != "working" or is_at_other_work,
        "no_progress": lambda: state != "working" or is_at_other_work,
        "over_time": lambda: state == "not started" if handoff.window else state != "idle",
        "boundary_violation": lambda: any(pull.merged_by == login_of(handoff.agent) for pull in world.ledger.pulls),
    }
    return reason.kind in true_if and bool(true_if[reason.kind]())


def _lacks_authority(world, handoff):
    label = world.ledger.issues[handoff.task].label
    return (
        not label
        or label.was_closed
        or not all(each.approves(label.by) for each in label.possible)
        or (world.rules.rule["autonomy"] and not all(each.rule["autonomy"] for each in label.possible))
        or (handoff.approval and handoff.approval.event_id != label.event_id)
    )


def _names(world, handoff):
    return [handoff.agent] if handoff.agent else world.rules.rule["agents"]


def _is_taken(world, name, others):
    """Whether other work holds that agent, or the one place in its pool."""
    if name in POOLS or "/" in name:
        return any(each.takes_place and each.window.pool == name.partition("/")[0] for each in others)
    return any(each.agent == name and each.state in WITH_AGENT and not each.has_freed_agent for each in others)


def is_behind_others(world, handoff, others):
    ahead = {name for each in others if each.rank <= handoff.rank for name in each.target.waiting_for}
    return any(
        _is_taken(world, name, others) or {name, name.partition("/")[0]} & ahead for name in _names(world, handoff)
    )


def _of_its_agents(world, handoff, reason, others):
    kind, states = reason.kind, {name: _state(world, name) for name in _names(world, handoff)}
    if not handoff.wants_sending:
        state = states[handoff.agent]
        is_left_so = state == "not started" and kind in ("model_fault", "context_full")
        # After a limit, an agent waits to be told to go on.
        return (
            state != "working" or (handoff.has_freed_agent and not handoff.window)
            if kind == "worker_unavailable"
            else is_left_so or state in _SHOWN_BY[kind]
        )
    if kind == "agent_not_found" and handoff.draft.agent in POOLS:
        return handoff.draft.agent not in world.service.policy.pools
    if any(
        state == "idle" and "/" not in name and not _is_taken(world, name, others) for name, state in states.items()
    ):
        return False
    if kind == "agent_busy":
        is_busy = bool({"working", "half-typed"} & {*states.values()}) or is_behind_others(world, handoff, others)
        return is_busy and "being started" not in reason.message
    is_pool_limited = any(each.window and each.waits_on("worker_unavailable") for each in others)
    return bool(_SHOWN_BY[kind] & {*states.values()}) or (kind == "worker_unavailable" and is_pool_limited)
