"""An owner's or a coordinator's direct requests: confirm, send and resend."""

from typing import NamedTuple

from bot.domain import refs
from bot.domain.authorization import gate
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import SendRequest
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED
from bot.domain.handoffs.messages import Attempt
from bot.domain.operations import sending
from bot.domain.roles import Caller
from bot.flows.documents import attachments
from bot.flows.handoffs import transitions
from bot.flows.policy import loading
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.sending.gate_inputs import facts_of, read_authority
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.tables.jobs import Job


class Sent(NamedTuple):
    """What came of a direct send. A loop starts with no attempt of its own."""

    handoff: Handoff
    attempt: Attempt | None


def send(service: Service, caller: Caller, given: sending.Send) -> Sent:
    """Send a handoff's message now, on the authority of the item and label that the caller names."""
    if given.confirm and not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, "Only an owner may confirm.", "Use `offer`, and the owner is asked on the item.")
    item = loading.covered_item(service, given.issue)
    label = given.label.strip().casefold()
    target = given.confirm and given.confirm.strip()
    request = SendRequest("direct", caller.name, item=item, label=label, confirmed_target=target)
    return _send_now(service, given.id, request, None)


def resend(service: Service, caller: Caller, given: sending.Resend) -> Sent:
    """Send the message of a handoff's latest attempt again. The id is the handoff's or that attempt's."""
    with service.store.read() as tx:
        attempted = tx.handoffs.by_attempt(name := given.id.strip().lower())
    request = SendRequest("direct", caller.name, resend=True)
    return _send_now(service, attempted.id if attempted else given.id, request, name if attempted else None)


def _send_now(service: Service, handoff_id: str, request: SendRequest, repeats: str | None) -> Sent:
    with service.store.read() as tx:
        task = tx.handoffs.get(handoff_id).task
    with item_lease(service, task):
        with service.store.read() as tx:
            handoff = tx.handoffs.get(handoff_id)
        last = handoff.last_attempt
        if request.resend and (not last or repeats not in (None, last.audit_id)):
            raise invalid(
                "That is not this handoff's latest attempt that may have written text.", "`status` lists its attempts."
            )
        if handoff.state in ENDED and handoff.reason and not last:
            raise Refusal.of(handoff.reason, state=handoff.state)
        try:
            result = dispatch(service, handoff, request)
        except Refusal as refusal:
            if refusal.kind == Kind.NOT_FOUND:
                raise Refusal(Kind.AUTHORIZATION_MISSING, refusal.reason.message, refusal.reason.next_step) from None
            raise
    if result.reason:
        raise Refusal.of(result.reason, handoff_id=handoff.id)
    return Sent(result.handoff, result.attempt)


def confirm(service: Service, caller: Caller, given: sending.Confirm) -> Handoff:
    """Confirm a draft for the target that the caller names, and queue it if its label gives the authority."""
    with service.store.read() as tx:
        handoff = tx.handoffs.get(given.id)
    agent_steps.require(handoff, caller, "confirm")
    target = handoff.confirm_target
    assert target
    name = handoff.agent_name if caller.login else None  # comments show no address
    if (named := given.target.strip()) != target and not (name and named.casefold() == name.casefold()):
        how = f"/handoff confirm {handoff.id} {name or target}" if caller.login else target
        raise Refusal(Kind.NOT_CONFIRMED, "That is not the draft's target.", f"If you mean it, write `{how}`.")
    item = refs.parse_item(given.issue, service.policy.repos) if given.issue else None
    label = (given.label or "").strip().casefold()
    request = SendRequest(
        by=caller.name, item=item, label=label, confirmed_target=target, confirmed_in_comment=bool(caller.login)
    )
    external = read_authority(service, handoff, request)
    if caller.login and external.label:
        _require_approver(service, external.task, external.label, caller.login)
    with agent_steps.stepping(service, caller, handoff.id, "confirm") as (tx, handoff):
        facts = facts_of(service, tx, handoff, external)
        if caller.login and not facts.draft_comment_intact:
            next_step = f"Read it with `coordinator status {handoff.id} --text`, and confirm it on the command line."
            raise Refusal(Kind.NOT_CONFIRMED, "No unedited comment here shows the whole of this draft.", next_step)
        if reason := gate.lacks_authority(facts):
            raise Refusal.of(reason)
        attachments.publish_packets(service, tx, handoff)
        handoff.approval, handoff.shown = facts.approval, True
        details = {"target": target, "label": facts.label, "authority": facts.authority.item.ref}
        transitions.take(service, tx, handoff, "confirm", caller.name, None, **details)
        tx.jobs.add(Job("item", handoff.task))
    return handoff


def _require_approver(service: Service, task: ItemSnapshot, label: str, login: str) -> None:
    authors = (comment.author for comment in task.item.comments)
    author = next((author for author in authors if author and author.login == login), None)
    if not Approvers(service, task.repo).basis(label, author):
        message = f"`{login}` is not an approver for `{label}`."
        raise Refusal(Kind.FORBIDDEN, message, "One of that rule's approvers must confirm it.")
