"""`/handoff` commands in an approver's comment."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.evidence import authorship
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Comment
from bot.domain.operations import sending, steps
from bot.domain.posts import comments
from bot.domain.posts.commands import USAGE, Command, parse_commands
from bot.domain.posts.write import own_comment
from bot.domain.roles import Caller
from bot.flows.handoffs import transitions
from bot.flows.policy.approvers import Approvers
from bot.flows.sending import retries
from bot.flows.service import Service
from bot.flows.steps import agent_steps, follow_ups, owner_steps, verify
from bot.store.database import Transaction

_PASSING = (Kind.GH_ERROR, Kind.AUDIT_FAILED, Kind.BUSY, Kind.POLICY_MISMATCH)  # the command stays to be done


def run_commands(service: Service, snapshot: ItemSnapshot, *, only_stopping: bool = False) -> None:
    """With `only_stopping`, a comment that holds any command but `cancel` is left for a later pass."""
    for comment in snapshot.item.comments:
        author = comment.author
        if not author or author.is_bot or comment.via_app or f"comment:{comment.id}" in snapshot.record.handled:
            continue
        if "/handoff" in comment.body.lower():
            approvers = Approvers(service, snapshot.repo)
            counts = not comment.edited and approvers.of_any_rule(author)  # a stranger's text is never parsed
            commands = list(enumerate(parse_commands(comment.body) if counts else ()))
            if only_stopping and any(command.verb != "cancel" for _, command in commands):
                continue
            answers = [_run(service, snapshot, approvers, comment, number, command) for number, command in commands]
            with service.store.write() as tx:
                _mark(tx, snapshot, f"comment:{comment.id}")
                if text := "\n\n".join(dict.fromkeys(filter(None, answers))):
                    write = own_comment(
                        f"answer:{comment.id}", snapshot.item.ref, text, reason=f"Answers {comment.url}"
                    )
                    tx.writes.add_once(write, tx.jobs)


def _mark(tx: Transaction, snapshot: ItemSnapshot, key: str) -> None:
    record = tx.items.get(snapshot.item.ref)
    record.handled.add(key)
    tx.items.save(record)


def _run(
    service: Service, snapshot: ItemSnapshot, approvers: Approvers, comment: Comment, number: int, command: Command
) -> str | None:
    """Gives the answer to post, if there is one."""
    assert comment.author
    key = f"comment:{comment.id}:{number}"
    caller = Caller.on_github(comment.author.login)
    with service.store.read() as tx:
        record, handoffs = tx.items.get(snapshot.item.ref), tx.handoffs.of_task(snapshot.item.ref)
        named = tx.handoffs.find(command.id) if command.id else None
    items = (
        [named.task, named.approval and named.approval.item, *(pull.ref for pull in named.work.pulls)] if named else []
    )
    if snapshot.item.ref not in items:
        named = None
    approval = named.approval if named else None
    basis = approvers.basis(approval.label, comment.author) if approval else approvers.of_any_rule(comment.author)
    restarts = [event.at for event in snapshot.item.events if event.action in ("reopened", "transferred")]
    if not basis or key in record.handled or comment.at < int(max([basis.since, *restarts])):
        return None
    shown = [handoff for handoff in handoffs if handoff.shown and not handoff.is_round]
    try:
        if command.problem:
            raise invalid(command.problem, "Post it again in a new comment.")
        if command.verb == "why":
            return comments.why(record, [handoff for handoff in shown if handoff.live or handoff is shown[-1]][-5:])
        if command.verb == "resend":  # marked first, as it must never run twice
            with service.store.write() as tx:
                _mark(tx, snapshot, key)
        _carry_out(service, caller, command, named)
    except Refusal as refusal:
        if refusal.kind in _PASSING and command.verb != "resend":
            raise
        with service.store.write() as tx:
            transitions.audit_refusal(tx, snapshot.item.ref, refusal.reason, caller.name, named.id if named else None)
        reason = refusal.reason
        if refusal.kind in (Kind.INVALID_STATE, Kind.NOT_FOUND):
            reason = replace(reason, next_step="Use one of the commands below.")
        return comments.answer(reason, _possible([named] if named else shown[-3:]))
    with service.store.write() as tx:
        _mark(tx, snapshot, key)
    return None


def _carry_out(service: Service, caller: Caller, command: Command, handoff: Handoff | None) -> None:
    if handoff is None:
        raise Refusal(Kind.NOT_FOUND, "This item has no handoff with that id.", "Copy the id from the status comment.")
    match command.verb:
        case "confirm":
            owner_steps.confirm(service, caller, sending.Confirm(id=handoff.id, target=command.argument))
        case "verify":
            if caller.login and authorship.is_agent_login(service.policy, caller.login):
                message = "An agent acts under this login too, so its comment verifies nothing."
                raise Refusal(Kind.FORBIDDEN, message, f"Run `coordinator verify {handoff.id}` with the owner's token.")
            words = command.argument.split()
            numbers, override = tuple(int(word) for word in words if word.isdigit()), "override" in words
            given = steps.Verify(id=handoff.id, criteria=numbers, accept_all_criteria=not numbers, override=override)
            verify.verify(service, caller, given)
        case "reply":
            follow_ups.reply(service, caller, steps.Reply(id=handoff.id, text=command.argument))
        case "revise":
            follow_ups.revise(service, caller, steps.Revise(id=handoff.id, text=command.argument))
        case "resend":
            owner_steps.resend(service, caller, sending.Resend(id=handoff.id))
        case "retry":
            retries.retry(service, caller, handoff.id)
        case "cancel":
            agent_steps.cancel(service, caller, steps.Cancel(id=handoff.id))
        case "waive":
            agent_steps.waive(service, caller, steps.Waive(id=handoff.id))


def _possible(handoffs: Sequence[Handoff]) -> list[str]:
    usages = []
    for handoff in handoffs:
        verbs = [*lifecycle.possible(handoff.state, {"owner"}), *(["resend"] if handoff.unsettled else [])]
        verbs = [verb for verb in verbs if verb in USAGE and (verb != "waive" or handoff.brief.depends_on)]
        address = handoff.session.address if handoff.session else "HOST/AGENT_ID"
        usages += [USAGE[verb].replace("HOST/AGENT_ID", address).replace(" ID", f" {handoff.id}", 1) for verb in verbs]
    return [*usages, USAGE["why"]]
