"""The gate. Every message passes it, whatever started it, and its decision explains itself."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from bot.domain.agents import AgentState, ModelFault, Sighting
from bot.domain.audit.chain import damaged_log
from bot.domain.authorization import agent_checks, labels
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.authorization.approvals import grants_autonomy
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.authorization.request import FROM_QUEUE, SendRequest
from bot.domain.errors import Kind, Reason, WaitKind
from bot.domain.handoffs import order
from bot.domain.handoffs.handoff import Approval, Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, UNSENT, State
from bot.domain.handoffs.messages import FollowUp
from bot.domain.handoffs.observations import Check
from bot.domain.handoffs.stack import Stack
from bot.domain.items import PullRequest
from bot.domain.operations.results import CHECKS
from bot.domain.policy import actions
from bot.domain.policy.model import Rule

PAUSED = Reason(WaitKind.PAUSED, "Coordinator is paused.", "Run `coordinator pause --off`.")
WITHDRAWN = Reason(
    Kind.APPROVAL_STALE,
    "It was edited or deleted before it was sent, so it is withdrawn.",
    "If you still have something to say, post it in a new comment.",
)


@dataclass(frozen=True)
class Facts:
    """All that the gate needs to judge one message, read beforehand."""

    handoff: Handoff
    label: str | None
    approval: Approval | None  # how the draft is said to be covered
    authority: ItemSnapshot  # the item with the label
    task: ItemSnapshot  # the same, unless the label is on a tracker
    candidates: Sequence[Candidate]
    follow_up: FollowUp | None = None
    request: SendRequest = FROM_QUEUE
    siblings: Sequence[Handoff] = ()  # the task's other handoffs
    pending_dependencies: Mapping[str, str] = field(default_factory=dict)  # each with how it stands
    cycle: Reason | None = None  # among them
    stack: Stack | None = None  # how it would be stacked, in place of waiting for them
    pulls: Sequence[PullRequest] = ()  # read only where the brief allows `merge`
    departed: Set[str] = frozenset()  # of those whom it rests on: no longer approvers, or revoked tokens
    draft_comment_intact: bool = True
    words_stand: bool = True  # the comments and reviews that the follow-up quotes are as they were
    audit_fault: str | None = None
    signing_url: str | None = None  # set where the rule asks for a passkey
    passkeys: Set[str] = frozenset()  # the names of those that stand
    paused: bool = False
    dry_run: bool = False

    @property
    def message_id(self) -> str:
        """The id of the message that is judged: the follow-up's, or else the handoff's."""
        return self.follow_up.id if self.follow_up else self.handoff.id


@dataclass(frozen=True)
class Decision:
    """The gate's answer: the result of each check, and the agent that it is about."""

    checks: list[Check]
    candidate: Candidate | None = None  # the agent that the agent rows are about
    waiting_for: Sequence[str] = ()  # the agents that it would go to if they were free

    @property
    def reason(self) -> Reason | None:
        """The reason of the first check that failed, or None if the message may go."""
        return next((check.reason for check in self.checks if check.reason), None)

    @property
    def target(self) -> tuple[str, Sighting]:
        """The agent's name and pane, once it is known to be running."""
        assert self.candidate and isinstance(self.candidate.sighting, Sighting)
        return self.candidate.name, self.candidate.sighting

    def passed(self, name: str) -> bool:
        """Tell whether the check of this name was reached and holds."""
        return any(check.ok for check in self.checks if check.name == name)

    def failed(self, name: str) -> Reason | None:
        """Return the reason for which the check of this name failed, if it did."""
        return next((check.reason for check in self.checks if check.name == name), None)


def gate(facts: Facts) -> Decision:
    """Decide whether a message may be sent now, and to which of the candidate agents."""
    rows = _authority_rows(facts) | {"passkey": _check_signature(facts)} | _task_rows(facts)
    per_agent = [(candidate, _agent_rows(facts, candidate)) for candidate in facts.candidates]
    if not per_agent:
        return Decision(checks_of(rows | {"session": agent_checks.NO_AGENT}))
    waiting = [
        c.name for c, own in per_agent if not own.get("merge") and not agent_checks.workspace(c, facts.task.repo)
    ]
    # One that waits for its own agent must not hold up the pool's queue meanwhile.
    waiting += [c.place.pool for c, own in per_agent if c.place and c.sighting and _lacks_only_room(c, own)]
    authorized = not any(rows.values())
    # The first agent that is ready; failing that, one that will be, as its reason is the most useful.
    candidate, own = min(
        per_agent, key=lambda pair: (any(pair[1].values()), pair[0].name not in waiting, "agent" not in pair[1])
    )
    checks = checks_of(rows | own)
    if facts.dry_run and authorized and not any(own.values()):
        message = f"This would be sent to `{candidate.name}` now."
        reason = Reason(Kind.DRY_RUN, message, "Start the service without --dry-run.")
        return Decision([*checks, Check(name="dry_run", ok=False, reason=reason)], candidate)
    return Decision(checks, candidate, waiting if authorized else ())


