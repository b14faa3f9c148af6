"""An agent program's hook asks for permission and waits; the owner allows or denies. No key is pressed."""

import time

from bot.domain.agents import Sighting
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Reason, Refusal, require_within
from bot.domain.handoffs import permissions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT
from bot.domain.handoffs.messages import PermissionRequest
from bot.domain.operations import results, steps
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE, Caller
from bot.domain.values import canonical, sha256
from bot.flows.handoffs import transitions
from bot.flows.handoffs.naming import open_request
from bot.flows.policy import logins
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

_MOST_OPEN, _MOST_KEPT = 10, 50
_NO_ANSWER: results.Permission = {"decision": None, "reason": "", "waiting": False}


def ask(service: Service, caller: Caller, given: steps.Permission) -> results.Permission:
    """Each poll of one request comes here. An agent that has no handoff is left to its own dialog."""
    require_within("wait", given.wait, 0, 30)
    require_within("The request's size", len(given.text) + len(given.tool) + len(given.key), 1, permissions.SIZE_LIMIT)
    deadline, signals = time.monotonic() + given.wait, service.store.signals
    if not (polled := _poll(service, caller, given)):
        return _NO_ANSWER
    while True:
        generation = signals.generation
        with service.store.read() as tx:
            request = _find(tx.handoffs.get(polled[0]), polled[1])
        if not request or request.state == "lapsed":
            return _NO_ANSWER
        if request.state != "open":
            return {
                "decision": "allow" if request.state == "allowed" else "deny",
                "reason": request.reason,
                "waiting": False,
            }
        if time.monotonic() >= deadline or service.stopping.is_set():
            return {**_NO_ANSWER, "waiting": True}
        signals.wait_for_change(generation, min(1, deadline - time.monotonic()))


def _poll(service: Service, caller: Caller, given: steps.Permission) -> tuple[str, str] | None:
    """Gives the ids of the handoff and of the request. A request's id is a digest of all that it asks."""
    tool, text = permissions.as_shown(given.tool)[:200], permissions.as_shown(given.text)
    with service.store.write() as tx:
        own = (each for each in tx.handoffs.live_of_agent(caller.agent or "") if each.written and not each.is_loop)
        handoff = next((each for each in own if each.holds_agent or (each.window and each.state in WITH_AGENT)), None)
        if not handoff:
            return None
        request_id = sha256(canonical([handoff.id, given.key, given.tool, given.text]))[:16]
        messages, request = handoff.messages, _find(handoff, request_id)
        if request and (request.state != "lapsed" or request.on_screen):
            request.polled_at = tx.now
            tx.handoffs.save(handoff)
        elif len(messages.open_requests) < _MOST_OPEN:  # a new one, or one whose hook was cut off for a while
            agent_steps.heard_from(service, tx, handoff, caller)
            kept = [
                each for each in messages.requests if each.state == "open" or each in messages.requests[-_MOST_KEPT:]
            ]
            new = PermissionRequest(id=request_id, tool=tool, text=text, at=tx.now, polled_at=tx.now)
            messages.requests = [*(each for each in kept if each.id != request_id), new]
            _changed(service, tx, handoff, new, "permission_request", caller.name)
    return handoff.id, request_id


def answer(service: Service, caller: Caller, given: steps.Allow | steps.Deny) -> Handoff:
    allows = isinstance(given, steps.Allow)
    reason = clean("reason", given.reason) if isinstance(given, steps.Deny) else ""
    with service.store.read() as tx:
        handoff, request = open_request(tx, given.id)
    if allows and caller.login:
        _require_seen_on_github(service, handoff, request)
    with service.store.write() as tx:
        handoff, request = open_request(tx, request.id)
        request.state, request.by, request.reason, request.closed_at = (
            "allowed" if allows else "denied",
            caller.name,
            reason,
            tx.now,
        )
        _changed(service, tx, handoff, request, given.command, caller.name)
    return handoff


def _require_seen_on_github(service: Service, handoff: Handoff, request: PermissionRequest) -> None:
    repo, rule = repo_of(handoff.task), transitions.rule_of(service, handoff)
    is_quoted = (rule and rule.quote_agent) or service.reads.repository(repo).is_private
    if not is_quoted or len(request.text) > permissions.COMMENT_LIMIT:
        why = "The request's text is not shown here"
    elif logins.shared(service, repo):
        why = "An agent acts under an approver's login"
    else:
        return
    next_step = f"Read it on the dashboard or with `coordinator status {handoff.id}`, and allow it there."
    raise Refusal(Kind.FORBIDDEN, f"{why}, so a comment cannot allow it.", next_step)


def follow(service: Service, handoff: Handoff, seen: Sighting | Reason) -> bool:
    """What a look at the pane means for its open requests. Gives whether it changed one."""
    state, now = seen.state if isinstance(seen, Sighting) else None, service.now()
    if not permissions.lapsed(handoff, state, now) and not permissions.newly_on_screen(handoff, state, now):
        return False
    with service.store.write() as tx:
        current = tx.handoffs.get(handoff.id)
        if current.revision != handoff.revision:
            return True
        if request := permissions.newly_on_screen(current, state, tx.now):
            request.on_screen = True
            tx.handoffs.save(current)
        for request in permissions.lapsed(current, state, tx.now):
            request.state, request.closed_at = "lapsed", tx.now
            _changed(service, tx, current, request, "permission_lapsed", SERVICE)
    return True


def _find(handoff: Handoff, request_id: str) -> PermissionRequest | None:
    return next((request for request in handoff.messages.requests if request.id == request_id), None)


def _changed(
    service: Service, tx: Transaction, handoff: Handoff, request: PermissionRequest, step: str, by: str
) -> None:
    handoff.wait.change(permissions.reason_now(handoff), tx.now)
    if not handoff.messages.open_requests:
        handoff.target.released = False  # its turn goes on
    asked = {"request_id": request.id, "tool": request.tool, "request": request.text, "summary": request.reason}
    transitions.record(tx, handoff, step, by, **{name: value for name, value in asked.items() if value})
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
