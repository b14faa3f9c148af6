"""Seeing sent work through: its evidence, approvers' reviews, red checks, a second agent's review, and the merge."""

import math
from collections.abc import Sequence

from bot.domain.authorization import labels
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.briefs.brief import ReviewOf
from bot.domain.errors import Kind, Reason
from bot.domain.evidence import authorship, next_steps, verdict
from bot.domain.evidence.reviews import quoted
from bot.domain.handoffs.handoff import Draft, Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.items import Actor, PullRequest, Review
from bot.domain.policy.model import Rule
from bot.domain.posts import comments
from bot.domain.posts.write import own_comment
from bot.domain.roles import Caller
from bot.flows.handoffs import transitions
from bot.flows.passkeys import holding
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.flows.steps import evidence, follow_ups, verify
from bot.store.database import Transaction


def follow_work(service: Service, snapshot: ItemSnapshot) -> float | None:
    """Gives the seconds after which time alone calls for another look."""
    with service.store.read() as tx:
        siblings = tx.handoffs.of_task(snapshot.item.ref)
    waits = []
    for handoff in siblings:
        if not handoff.is_part and (handoff.awaits_evidence or handoff.state is State.COMPLETED):
            waits.append(_examine(service, snapshot, handoff, siblings))
        if handoff.state in WITH_AGENT and not handoff.is_round:
            waits.append(_silence(service, handoff.id, snapshot.now))
    return min(filter(None, waits), default=None)


def _examine(service: Service, snapshot: ItemSnapshot, judged: Handoff, siblings: Sequence[Handoff]) -> float | None:
    findings = evidence.examine(service, judged, snapshot.item, siblings)
    open_pulls = [pull for pull in findings.pulls if pull.is_open and judged.task in (pull.ref, *pull.closes)]
    reviews = [
        review
        for review in follow_ups.approvers_reviews(service, snapshot, judged, open_pulls)
        if _asks_for_rework(service, judged, review)
    ]
    unverified = verify.unverified_merge(service, judged, findings.pulls)
    closer = _closer(service, findings.abandoned[-1]) if findings.abandoned else None
    edits = [edit for edit in snapshot.item.edits if judged.written and edit.at >= int(judged.written[0].at)]
    approvers = Approvers(service, snapshot.repo)
    is_edited = _text_differs(snapshot, judged) and any(approvers.general(edit.actor) for edit in edits)
    closed_by_approver = bool(approvers.general(closer))
    approval = judged.approval
    withdrawn = approval and approval.item == judged.task and labels.withdrawn(snapshot.item, approval)
    rule = transitions.rule_of(service, judged) if snapshot.item.is_open and not withdrawn else None
    needs_passkey = holding.is_needed(service, judged)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(judged.id)
        if handoff.work.evidence != judged.work.evidence:
            return None  # the report that changed it has asked for another look
        evidence.apply(service, tx, handoff, findings)
        if is_edited and handoff.live and not handoff.work.remarks:
            handoff.work.remarks = [next_steps.unsent_edit(handoff)]
            transitions.save(service, tx, handoff)
        abandoned = findings.abandoned[-1] if findings.abandoned and handoff.live else None
        if abandoned and not _may_open_another(handoff, abandoned, closer, snapshot.now):
            handoff.wait.dismissed = closed_by_approver  # who needs no telling
            message = f"Its pull request {abandoned.ref} was closed without being merged."
            reason = Reason(Kind.PULL_CLOSED, message, "To have it done anew, comment `/handoff retry`.")
            transitions.take(service, tx, handoff, "drop_pull", reason=reason)
        asker = reviews[0].author if reviews else None
        if rule and asker and handoff.state in (*WITH_AGENT, State.COMPLETED):
            own = [review for review in reviews if review.author == asker]
            caller = Caller.on_github(asker.login)
            if held := follow_ups.rework(service, tx, handoff, caller, own, open_pulls, needs_passkey=needs_passkey):
                text = comments.explanation(holding.waits(service, held).reason)
                tx.writes.add_once(own_comment(f"held:{held.id}", handoff.task, text, handoff_id=handoff.id), tx.jobs)
        if handoff.state is State.COMPLETED:
            if snapshot.now < (until := next_steps.push_may_show_until(handoff, open_pulls)):
                return max(until - tx.now, 0.1)
            _move_on(service, tx, handoff, rule, open_pulls, unverified, needs_passkey=needs_passkey)
        _void_stale_reviews(service, tx, handoff)
    return next_steps.look_again_in(handoff, open_pulls, tx.now)


def _asks_for_rework(service: Service, handoff: Handoff, review: Review) -> bool:
    """Not a plain review with nothing in it, nor one that an agent may have written under the approver's login."""
    shared = review.author is not None and logins.is_an_agents(service, review.author.login)
    if shared and authorship.was_mid_turn(handoff, review.at):
        return False
    return review.state == "changes_requested" or bool(quoted([review], []))


def _text_differs(snapshot: ItemSnapshot, handoff: Handoff) -> bool:
    approval = handoff.approval
    return bool(approval and approval.item == handoff.task and approval.content_digest != snapshot.item.content_digest)


def _closer(service: Service, pull: PullRequest) -> Actor | None:
    closings = [event for event in service.reads.item(pull.ref).events if event.action == "closed"]
    return closings[-1].actor if closings else None


def _may_open_another(handoff: Handoff, pull: PullRequest, closer: Actor | None, read_at: float) -> bool:
    """An agent that closes its own pull request has until the end of its turn."""
    attempt = handoff.last_attempt
    return closer == pull.author and attempt is not None and read_at < (attempt.turn_ended_at or math.inf)