def _lacks_only_room(candidate: Candidate, rows: dict[str, Reason | None]) -> bool:
    assert candidate.place
    return [*filter(None, rows.values())] in ([], [agent_checks.room(candidate.place, starts=False)])


def lacks_authority(facts: Facts) -> Reason | None:
    """Return the first failure among the gate's rows about authority, if any.

    It is for a command that is to refuse at once what could never be sent.
    """
    return next(filter(None, _authority_rows(facts).values()), None)


def checks_of(rows: dict[str, Reason | None]) -> list[Check]:
    """Turn rows into checks in the gate's order, including those that were not reached."""
    return [Check(name=name, ok=rows[name] is None if name in rows else None, reason=rows.get(name)) for name in CHECKS]


def label_rows(snapshot: ItemSnapshot, label: str) -> tuple[dict[str, Reason | None], Approval | None]:
    """Return the rows that need no draft, and the approval if they all hold."""
    rows = {"repository": labels.check_scope(snapshot), "label": labels.check_label_is_present(snapshot, label)}
    if any(rows.values()):
        return rows, None
    found = labels.judge_label(snapshot, label)
    if isinstance(found, Reason):
        return rows | {"github" if found.kind == Kind.GH_ERROR else "approver": found}, None
    rows |= {"approver": None, "github": labels.check_history_is_current(snapshot, label)}
    return rows, None if rows["github"] else found


def _authority_rows(facts: Facts) -> dict[str, Reason | None]:
    if facts.label is None:
        next_step = "An approver must add an authorizing label to the item, and confirm the draft."
        return {
            "repository": labels.check_scope(facts.task),
            "label": Reason(Kind.AUTHORIZATION_MISSING, "The item has no authorizing label.", next_step),
        }
    rows, current = label_rows(facts.authority, facts.label)
    if current is None:
        return rows
    rule = facts.task.policy.rule(facts.label, facts.task.repo)
    if facts.task is not facts.authority:
        rows["repository"] = labels.check_scope(facts.task)
        if not rule or not facts.task.basis(facts.label, current.labeled_by):
            message = f"`{current.labeled_by.login}` cannot approve with `{facts.label}` in {facts.task.repo}."
            rows["approver"] = Reason(
                Kind.AUTHORIZATION_MISSING, message, "Use a label and an approver that count in both repositories."
            )
    return rows | {"cover": _check_cover(facts, current, rule)} if rule else rows


def _check_cover(facts: Facts, current: Approval, rule: Rule) -> Reason | None:
    handoff, approval = facts.handoff, facts.approval
    if handoff.draft.digest != handoff.id:
        message = "The stored draft no longer matches its id."
        return Reason(Kind.INVALID_INPUT, message, "Find out what changed the database, then draft it again.")
    allowed = rule.then.allowed_actions if handoff.brief.review and rule.then else rule.allowed_actions
    if extra := actions.beyond(handoff.brief.allowed_actions, allowed):
        message = f"The brief allows {', '.join(extra)}, and `{current.label}` does not."
        return Reason(Kind.INVALID_INPUT, message, "Draft it with fewer actions.")
    if approval and (approval.event_id, approval.label_id) != (current.event_id, current.label_id):
        message = f"The label `{current.label}` that covered this was removed."
        return Reason(Kind.AUTHORIZATION_MISSING, message, "An approver's new label starts a new handoff.")
    if reason := _check_departure(facts):
        return reason
    if (key := facts.follow_up and facts.follow_up.needs_key) and not getattr(rule, key):
        message = f"The rule of `{current.label}` no longer says `{key} = true`."
        return Reason(Kind.AUTHORIZATION_MISSING, message, f"Go on with `/handoff reply {handoff.id} TEXT`.")
    if facts.follow_up and facts.follow_up.is_owners:
        return None if facts.words_stand else WITHDRAWN  # an owner's own act covers it
    if facts.follow_up or handoff.brief.review:
        return labels.too_old(facts.authority, current)  # fixed words: no text from the item can be stale
    match approval and approval.covered_by:
        case "label":
            assert approval
            return labels.outdated(facts.authority, approval)
        case "confirmation":
            return _check_confirmation(facts)
        case "autonomy" if grants_autonomy(facts.authority, current, handoff):
            return labels.too_old(facts.authority, current, for_autonomy=True)
    own_text = handoff.is_label_made and approval
    return (labels.stale(facts.authority, own_text) if own_text else None) or _ask_for_confirmation(handoff)


