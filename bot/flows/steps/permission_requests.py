"""An agent program's hook asks for permission and waits; the owner allows or denies. No key is pressed."""

from bot.domain.agents import Sighting
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Reason, Refusal, require_within
from bot.domain.handoffs import permissions
from bot.domain.handoffs.handoff import Handoff
from bot.domain.operations import results, steps
from bot.domain.owner_requests import Outcome, OwnerRequest, request_id
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE, Caller
from bot.flows.handoffs import transitions
from bot.flows.handoffs.naming import open_permission_request
from bot.flows.policy import logins
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

_MOST_OPEN = 10
_NO_ANSWER: results.Permission = {"decision": None, "reason": "", "waiting": False}
_DECISIONS = {"granted": "allow", "refused": "deny"}


def ask(service: Service, caller: Caller, given: steps.Permission) -> results.Permission:
    """Take one poll of a hook, and wait a while for the answer. An agent with no handoff is left to its own dialog."""
    require_within("wait", given.wait, 0, 30)
    require_within("The request's size", len(given.text) + len(given.tool) + len(given.key), 1, permissions.SIZE_LIMIT)
    clock, signals = service.clock, service.store.signals
    deadline = clock.monotonic() + given.wait
    polled_id = _note_poll(service, caller, given)
    while True:
        generation = signals.generation
        with service.store.read() as tx:
            request = tx.requests.find(polled_id) if polled_id else None
        if not request:
            return _NO_ANSWER
        if ended := request.resolution:
            return {"decision": _DECISIONS.get(ended.outcome), "reason": ended.words, "waiting": False}
        if clock.monotonic() >= deadline or service.stopping.is_set():
            return {**_NO_ANSWER, "waiting": True}
        signals.wait_for_change(generation, min(1, deadline - clock.monotonic()))


def _note_poll(service: Service, caller: Caller, given: steps.Permission) -> str | None:
    """Open the request, or note that its hook still waits. Gives its id, which is a digest of all that it asks."""
    tool, text = permissions.as_shown(given.tool)[:200], permissions.as_shown(given.text)
    with service.store.write() as tx:
        if not (handoff := _find_handoff_at_work(tx, caller)):
            return None
        polled_id = request_id(handoff.id, given.key, given.tool, given.text)
        request = handoff.request(polled_id)
        is_new = not request or (request.resolution is not None and request.resolution.outcome == "cut_off")
        if request and request.hook and request.is_open:
            request.hook.polled_at = tx.now
            tx.handoffs.save(handoff)
        elif is_new and len(handoff.open_permission_requests) < _MOST_OPEN:
            agent_steps.note_call_as_receipt(service, tx, handoff, caller)
            request = permissions.new_request(handoff, polled_id, tool, text, tx.now, has_dialog=caller.role != "guard")
            handoff.add_request(request)
            _record_request(service, tx, handoff, request, "permission_request", caller.name)
    return polled_id


def _find_handoff_at_work(tx: Transaction, caller: Caller) -> Handoff | None:
    """Find the handoff that the caller's turn is for. That may be completed, as a pull request counts as a report."""
    own = [each for each in tx.handoffs.live_of_agent(caller.agent or "") if each.written and not each.is_loop]
    holding = (each for each in own if each.holds_agent)
    still_in_its_turn = (each for each in reversed(own) if each.mid_turn or each.window)
    return next(holding, None) or next(still_in_its_turn, None)


def answer(service: Service, caller: Caller, given: steps.Allow | steps.Deny) -> Handoff:
    """Allow or deny one request."""
    allows = isinstance(given, steps.Allow)
    reason = clean("reason", given.reason) if isinstance(given, steps.Deny) else ""
    with service.store.read() as tx:
        handoff, request = open_permission_request(tx, given.id)
    if allows and caller.login:
        _require_seen_on_github(service, handoff, request)
    with service.store.write() as tx:
        handoff, request = open_permission_request(tx, request.id)
        request.resolve("granted" if allows else "refused", tx.now, caller.name, reason)
        _record_request(service, tx, handoff, request, given.command, caller.name)
    return handoff


def _require_seen_on_github(service: Service, handoff: Handoff, request: OwnerRequest) -> None:
    repo = repo_of(handoff.task)
    rule = transitions.rule_of(service, handoff)
    is_quoted = (rule and rule.quote_agent) or service.reads.repository(repo).is_private
    if not is_quoted or len(request.text) > permissions.COMMENT_LIMIT:
        why = "The request's text is not shown here"
    elif logins.shared(service, repo):
        why = "An agent acts under an approver's login"
    else:
        return
    next_step = f"Read it on the dashboard or with `coordinator status {handoff.id}`, and allow it there."
    raise Refusal(Kind.FORBIDDEN, f"{why}, so a comment cannot allow it.", next_step)


def follow_dialog(service: Service, handoff: Handoff, seen: Sighting | Reason) -> bool:
    """Store what a look at the pane means for its open requests. Gives whether the handoff has changed."""
    state = seen.state if isinstance(seen, Sighting) else None
    now = service.now()
    if not permissions.answered_at_terminal(handoff, state) and not permissions.newly_on_screen(handoff, state, now):
        return False
    with service.store.write() as tx:
        current = tx.handoffs.get(handoff.id)
        if current.revision != handoff.revision:
            return True
        if hook := permissions.newly_on_screen(current, state, tx.now):
            hook.on_screen = True
            tx.handoffs.save(current)
        for request in permissions.answered_at_terminal(current, state):
            lapse(service, tx, current, request, "lapsed")
    return True


def lapse(service: Service, tx: Transaction, handoff: Handoff, request: OwnerRequest, outcome: Outcome) -> None:
    """Close a request that has had no answer from an owner."""
    request.resolve(outcome, tx.now)
    _record_request(service, tx, handoff, request, "permission_lapsed", SERVICE)


def _record_request(
    service: Service, tx: Transaction, handoff: Handoff, request: OwnerRequest, step: str, by: str
) -> None:
    assert request.hook
    words = request.resolution.words if request.resolution else ""
    asked = {"request_id": request.id, "tool": request.hook.tool, "request": request.text, "summary": words}
    transitions.record(tx, handoff, step, by, **{name: value for name, value in asked.items() if value})
    if request.resolution:
        handoff.look = None  # the dialog that it showed was this request's
    transitions.save(service, tx, handoff)
    tx.jobs.add(Job("item", handoff.task))