def _move_on(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    rule: Rule | None,
    pulls: Sequence[PullRequest],
    unverified: Reason | None,
    *,
    needs_passkey: bool,
) -> None:
    reason = unverified
    if conflicting := next((pull for pull in pulls if pull.conflicts), None):
        next_step = f"Resolve it yourself, or send it back with `/handoff revise {handoff.id} TEXT`."
        reason = Reason(Kind.MERGE_CONFLICT, f"{conflicting.ref} conflicts with its base branch.", next_step)
    elif red := next((pull for pull in pulls if pull.deciding_checks("failed")), None):
        rounds = handoff.messages.count("ci")
        if not rule or rounds >= rule.fix_ci or red.head in handoff.work.reworked_heads or handoff.is_loop:
            tried = f" after {rounds} round(s) of fixes" if rounds else ""
            next_step = f"Fix them yourself, or send them back with `/handoff revise {handoff.id}`."
            reason = Reason(Kind.CHECKS_FAILING, f"Checks of {red.ref} are failing{tried}.", next_step)
        elif not red.deciding_checks("pending"):
            return follow_ups.fix_checks(service, tx, handoff, red, needs_passkey=needs_passkey)
    elif rule and rule.then and pulls:
        reason = _second_opinion(service, tx, handoff, rule, pulls[0])
    elif rule and pulls:
        reason = next_steps.ready_for_review(
            handoff, pulls, tx.now, merge_verifies=rule.verify == "merge" and not needs_passkey
        )
    reason = verdict.violation_reason(handoff) or reason
    if reason != handoff.reason and not (reason is None and handoff.waits_on(Kind.CONDITION_MET)):
        transitions.note_wait(tx, handoff, reason)
        transitions.save(service, tx, handoff)
    return None


def _reviews_of(tx: Transaction, handoff: Handoff) -> list[Handoff]:
    return [part for part in handoff.parts_among(tx.handoffs.of_task(handoff.task)) if part.brief.review]


def _second_opinion(
    service: Service, tx: Transaction, handoff: Handoff, rule: Rule, pull: PullRequest
) -> Reason | None:
    assert rule.then
    earlier = _reviews_of(tx, handoff)
    review = earlier[-1] if earlier else None
    reviewed_head = review and review.brief.review and review.brief.review.head
    if review and reviewed_head == pull.head and not review.waits_on(Kind.REVIEW_STALE):
        if review.state is State.COMPLETED:
            next_step = f"Merge {pull.ref}, then use `/handoff verify {handoff.id} all`."
            message = f"`{review.agent}` has passed commit `{pull.head[:12]}`, and has not merged it."
            return Reason(Kind.NEEDS_MERGE, message, next_step)
        if review.live:
            return None
        if (note := tx.notes.last_summary(review.id)) and note not in tx.notes.of_handoff(handoff.id):
            tx.notes.add(None, handoff.id, note)
        again = f"have it reviewed again with `/handoff retry {review.id}`"
        next_step = f"Send it back with `/handoff revise {handoff.id} TEXT`, or {again}."
        return Reason(Kind.REVIEW_FAILED, f"The review by `{review.agent}` is {review.state}.", next_step)
    changes = {
        "review": ReviewOf(handoff_id=handoff.id, pull=pull.ref, url=pull.url, head=pull.head),
        "allowed_actions": rule.then.allowed_actions,
        "parent": handoff.id,
        **dict.fromkeys(("verifier", "loop", "only_agent", "handover", "packet", "continues")),
        **dict.fromkeys(("depends_on", "artifacts"), ()),
        **dict.fromkeys(("branch", "base", "left_behind"), ""),
        "new_branch": False,
    }
    draft = Draft.of(handoff.brief.model_copy(update=changes), f"review:{len(earlier) + 1}", rule.then.agent)
    transitions.create(service, tx, handoff.part(draft, tx.now))
    return None


def _void_stale_reviews(service: Service, tx: Transaction, handoff: Handoff) -> None:
    heads = {pull.head for pull in handoff.work.pulls}
    for review in _reviews_of(tx, handoff):
        assert review.brief.review
        outdated = review.brief.review.head not in heads or handoff.state in WITH_AGENT
        if outdated and handoff.live and (review.live or review.state is State.COMPLETED):
            message = "The work has changed since this review was drafted."
            reason = Reason(Kind.REVIEW_STALE, message, "Stop it. The new commit gets a review of its own.")
            transitions.take(service, tx, review, "supersede", reason=reason)


def _silence(service: Service, handoff_id: str, read_at: float) -> float | None:
    """A turn that has ended with no report, no question and no pull request calls the owner."""
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        attempt = handoff.last_attempt
        ended = attempt.turn_ended_at if attempt and attempt.turn_observed else None
        if ended is None or handoff.state not in WITH_AGENT or handoff.reason or handoff.follow_up:
            return None
        if read_at < (until := ended + next_steps.REPORT_GRACE):
            return max(until - tx.now, 0.1)
        choice = f"Use `/handoff reply {handoff.id} TEXT` to prompt it, or `/handoff cancel {handoff.id}`."
        message = f"`{handoff.agent}` ended its turn with no report."
        transitions.note_wait(tx, handoff, Reason(Kind.NO_REPORT, message, f"Look at its pane. {choice}"))
        transitions.save(service, tx, handoff)
    return None
