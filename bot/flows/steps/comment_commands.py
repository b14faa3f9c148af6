"""What an approver's comment asks for: `/handoff` commands, or the answer to an agent's question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.evidence import authorship
from bot.domain.evidence.closing_words import closed_by
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Actor, Comment
from bot.domain.operations import sending, steps
from bot.domain.posts import comments, conversation
from bot.domain.posts.commands import USAGE, Command, parse_commands
from bot.domain.posts.write import own_comment
from bot.domain.roles import Caller
from bot.domain.text.email_replies import without_history
from bot.domain.text.visible import visible_markdown
from bot.flows.handoffs import transitions
from bot.flows.passkeys import holding
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.sending import retries
from bot.flows.service import Service
from bot.flows.steps import agent_steps, follow_ups, owner_steps, permission_requests, verify
from bot.store.database import Transaction

_PASSING = (Kind.GH_ERROR, Kind.AUDIT_FAILED, Kind.BUSY, Kind.POLICY_MISMATCH)  # the command stays to be done
_ANEW = "Post it again in a new comment."


@dataclass(frozen=True)
class _Said:
    """One comment by a person."""

    snapshot: ItemSnapshot
    approvers: Approvers
    comment: Comment
    author: Actor

    @property
    def ref(self) -> str:
        return self.snapshot.item.ref

    def counts(self, handoff: Handoff | None = None) -> bool:
        """Whether its author was an approver then, for this handoff or else for any rule."""
        approval = handoff and handoff.approval
        basis = (
            self.approvers.basis(approval.label, self.author) if approval else self.approvers.of_any_rule(self.author)
        )
        restarts = [event.at for event in self.snapshot.item.events if event.action in ("reopened", "transferred")]
        return basis is not None and self.comment.at >= int(max([basis.since, *restarts]))


def run_commands(service: Service, snapshot: ItemSnapshot, *, only_stopping: bool = False) -> None:
    """With `only_stopping`, a comment that asks for anything but `cancel` is left for a later pass."""
    ref = snapshot.item.ref
    for comment in snapshot.item.comments:
        key, author = f"comment:{comment.id}", comment.author
        if not author or author.is_bot or comment.via_app or key in snapshot.record.handled:
            continue
        with service.store.read() as tx:
            asking = conversation.asked_above(comment, tx.handoffs.of_task(ref), tx.writes.of_item(ref))
        if not asking and "/handoff" not in comment.body.lower():
            continue
        said = _Said(snapshot, Approvers(service, snapshot.repo), comment, author)
        commands = _commands(service, said, asking) if said.counts() else []  # a stranger's text is never parsed
        if only_stopping and any(command.verb != "cancel" for command in commands):
            continue
        answers = [_run(service, said, f"{key}:{number}", command) for number, command in enumerate(commands)]
        with service.store.write() as tx:
            _mark(tx, ref, key)
            if text := "\n\n".join(dict.fromkeys(filter(None, answers))):
                write = own_comment(f"answer:{comment.id}", ref, text, reason=f"Answers {comment.url}")
                tx.writes.add_once(write, tx.jobs)


def _commands(service: Service, said: _Said, asking: Sequence[Handoff]) -> list[Command]:
    """A comment with no command, below an open question, is a reply to it."""
    try:
        words = without_history(said.comment.body)
        commands = parse_commands(words)
        if not commands and asking and (text := visible_markdown(words).text.strip()):
            commands = [_plain_reply(service, said, asking, text)]
    except Refusal as refusal:
        return [Command("", problem=refusal.reason.message)]
    return (
        [Command("", problem="A comment that was edited does nothing.")]
        if commands and said.comment.edited
        else commands
    )


def _plain_reply(service: Service, said: _Said, asking: Sequence[Handoff], text: str) -> Command:
    if len(asking) > 1:
        return Command("reply", problem="More than one question is open here, so that was passed to no agent.")
    if logins.is_an_agents(service, said.author.login) and authorship.was_mid_turn(asking[0], said.comment.at):
        problem = "That was written while an agent with the same login was at work, so it was not passed on."
        return Command("reply", problem=problem)
    return Command("reply", asking[0].id, text)


def _mark(tx: Transaction, ref: str, key: str) -> None:
    record = tx.items.get(ref)
    record.handled.add(key)
    tx.items.save(record)


def _concerned(tx: Transaction, snapshot: ItemSnapshot) -> list[Handoff]:
    """The handoffs whose task, authorizing item or pull request this is."""
    item = snapshot.item
    found = [*tx.handoffs.of_task(item.ref), *tx.handoffs.authorized_by(item.ref)]
    for task in {*tx.handoffs.linked_tasks([item.ref]), *closed_by(item.body, snapshot.repo)} if item.is_pull else ():
        handoffs = tx.handoffs.of_task(task)
        found += handoffs if any(pull.ref == item.ref for each in handoffs for pull in each.work.pulls) else []
    return sorted({handoff.id: handoff for handoff in found}.values(), key=lambda handoff: handoff.created_at)


def _run(service: Service, said: _Said, key: str, command: Command) -> str | None:
    """Gives the answer to post, if there is one."""
    caller, named = Caller.on_github(said.author.login), None
    with service.store.read() as tx:
        record, handoffs, writes = tx.items.get(said.ref), _concerned(tx, said.snapshot), tx.writes.of_item(said.ref)
    if key in record.handled:
        return None
    shown = [handoff for handoff in handoffs if handoff.shown and not handoff.is_round]
    try:
        if command.problem:
            raise invalid(command.problem, _ANEW)
        if command.verb == "why":
            return comments.why(record, [handoff for handoff in shown if handoff.live or handoff is shown[-1]][-5:])
        if command.verb in ("allow", "deny"):
            named, command = conversation.request_meant(command, said.comment, handoffs, writes)
        else:
            named, command = conversation.meant_by(command, handoffs, said.comment.at)
        if not said.counts(named):
            raise Refusal(Kind.FORBIDDEN, "Only an approver of its label can command this handoff.", "Ask one of them.")
        if command.verb == "resend":  # marked first, as it must never run twice
            with service.store.write() as tx:
                _mark(tx, said.ref, key)
        _carry_out(service, caller, command, named)
    except Refusal as refusal:
        if refusal.kind in _PASSING and command.verb != "resend":
            raise
        if "held" in refusal.details:
            return comments.explanation(refusal.reason)
        with service.store.write() as tx:
            transitions.audit_refusal(tx, said.ref, refusal.reason, caller.name, named.id if named else None)
        reason = refusal.reason
        if refusal.kind == Kind.INVALID_STATE:
            reason = replace(reason, next_step="Use one of the commands below.")
        return comments.answer(reason, _possible([named] if named else shown[-3:]))
    with service.store.write() as tx:
        _mark(tx, said.ref, key)
    # Its effect shows in the task's status comment, which is not where this was written.
    return None if named.task == said.ref else f"Done: `{command.verb}`. The status is on {named.task}."


def _carry_out(service: Service, caller: Caller, command: Command, handoff: Handoff) -> None:
    def admitted(given: holding.Given) -> tuple[Service, Caller, holding.Given]:
        return service, caller, holding.admit(service, caller, given)

    match command.verb:
        case "confirm":
            owner_steps.confirm(*admitted(sending.Confirm(id=handoff.id, target=command.argument)))
        case "verify":
            words = command.argument.split()
            numbers, override = tuple(int(word) for word in words if word.isdigit()), "override" in words
            given = steps.Verify(id=handoff.id, criteria=numbers, accept_all_criteria=not numbers, override=override)
            request = admitted(given)
            if caller.login and logins.is_an_agents(service, caller.login):
                message = "An agent acts under this login too, so its comment verifies nothing."
                raise Refusal(Kind.FORBIDDEN, message, f"Run `coordinator verify {handoff.id}` with the owner's token.")
            verify.verify(*request)
        case "reply":
            follow_ups.reply(*admitted(steps.Reply(id=handoff.id, text=command.argument)))
        case "revise":
            follow_ups.revise(*admitted(steps.Revise(id=handoff.id, text=command.argument)))
        case "resend":
            owner_steps.resend(*admitted(sending.Resend(id=handoff.id)))
        case "retry":
            retries.retry(service, caller, handoff.id)
        case "cancel":
            agent_steps.cancel(*admitted(steps.Cancel(id=handoff.id)))
        case "allow":
            permission_requests.answer(*admitted(steps.Allow(id=command.id)))
        case "deny":
            permission_requests.answer(*admitted(steps.Deny(id=command.id, reason=command.argument)))
        case "waive":
            agent_steps.waive(*admitted(steps.Waive(id=handoff.id)))


def _possible(handoffs: Sequence[Handoff]) -> list[str]:
    usages = []
    for handoff in handoffs:
        verbs = [*lifecycle.possible(handoff.state, {"owner"}), *(["resend"] if handoff.unsettled else [])]
        verbs = [
            verb for verb in verbs if verb in USAGE and (verb != "waive" or handoff.waits_on(Kind.DEPENDENCY_PENDING))
        ]
        address = handoff.agent_name or handoff.confirm_target or "HOST/AGENT_ID"
        usages += [USAGE[verb].replace("HOST/AGENT_ID", address).replace(" ID", f" {handoff.id}", 1) for verb in verbs]
    return [*usages, USAGE["why"]]
