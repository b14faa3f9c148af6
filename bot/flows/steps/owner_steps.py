"""An owner's or a coordinator's direct orders: confirm, send and resend."""

from bot.domain import refs
from bot.domain.authorization.gate import label_rows
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import ENDED
from bot.domain.handoffs.messages import Attempt
from bot.domain.operations import sending
from bot.domain.policy import actions
from bot.domain.roles import Caller
from bot.flows.documents import attachments
from bot.flows.handoffs import transitions
from bot.flows.items.reading import read_item
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import dispatch, item_lease
from bot.flows.sending.gate_inputs import SendRequest, best_label, draft_comment_intact
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.tables.jobs import Job


def send(service: Service, caller: Caller, given: sending.Send) -> tuple[Handoff, Attempt | None]:
    if (given.confirm or given.resend) and not caller.is_owner:
        raise Refusal(
            Kind.FORBIDDEN, "Only an owner may confirm or resend.", "Use `offer`, and the owner is asked on the item."
        )
    item = refs.parse_item(given.issue, service.policy.repos)
    if not service.policy.covers(refs.repo_of(item)):
        raise Refusal(
            Kind.AUTHORIZATION_MISSING,
            f"{refs.repo_of(item)} is not in the policy.",
            "Add it to `repos` in the policy.",
        )
    order = SendRequest(
        caller.name,
        item,
        given.label.strip().casefold(),
        given.confirm and given.confirm.strip(),
        resend=given.resend is not None,
    )
    return _order(service, given.id, order, given.resend)


def resend(service: Service, caller: Caller, given: sending.Resend) -> tuple[Handoff, Attempt | None]:
    return _order(service, given.id, SendRequest(caller.name, resend=True), None)


def _order(
    service: Service, handoff_id: str, order: SendRequest, repeats: str | None
) -> tuple[Handoff, Attempt | None]:
    with service.store.read() as tx:
        task = tx.handoffs.get(handoff_id).task
    with item_lease(service, task):
        with service.store.read() as tx:
            handoff = tx.handoffs.get(handoff_id)
        last = handoff.last_attempt
        if order.resend and (not last or repeats not in (None, last.audit_id)):
            raise invalid(
                "That is not this handoff's latest attempt that may have written text.", "`status` lists its attempts."
            )
        if handoff.state in ENDED and handoff.reason and not last:
            raise Refusal.of(handoff.reason, state=handoff.state)
        try:
            result = dispatch(service, handoff, order)
        except Refusal as refusal:
            if refusal.kind == Kind.NOT_FOUND:
                raise Refusal(Kind.AUTHORIZATION_MISSING, refusal.reason.message, refusal.reason.next_step) from None
            raise
    if result.reason:
        raise Refusal.of(result.reason, handoff_id=handoff.id)
    return result.handoff, result.attempt


def confirm(service: Service, caller: Caller, given: sending.Confirm, *, in_comment: bool = False) -> Handoff:
    with service.store.read() as tx:
        handoff = tx.handoffs.get(given.id)
    agent_steps.require(handoff, caller, "confirm")
    assert handoff.session
    if given.target.strip() != handoff.session.address:
        raise Refusal(
            Kind.NOT_CONFIRMED, "That is not the draft's target.", f"If you mean it, name `{handoff.session.address}`."
        )
    stored = handoff.approval
    item = (
        refs.parse_item(given.issue, service.policy.repos) if given.issue else stored.item if stored else handoff.task
    )
    snapshot = read_item(service, item)
    label = (given.label or "").strip().casefold() or (
        stored.label if stored and not given.issue else best_label(snapshot, handoff)
    )
    if label is None:
        raise Refusal(
            Kind.AUTHORIZATION_MISSING,
            f"{item} has no authorizing label.",
            "An approver must add one, and confirm again.",
        )
    rows, approval = label_rows(snapshot, label)
    if not approval:
        raise Refusal.of(next(filter(None, rows.values())))
    if extra := actions.beyond(handoff.brief.allowed_actions, snapshot.policy.labels[label].allowed_actions):
        raise invalid(f"The brief allows {', '.join(extra)}, and `{label}` does not.", "Draft it with fewer actions.")
    task = snapshot if snapshot.item.ref == handoff.task else read_item(service, handoff.task)
    if in_comment:
        author = next(
            (
                comment.author
                for comment in task.item.comments
                if comment.author and f"@{comment.author.login}" == caller.name
            ),
            None,
        )
        if not Approvers(service, task.repo).basis(label, author):
            raise Refusal(
                Kind.FORBIDDEN,
                f"`{caller.name[1:]}` is not an approver for `{label}`.",
                "One of that rule's approvers must confirm it.",
            )
    with agent_steps.stepping(service, caller, handoff.id, "confirm") as (tx, handoff):
        if in_comment and not draft_comment_intact(tx, handoff, task):
            next_step = f"Read it with `coordinator status {handoff.id} --text`, and confirm it on the command line."
            raise Refusal(Kind.NOT_CONFIRMED, "No unedited comment here shows the whole of this draft.", next_step)
        confirmation = {
            "confirmed_by": caller.name,
            "confirmed_target": given.target.strip(),
            "confirmed_in_comment": in_comment,
        }
        attachments.publish_packets(service, tx, handoff)
        handoff.approval, handoff.shown = approval.covering("confirmation", tx.now, **confirmation), True
        transitions.take(
            service,
            tx,
            handoff,
            "confirm",
            caller.name,
            target=given.target.strip(),
            label=label,
            authority=approval.item,
        )
        tx.jobs.add(Job("item", handoff.task))
    return handoff
