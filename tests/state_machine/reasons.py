"""Whether the reason that a handoff gives is so, by the ledger and the agents themselves."""

WITH_AGENT = ("sent", "uncertain", "accepted")
_SHOWN_BY = {
    "agent_blocked": "dialog",
    "worker_unavailable": "limit",
    "agent_not_found": "exit",
    "agent_state_unknown": "half-typed",
}


def _state(world, name):
    if not (agent := world.agents.get(name)):
        return "fetches"
    return "half-typed" if agent.program.box and agent.program.state == "idle" else agent.program.state


def no_target(world, kind):
    """A draft to be confirmed needs an agent that runs and shows no dialog."""
    states = {_state(world, name) for name in world.rules.rule["agents"]}
    return world.rules.rule["confirm"] and states <= {"dialog", "exit"} and _SHOWN_BY.get(kind) in states


def is_true(world, handoff):
    kind, issue, rules = handoff.reason.kind, world.ledger.issues[handoff.task], world.rules
    others = [each for each in world.handoffs.values() if each is not handoff]
    siblings = [each for each in others if each.task == handoff.task]
    if not rules.covers_repo:  # nothing that happens there is followed
        return True
    match kind:
        case "agent_busy" | "agent_blocked" | "agent_not_found" | "worker_unavailable" | "awaiting_fetch":
            return _of_its_agents(world, handoff, others)
        case "agent_state_unknown":  # the scripted agent's patterns know no screen with half a line on it
            return _of_its_agents(world, handoff, others)
        case "on_hold":
            return bool(issue.holds)
        case "not_confirmed":
            return handoff.state == "drafted" or not rules.rule["autonomy"] or handoff.agent not in rules.rule["agents"]
        case "authorization_missing":
            label, writers = issue.label, {each.by for each in world.ledger.asked(handoff.id, "reply", "revise")}
            return (
                not label
                or not all(each.approves(writer) for each in label.possible for writer in writers)
                or label.was_closed
                or not all(each.approves(label.by) for each in label.possible)
                or (rules.rule["autonomy"] and not all(each.rule["autonomy"] for each in label.possible))
                or (handoff.approval and handoff.approval.event_id != label.event_id)
            )
        case "invalid_input":
            return not set(handoff.brief.allowed_actions) <= {*rules.rule["allowed_actions"], "deploy:none"}
        case "item_busy":
            mid_turn = (each for each in siblings if each.state == "cancelled" and _state(world, each.agent) != "idle")
            return any(each.state in ("queued", *WITH_AGENT) for each in siblings) or any(
                each.written for each in mid_turn
            )
        case "duplicate":
            return any(each.unsettled for each in (handoff, *siblings))
        case "unknown_delivery" | "agent_prompt_stalled":
            return bool(handoff.unsettled)
        case "question":
            return bool(world.ledger.asked(handoff.id, "ask"))
        case "no_report":
            return _state(world, handoff.agent) != "working" or handoff.target.released
        case "boundary_violation":
            return any(pull.merged_by == f"octo-{handoff.agent}" for pull in world.ledger.pulls)
    return False


def _of_its_agents(world, handoff, others):
    kind, names = handoff.reason.kind, [handoff.agent] if handoff.agent else world.rules.rule["agents"]
    states = {name: _state(world, name) for name in names}
    if not handoff.wants_sending:  # after a limit, an agent waits to be told to go on
        return (
            states[handoff.agent] != "working" if kind == "worker_unavailable" else _SHOWN_BY[kind] in states.values()
        )
    held = {each.agent for each in others if each.state in WITH_AGENT and not each.target.released}
    if any(state == "idle" and name not in held for name, state in states.items()):
        return False
    if kind == "agent_busy":
        ahead = {name for each in others if each.rank <= handoff.rank for name in each.target.waiting_for}
        return any(state in ("working", "half-typed") or name in held | ahead for name, state in states.items())
    return _SHOWN_BY.get(kind, "fetches") in states.values()
