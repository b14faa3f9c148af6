"""What an approver's comment asks for: `/handoff` commands, or the answer to an agent's question."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import Kind, Refusal, WaitKind, invalid
from bot.domain.evidence import authorship
from bot.domain.evidence.closing_words import closed_by
from bot.domain.handoffs import lifecycle
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Actor, Comment
from bot.domain.owner_requests import OwnerRequest
from bot.domain.posts import comments, conversation
from bot.domain.posts.commands import USAGE, Command, parse_commands
from bot.domain.posts.conversation import Posted
from bot.domain.posts.write import own_comment
from bot.domain.roles import Caller
from bot.domain.text.email_replies import without_history
from bot.domain.text.visible import visible_markdown
from bot.flows.acts import table
from bot.flows.handoffs import transitions
from bot.flows.items import pull_comments, written
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.database import Transaction

_PASSING = (Kind.GH_ERROR, Kind.AUDIT_FAILED, Kind.BUSY, Kind.POLICY_MISMATCH)  # the command stays to be done
_ANEW = "Post it again in a new comment."


@dataclass(frozen=True)
class _PersonsComment:
    """One comment by a person, with the reading of the item that it is on."""

    snapshot: ItemSnapshot
    approvers: Approvers
    comment: Comment
    author: Actor

    @property
    def ref(self) -> str:
        """The item that the comment is on."""
        return self.snapshot.item.ref

    def counts(self, handoff: Handoff | None = None) -> bool:
        """Tell whether its author was an approver then, for this handoff or else for any rule."""
        approval = handoff and handoff.approval
        basis = (
            self.approvers.basis(approval.label, self.author) if approval else self.approvers.of_any_rule(self.author)
        )
        restarts = [event.at for event in self.snapshot.item.events if event.action in ("reopened", "transferred")]
        return basis is not None and self.comment.at >= int(max([basis.since, *restarts]))


def run_commands(service: Service, snapshot: ItemSnapshot, *, only_stopping: bool = False) -> None:
    """Act on each comment that has not been acted on. With `only_stopping`, all but `cancel` waits for a later pass."""
    ref = snapshot.item.ref
    if snapshot.item.is_pull and snapshot.item.is_open and not only_stopping:
        _hint_at_revise(service, snapshot)
    for comment in snapshot.item.comments:
        key, author = f"comment:{comment.id}", comment.author
        if not author or author.is_bot or comment.via_app or key in snapshot.record.handled:
            continue
        above = _questions_above(service, ref, comment)
        if not above and "/handoff" not in comment.body.lower():
            continue
        said = _PersonsComment(snapshot, Approvers(service, snapshot.repo), comment, author)
        commands = _read_commands(service, said, above) if said.counts() else []  # a stranger's text is never parsed
        if only_stopping and any(command.verb != "cancel" for command in commands):
            continue
        answers = [_run_command(service, said, f"{key}:{number}", command) for number, command in enumerate(commands)]
        with service.store.write() as tx:
            _mark_handled(tx, ref, key)
            if text := "\n\n".join(dict.fromkeys(filter(None, answers))):
                write = own_comment(_answer_key(tx, comment, above), ref, text, reason=f"Answers {comment.url}")
                tx.writes.add_once(write, tx.jobs)


def _hint_at_revise(service: Service, snapshot: ItemSnapshot) -> None:
    """Tell an approver, once for each handoff, how a plain comment on its pull request gets to the agent."""
    ref = snapshot.item.ref
    by_people = (each for each in reversed(snapshot.item.comments) if each.author and not each.author.is_bot)
    since_revise = takewhile(lambda each: "/handoff revise" not in each.body.lower(), by_people)
    if not (plain := [each for each in since_revise if "/handoff" not in each.body.lower()]):
        return
    with service.store.read() as tx:
        own = (each for each in concerned(tx, snapshot) if any(pull.ref == ref for pull in each.work.pulls))
        untold = [each for each in own if each.live and not each.is_part and not tx.writes.find(f"hint:{each.id}")]
    for handoff in untold:
        meant = (each for each in plain if pull_comments.may_be_carried(service, handoff, each))
        if any(not _questions_above(service, ref, each) for each in meant):
            with service.store.write() as tx:
                write = own_comment(f"hint:{handoff.id}", ref, comments.REVISE_HINT, handoff_id=handoff.id)
                tx.writes.add_once(write, tx.jobs)


def _questions_above(service: Service, ref: str, comment: Comment) -> list[OwnerRequest]:
    with service.store.read() as tx:
        handoffs = tx.handoffs.of_task(ref)
        if not any(handoff.questions for handoff in handoffs) or comment.at < int(tx.meta.plain_words_since.get()):
            return []
        return conversation.questions_above(comment, handoffs, _find_posted_comments(tx, handoffs))


def _find_posted_comments(tx: Transaction, handoffs: Sequence[Handoff]) -> Posted:
    writes = (write for task in {handoff.task for handoff in handoffs} for write in tx.writes.of_item(task))
    return {write.key: write.comment_id for write in writes if write.comment_id}


def _answer_key(tx: Transaction, comment: Comment, above: Sequence[OwnerRequest]) -> str:
    """Name the answer to a comment. The first one under a closed question is named after that question."""
    is_first_late = above and not above[0].is_open and not tx.writes.find(conversation.late_answer_key(above[0]))
    return conversation.late_answer_key(above[0]) if is_first_late else f"answer:{comment.id}"


def _read_commands(service: Service, said: _PersonsComment, above: Sequence[OwnerRequest]) -> list[Command]:
    """Read the commands in a comment. One that has none, and stands below a question, is a reply to that."""
    try:
        words = without_history(said.comment.body)
        commands = parse_commands(words)
        if not commands and above and (text := visible_markdown(words).text.strip()):
            commands = _plain_reply(service, said, above, text)
    except Refusal as refusal:
        return [Command("", problem=refusal.reason.message, remedy=refusal.reason.next_step)]
    if commands and said.comment.edited:
        return [Command("", problem="A comment that was edited does nothing.")]
    return commands


def _plain_reply(service: Service, said: _PersonsComment, above: Sequence[OwnerRequest], text: str) -> list[Command]:
    with service.store.read() as tx:
        asker = tx.handoffs.get(above[0].handoff_id or "")
    if logins.is_an_agents(service, said.author.login) and authorship.was_mid_turn(asker, said.comment.at):
        problem = "That was written while an agent with the same login was at work, so it was not passed on."
        return [Command("reply", problem=problem)] if above[0].is_open else []
    return [conversation.plain_reply(said.comment, text, above)]


def _mark_handled(tx: Transaction, ref: str, key: str) -> None:
    record = tx.items.get(ref)
    record.handled.add(key)
    tx.items.save(record)


def concerned(tx: Transaction, snapshot: ItemSnapshot) -> list[Handoff]:
    """List the handoffs whose task, authorizing item or pull request this is."""
    item = snapshot.item
    found = [*tx.handoffs.of_task(item.ref), *tx.handoffs.authorized_by(item.ref)]
    for task in {*tx.handoffs.linked_tasks([item.ref]), *closed_by(item.body, snapshot.repo)} if item.is_pull else ():
        handoffs = tx.handoffs.of_task(task)
        found += handoffs if any(pull.ref == item.ref for each in handoffs for pull in each.work.pulls) else []
    return sorted({handoff.id: handoff for handoff in found}.values(), key=lambda handoff: handoff.created_at)


def _run_command(service: Service, said: _PersonsComment, key: str, command: Command) -> str | None:
    """Carry out one command. Gives the answer to post, if there is one."""
    caller = Caller.on_github(said.author.login, written.of_comment(said.comment))
    named = None
    with service.store.read() as tx:
        record = tx.items.get(said.ref)
        handoffs = concerned(tx, said.snapshot)
        posted = _find_posted_comments(tx, handoffs)
    if key in record.handled:
        return None
    shown = [handoff for handoff in handoffs if handoff.shown and not handoff.is_round]
    try:
        if command.problem:
            raise invalid(command.problem, command.remedy or _ANEW)
        if command.verb == "why":
            return comments.why(record, [handoff for handoff in shown if handoff.live or handoff is shown[-1]][-5:])
        named, command = conversation.meant_by(command, said.comment, handoffs, posted)
        if not said.counts(named):
            raise Refusal(Kind.FORBIDDEN, "Only an approver of its label can command this handoff.", "Ask one of them.")
        if command.verb == "resend":  # marked first, as it must never run twice
            with service.store.write() as tx:
                _mark_handled(tx, said.ref, key)
        table.perform(service, caller, command.as_operation())
    except Refusal as refusal:
        if refusal.kind in _PASSING and command.verb != "resend":
            raise
        if "held" in refusal.details:
            return comments.explanation(refusal.reason)
        with service.store.write() as tx:
            transitions.audit_refusal(tx, said.ref, refusal.reason, caller.name, named.id if named else None)
        reason = refusal.reason
        if "allowed_next" in refusal.details and refusal.kind is Kind.INVALID_STATE:
            reason = replace(reason, next_step="Use one of the commands below.")
        return comments.answer(
            reason, _list_possible_commands([named] if named else shown[-3:]), str(refusal.details.get("text", ""))
        )
    with service.store.write() as tx:
        _mark_handled(tx, said.ref, key)
    if command.verb == "reply" and not named.live:
        return f"Your answer is kept. It goes to the agent after `/handoff retry {named.id}`."
    # Its effect shows in the task's status comment, which is not where this was written.
    return None if named.task == said.ref else f"Done: `{command.verb}`. The status is on {named.task}."


def _list_possible_commands(handoffs: Sequence[Handoff]) -> list[str]:
    usages = []
    for handoff in handoffs:
        verbs = [*lifecycle.possible(handoff.state, {"owner"}), *(["resend"] if handoff.unsettled else [])]
        may_waive = handoff.waits_on(WaitKind.DEPENDENCY_PENDING)
        verbs = [verb for verb in verbs if verb in USAGE and (verb != "waive" or may_waive)]
        address = handoff.agent_name or handoff.confirm_target or "HOST/AGENT_ID"
        usages += [USAGE[verb].replace("HOST/AGENT_ID", address).replace(" ID", f" {handoff.id}", 1) for verb in verbs]
    return [*usages, USAGE["why"]]
