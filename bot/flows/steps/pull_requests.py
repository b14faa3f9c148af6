"""Seeing sent work through: its evidence, approvers' reviews, red checks, a second agent's review, and the merge."""

import math
from collections.abc import Sequence

from bot.domain.authorization import labels
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.errors import EndKind, Reason, WaitKind
from bot.domain.evidence import authorship, next_steps
from bot.domain.evidence.reviews import is_settled, quoted
from bot.domain.handoffs import completed_work, waiting
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.handoffs.observations import Outlook
from bot.domain.items import Actor, PullRequest, Review
from bot.domain.policy.model import Rule
from bot.domain.posts import comments
from bot.domain.posts.write import own_comment
from bot.domain.roles import Caller
from bot.flows.handoffs import transitions
from bot.flows.passkeys import unsigned_acts
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.flows.steps import evidence, follow_ups, second_opinions, verify
from bot.store.database import Transaction


def follow_work(service: Service, snapshot: ItemSnapshot) -> float | None:
    """Examine the evidence of each of an item's sent handoffs, and note turns that ended in silence.

    Gives the seconds after which time alone calls for another look.
    """
    with service.store.read() as tx:
        siblings = tx.handoffs.of_task(snapshot.item.ref)
    waits = []
    for handoff in siblings:
        if not handoff.is_part and (handoff.awaits_evidence or handoff.state is State.COMPLETED):
            waits.append(_examine_work(service, snapshot, handoff, siblings))
        if handoff.state in WITH_AGENT and not handoff.is_round:
            waits.append(_note_silence(service, handoff.id, snapshot.now))
    return min(filter(None, waits), default=None)


def _examine_work(
    service: Service, snapshot: ItemSnapshot, judged: Handoff, siblings: Sequence[Handoff]
) -> float | None:
    findings = evidence.examine(service, judged, snapshot.item, siblings)
    open_pulls = [pull for pull in findings.pulls if pull.is_open and judged.task in (pull.ref, *pull.closes)]
    reviews = [
        review
        for review in follow_ups.approvers_reviews(service, snapshot, judged, open_pulls)
        if _asks_for_rework(service, judged, review)
    ]
    unverified = verify.unverified_merge(service, judged, findings.pulls)
    closer = _find_closer(service, findings.abandoned[-1]) if findings.abandoned else None
    edits = [edit for edit in snapshot.item.edits if judged.written and edit.at >= int(judged.written[0].at)]
    approvers = Approvers(service, snapshot.repo)
    is_edited = _text_differs(snapshot, judged) and any(approvers.general(edit.actor) for edit in edits)
    closed_by_approver = bool(approvers.general(closer))
    approval = judged.approval
    withdrawn = approval and approval.item == judged.task and labels.withdrawn(snapshot.item, approval)
    rule = transitions.rule_of(service, judged) if snapshot.item.is_open and not withdrawn else None
    needs_passkey = unsigned_acts.is_needed(service, judged)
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
            handoff.dismissed = closed_by_approver  # who needs no telling
            message = f"Its pull request {abandoned.ref} was closed without being merged."
            reason = Reason(EndKind.PULL_CLOSED, message, "To have it done anew, comment `/handoff retry`.")
            transitions.take(service, tx, handoff, "drop_pull", reason=reason)
        asker = reviews[0].author if reviews else None
        if rule and asker and handoff.state in (*WITH_AGENT, State.COMPLETED):
            own = [review for review in reviews if review.author == asker]
            caller = Caller.on_github(asker.login)
            if held := follow_ups.rework(service, tx, handoff, caller, own, open_pulls, needs_passkey=needs_passkey):
                text = comments.explanation(unsigned_acts.waits(service, held).reason)
                tx.writes.add_once(own_comment(f"held:{held.id}", handoff.task, text, handoff_id=handoff.id), tx.jobs)
        second_opinions.void_stale_reviews(service, tx, handoff)
        if handoff.state is State.COMPLETED:
            if snapshot.now < (until := next_steps.push_may_show_until(handoff, open_pulls)):
                return max(until - tx.now, 0.1)
            _note_outlook(service, tx, handoff, rule, unverified, needs_passkey)
    return next_steps.look_again_in(handoff, open_pulls, tx.now)


def _asks_for_rework(service: Service, handoff: Handoff, review: Review) -> bool:
    """Tell whether a review sends the work back.

    A plain review with nothing in it does not, nor one whose threads are all resolved, nor one that an
    agent may have written under the approver's login.
    """
    shared = review.author is not None and logins.is_an_agents(service, review.author.login)
    if shared and authorship.was_mid_turn(handoff, review.at):
        return False
    with service.store.read() as tx:
        is_recent = review.at >= int(tx.meta.plain_words_since.get())
    if review.state == "changes_requested":
        return not is_settled(review)
    return is_recent and bool(quoted([review], []))


def _text_differs(snapshot: ItemSnapshot, handoff: Handoff) -> bool:
    approval = handoff.approval
    return bool(approval and approval.item == handoff.task and approval.content_digest != snapshot.item.content_digest)


def _find_closer(service: Service, pull: PullRequest) -> Actor | None:
    closings = [event for event in service.reads.item(pull.ref).events if event.action == "closed"]
    return closings[-1].actor if closings else None


def _may_open_another(handoff: Handoff, pull: PullRequest, closer: Actor | None, read_at: float) -> bool:
    """Tell whether the agent may still open another pull request in the place of a closed one.

    An agent that closes its own pull request has until the end of its turn.
    """
    attempt = handoff.last_attempt
    return closer == pull.author and attempt is not None and read_at < (attempt.turn_ended_at or math.inf)


def _note_outlook(
    service: Service,
    tx: Transaction,
    handoff: Handoff,
    rule: Rule | None,
    unverified: Reason | None,
    needs_passkey: bool,
) -> None:
    """Store what else decides how completed work goes on. `rule` is None unless its label still covers it."""
    pulls = completed_work.open_pulls(handoff)
    # It stays ready while GitHub tries the merge with a base that moved.
    was_ready = handoff.waits_on(WaitKind.NEEDS_MERGE)
    outlook = Outlook(
        is_covered=rule is not None,
        is_final=was_ready or not next_steps.look_again_in(handoff, pulls, tx.now),
        needs_passkey=needs_passkey,
        merge_verifies=bool(rule and rule.verify == "merge" and not needs_passkey),
        unverified=unverified,
        reviewer_may_merge=bool(rule and rule.then and "merge" in rule.then.allowed_actions),
        **(second_opinions.how_it_stands(tx, handoff, pulls[0]) if rule and rule.then and pulls else {}),
    )
    if outlook != handoff.work.outlook:
        handoff.work.outlook = outlook
        transitions.save(service, tx, handoff)


def _note_silence(service: Service, handoff_id: str, read_at: float) -> float | None:
    """Note a turn that has ended with no report, no question and no pull request, once GitHub was read after it."""
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        attempt = handoff.last_attempt
        if not attempt or not attempt.turn_observed or attempt.turn_ended_at is None or handoff.state not in WITH_AGENT:
            return None
        if waiting.plain_obstacle(handoff) or handoff.is_asking or handoff.follow_up:
            return None
        if read_at < (until := attempt.turn_ended_at + next_steps.REPORT_GRACE):
            return max(until - tx.now, 0.1)
        attempt.is_silent = True
        transitions.save(service, tx, handoff)
    return None
