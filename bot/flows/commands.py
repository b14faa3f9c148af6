"""`/handoff` commands in an approver's comment."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain import comments, lifecycle, verdict
from bot.domain.approval import Standing
from bot.domain.commands import USAGE, Command, parse_commands
from bot.domain.errors import Refusal, invalid
from bot.domain.handoff import Handoff
from bot.domain.items import Comment
from bot.domain.operations import sending, steps
from bot.domain.roles import Caller
from bot.domain.write import Write
from bot.flows import follow_ups, orders, progress, redraft, report, verify
from bot.flows.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction

_PASSING = ("gh_error", "audit_failed", "busy", "policy_mismatch")  # the command stays to be done


def obey(service: Service, standing: Standing) -> None:
    for comment in standing.item.comments:
        author = comment.author
        if not author or author.is_bot or comment.via_app or f"comment:{comment.id}" in standing.record.handled:
            continue
        if "/handoff" in comment.body.lower():
            approvers = Approvers(service, standing.repo)
            counts = not comment.edited and approvers.of_any_rule(author)  # a stranger's text is never parsed
            commands = enumerate(parse_commands(comment.body) if counts else ())
            answers = [_run(service, standing, approvers, comment, number, command) for number, command in commands]
            with service.store.write() as tx:
                _mark(tx, standing, f"comment:{comment.id}")
                if text := "\n\n".join(dict.fromkeys(filter(None, answers))):
                    wish = Write(
                        key=f"answer:{comment.id}",
                        kind="comment",
                        item=standing.item.ref,
                        by="service",
                        reason=f"Answers {comment.url}",
                        text=text,
                    )
                    tx.writes.wish(wish, tx.inbox)


def _mark(tx: Transaction, standing: Standing, key: str) -> None:
    record = tx.items.get(standing.item.ref)
    record.handled.add(key)
    tx.items.save(record)


def _run(
    service: Service, standing: Standing, approvers: Approvers, comment: Comment, number: int, command: Command
) -> str | None:
    """Gives the answer to post, if there is one."""
    assert comment.author
    key = f"comment:{comment.id}:{number}"
    caller = Caller(f"@{comment.author.login}", "owner")
    with service.store.read() as tx:
        record, handoffs = tx.items.get(standing.item.ref), tx.handoffs.of_task(standing.item.ref)
        named = tx.handoffs.find(command.id) if command.id else None
    if named and standing.item.ref not in (
        named.task,
        named.approval and named.approval.item,
        *(pull.ref for pull in named.pulls),
    ):
        named = None
    basis = (
        approvers.basis(named.approval.label, comment.author)
        if named and named.approval
        else approvers.of_any_rule(comment.author)
    )
    restarts = [event.at for event in standing.item.events if event.action in ("reopened", "transferred")]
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
                _mark(tx, standing, key)
        _carry_out(service, caller, command, named)
    except Refusal as refusal:
        if refusal.kind in _PASSING and command.verb != "resend":
            raise
        with service.store.write() as tx:
            progress.audit_refusal(tx, standing.item.ref, refusal.reason, caller.name, named.id if named else None)
        reason = (
            replace(refusal.reason, next_step="Use one of the commands below.")
            if refusal.kind in ("invalid_state", "not_found")
            else refusal.reason
        )
        return comments.answer(reason, _possible([named] if named else shown[-3:]))
    with service.store.write() as tx:
        _mark(tx, standing, key)
    return None


def _carry_out(service: Service, caller: Caller, command: Command, handoff: Handoff | None) -> None:
    if handoff is None:
        raise Refusal("not_found", "This item has no handoff with that id.", "Copy the id from the status comment.")
    match command.verb:
        case "confirm":
            orders.confirm(service, caller, sending.Confirm(id=handoff.id, target=command.argument), in_comment=True)
        case "verify":
            if verdict.is_agent_login(service.policy, caller.name[1:]):
                raise Refusal(
                    "forbidden",
                    "An agent acts under this login too, so its comment verifies nothing.",
                    f"Run `coordinator verify {handoff.id}` with the owner's token.",
                )
            numbers = () if command.argument == "all" else tuple(map(int, command.argument.split()))
            verify.verify(
                service, caller, steps.Verify(id=handoff.id, criteria=numbers, accept_all_criteria=not numbers)
            )
        case "reply":
            follow_ups.reply(service, caller, steps.Reply(id=handoff.id, text=command.argument))
        case "revise":
            follow_ups.revise(service, caller, steps.Revise(id=handoff.id, text=command.argument))
        case "resend":
            orders.resend(service, caller, sending.Resend(id=handoff.id))
        case "retry":
            redraft.retry(service, caller, handoff.id)
        case "cancel":
            report.cancel(service, caller, steps.Cancel(id=handoff.id))
        case "waive":
            report.waive(service, caller, steps.Waive(id=handoff.id))


def _possible(handoffs: Sequence[Handoff]) -> list[str]:
    usages = []
    for handoff in handoffs:
        verbs = [*lifecycle.possible(handoff.state, {"owner"}), *(["resend"] if handoff.unsettled else [])]
        verbs = [verb for verb in verbs if verb in USAGE and (verb != "waive" or handoff.brief.depends_on)]
        address = handoff.session.address if handoff.session else "HOST/AGENT_ID"
        usages += [USAGE[verb].replace("HOST/AGENT_ID", address).replace(" ID", f" {handoff.id}", 1) for verb in verbs]
    return [*usages, USAGE["why"]]