def _check_departure(facts: Facts) -> Reason | None:
    """Refuse a message that rests on the act of someone who may no longer approve.

    An act counts only while the one who made it could still make it.
    """
    handoff, approval, follow_up = facts.handoff, facts.approval, facts.follow_up
    if follow_up and follow_up.is_owners:
        name, act, again = follow_up.by, "wrote this message", f"`/handoff reply {handoff.id} TEXT`"
    elif approval and approval.confirmed_by:
        name, act, again = approval.confirmed_by, "confirmed this", f"`/handoff cancel {handoff.id}` and a new label"
    elif approval and approval.covered_by == "label":
        name, act, again = handoff.source.retried_by or "", "retried this", "a new label"
    else:
        return None
    if name not in facts.departed:
        return None
    message = f"`{name}`, who {act}, may no longer approve, so it was not sent."
    if approval and approval.confirmed_by and not follow_up and not handoff.is_part:
        return _ask_for_confirmation(handoff, message)
    return Reason(Kind.AUTHORIZATION_MISSING, message, f"An approver can go on with {again}.")


def _check_confirmation(facts: Facts) -> Reason | None:
    handoff, approval = facts.handoff, facts.approval
    assert approval
    if not handoff.confirm_target or approval.confirmed_target != handoff.confirm_target:
        return _ask_for_confirmation(handoff, "The confirmation names another target.")
    if approval.confirmed_in_comment and not facts.draft_comment_intact:
        message = "The comment that showed this draft was edited or deleted."
        return Reason(Kind.APPROVAL_STALE, message, f"Use `/handoff retry {handoff.id}` for a new draft.")
    return None


def _ask_for_confirmation(handoff: Handoff, message: str = "No owner has confirmed this draft.") -> Reason:
    address = handoff.confirm_target or "HOST/AGENT_ID"
    how = (
        f"`/handoff confirm {handoff.id} {handoff.agent_name or address}`"
        if handoff.shown
        else f"`--confirm {address}`"
    )
    return Reason(Kind.NOT_CONFIRMED, message, f"An owner confirms it with {how}.")


def _check_signature(facts: Facts) -> Reason | None:
    """Refuse a message that needs a passkey's signature and has none that stands.

    Fixed words add nothing to a brief that has gone, and so need no signature of their own.
    """
    handoff, follow_up = facts.handoff, facts.follow_up
    if not facts.signing_url or (follow_up and not follow_up.is_owners):
        return None
    signature = follow_up.signature if follow_up else handoff.signature
    if signature and signature.passkey in facts.passkeys and f"@{signature.login}" not in facts.departed:
        names = ({each.name, each.name.partition("/")[0]} for each in facts.candidates)
        if follow_up or not any(name.isdisjoint(signature.agents) for name in names):
            return None
    if follow_up:
        message = "No passkey that stands has signed the owner's message, so it was not sent."
        return Reason(Kind.NOT_CONFIRMED, message, f"Send it again with `/handoff reply {handoff.id} TEXT`.")
    first = "" if handoff.shown else f"Queue it with `coordinator confirm {handoff.id} {handoff.confirm_target}`. "
    if not facts.passkeys:
        first += "On the service's host, enrol a passkey with `coordinator passkey add`. "
    return Reason(
        Kind.NOT_CONFIRMED, "It waits for an approver's passkey.", f"{first}Read and sign it at {facts.signing_url}"
    )


def _task_rows(facts: Facts) -> dict[str, Reason | None]:
    handoff = facts.handoff
    rows: dict[str, Reason | None] = {"dependencies": None}
    rows["hold"] = labels.on_hold(facts.authority) or labels.on_hold(facts.task)
    if (packet := handoff.brief.packet) and packet.hold:
        rows["hold"] = Reason(
            WaitKind.ON_HOLD, "Its packet is blocked or has open decisions.", "Settle them, and offer the packet again."
        )
    if facts.paused and _starts_something(facts):
        rows["hold"] = rows["hold"] or PAUSED
    if facts.pending_dependencies and (not handoff.waived_by or handoff.waived_by in facts.departed):
        rows["dependencies"] = order.waits_for(handoff, facts.pending_dependencies, facts.cycle)
    rows["once"] = _check_not_repeated(facts)
    rows["item"] = _check_item_is_free(facts)
    rows["audit"] = damaged_log(facts.audit_fault) if facts.audit_fault else None
    return rows


def _starts_something(facts: Facts) -> bool:
    """Tell whether it is a brief, or would have a pool start an agent with no word from an owner."""
    window = facts.handoff.window
    return not facts.follow_up or (window is not None and not window.is_active and not facts.follow_up.is_owners)


def _check_not_repeated(facts: Facts) -> Reason | None:
    handoff = facts.handoff
    earlier = handoff.written_of(facts.message_id)
    if handoff.in_flight:
        return Reason(Kind.BUSY, f"Handoff {handoff.id} is being sent.", "Look at its status in a moment.")
    if facts.request.resend and earlier:
        last = earlier[-1]
        if last.outcome != "delivered" and (last.moved or last.receipt):
            next_step = f"Look at its pane. To start over, cancel {handoff.id} and retry it."
            return Reason(Kind.PROBABLY_RECEIVED, "The agent's state has moved since that attempt.", next_step)
        if last.settled:
            message = "That attempt is settled, so it is not sent again."
            return Reason(Kind.DUPLICATE, message, f"To start over, cancel {handoff.id} and retry it.")
    elif earlier:
        message = f"It was typed already (attempt {earlier[-1].audit_id})."
        return Reason(Kind.DUPLICATE, message, "If the delivery is unknown, an owner may resend it.")
    if not facts.follow_up and handoff.state not in (UNSENT | {State.UNCERTAIN} if facts.request.resend else UNSENT):
        message = f"Handoff {handoff.id} is {handoff.state}."
        return Reason(Kind.DUPLICATE, message, "`retry` makes a new handoff from one that has ended.")
    for other in (*facts.siblings, *(() if facts.request.resend else (handoff,))):
        if other.unsettled:
            next_step = f"Look at its pane, then settle it with `/handoff cancel {other.id}`."
            return Reason(Kind.DUPLICATE, f"Whether {other.id} reached its agent is unknown.", next_step)
    return None


def _check_item_is_free(facts: Facts) -> Reason | None:
    handoff = facts.handoff
    if facts.follow_up or handoff.is_part:
        return None
    for other in facts.siblings:
        if not other.is_label_made or other.created_at > handoff.created_at:
            continue
        # A draft of the label's that nobody has confirmed must not hold up one that an owner has.
        if other.state in UNFINISHED - {State.DRAFTED} and (
            other.reached_agent or other.created_at < handoff.created_at
        ):
            message = f"Handoff {other.id} on this item is {other.state}."
            return Reason(WaitKind.ITEM_BUSY, message, "Wait until it is completed, or cancel it.")
        if other.state is State.CANCELLED and other.mid_turn:
            message = f"`{other.agent}` is still in the turn of the cancelled handoff {other.id}."
            return Reason(WaitKind.ITEM_BUSY, message, "Wait, or interrupt it in its pane.")
    return None


def needs_new_context(handoff: Handoff, sighting: Sighting) -> bool:
    """Tell whether a retry meets an agent whose context is full. That agent is then given a fresh one first."""
    is_retry = handoff.state in UNSENT and handoff.source.retried_by is not None
    return is_retry and sighting.fault is ModelFault.FULL_CONTEXT


def _agent_rows(facts: Facts, candidate: Candidate) -> dict[str, Reason | None]:
    may_merge = "merge" in facts.handoff.brief.allowed_actions and not facts.follow_up
    rows = {
        "session": agent_checks.presence(candidate, facts.handoff.session),
        "merge": agent_checks.author_merge(candidate, facts.pulls) if may_merge else None,
    }
    if candidate.sighting is None:
        assert candidate.place
        rows["workspace"] = agent_checks.workspace(candidate, facts.task.repo)
        rows["agent"] = agent_checks.room(candidate.place, starts=True)
    elif isinstance(candidate.sighting, Sighting) and not rows["session"]:
        past_limit = facts.follow_up.kind == "reply" if facts.follow_up else facts.handoff.target.past_limit
        past_fault = facts.follow_up is not None or needs_new_context(facts.handoff, candidate.sighting)
        rows["agent"] = agent_checks.availability(candidate, past_limit=past_limit, past_fault=past_fault)
        if (reason := rows["agent"]) and reason.kind in (WaitKind.WORKER_UNAVAILABLE, WaitKind.MODEL_FAULT):
            go_on = f"If that has passed, use `/handoff reply {facts.handoff.id} continue`."
            rows["agent"] = replace(reason, next_step=f"{reason.next_step} {go_on}")
        if candidate.place and not rows["agent"]:
            rows["agent"] = agent_checks.room(candidate.place, starts=False)
        at_rest = not candidate.holding and candidate.sighting.state is not AgentState.WORKING
        rows["workspace"] = agent_checks.workspace(candidate, facts.task.repo) or (
            agent_checks.tidiness(candidate) if at_rest else None
        )
    return rows
