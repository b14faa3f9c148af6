"""A second agent's review of completed work, under a rule's `then`."""

from typing import Any

from bot.domain.briefs.brief import ReviewOf
from bot.domain.errors import EndKind, Reason, WaitKind
from bot.domain.handoffs import completed_work
from bot.domain.handoffs.handoff import Draft, Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.items import PullRequest
from bot.flows.handoffs import transitions
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job


def _reviews_of(tx: Transaction, handoff: Handoff) -> list[Handoff]:
    return [part for part in handoff.parts_among(tx.handoffs.of_task(handoff.task)) if part.brief.review]


def how_it_stands(tx: Transaction, handoff: Handoff, pull: PullRequest) -> dict[str, Any]:
    """Give the fields of an `Outlook` that say how the review of a pull request's newest commit stands."""
    review = next(reversed(_reviews_of(tx, handoff)), None)
    reviewed_head = review and review.brief.review and review.brief.review.head
    if not review or reviewed_head != pull.head or review.waits_on(EndKind.REVIEW_STALE):
        return {"review_is_due": True}
    if review.live:
        return {"is_in_review": True}
    if review.state is State.COMPLETED:
        message = f"`{review.agent}` has passed commit `{pull.head[:12]}`, and has not merged it."
        next_step = f"Merge {pull.ref}, then use `/handoff verify {handoff.id} all`."
        return {"review_result": Reason(WaitKind.NEEDS_MERGE, message, next_step)}
    if (note := tx.notes.last_summary(review.id)) and note not in tx.notes.of_handoff(handoff.id):
        tx.notes.add(None, handoff.id, note)
    again = f"have it reviewed again with `/handoff retry {review.id}`"
    message = f"The review by `{review.agent}` is {review.state}."
    next_step = f"Send it back with `/handoff revise {handoff.id} TEXT`, or {again}."
    return {"review_result": Reason(WaitKind.REVIEW_FAILED, message, next_step)}


def start_review(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """Queue a brief for the rule's second agent to review the newest commit."""
    rule = transitions.rule_of(service, handoff)
    outlook = handoff.work.outlook
    if not rule or not rule.then or not outlook:  # the policy has changed since the pull request was read
        return tx.jobs.add(Job("item", handoff.task))
    pull = completed_work.open_pulls(handoff)[0]
    changes = {
        "review": ReviewOf(handoff_id=handoff.id, pull=pull.ref, url=pull.url, head=pull.head),
        "allowed_actions": rule.then.allowed_actions,
        "parent": handoff.id,
        **dict.fromkeys(("verifier", "loop", "only_agent", "handover", "packet", "continues")),
        **dict.fromkeys(("depends_on", "artifacts", "asked"), ()),
        **dict.fromkeys(("branch", "base", "left_behind"), ""),
        "new_branch": False,
    }
    origin = f"review:{len(_reviews_of(tx, handoff)) + 1}"
    draft = Draft.of(handoff.brief.model_copy(update=changes), origin, rule.then.agent)
    transitions.create(service, tx, handoff.part(draft, tx.now))
    handoff.work.outlook = outlook.model_copy(update={"review_is_due": False, "is_in_review": True})
    return transitions.save(service, tx, handoff)


def void_stale_reviews(service: Service, tx: Transaction, handoff: Handoff) -> None:
    """End each review of a commit that is no longer the work's newest."""
    heads = {pull.head for pull in handoff.work.pulls}
    for review in _reviews_of(tx, handoff):
        assert review.brief.review
        outdated = review.brief.review.head not in heads or handoff.state in WITH_AGENT
        if outdated and handoff.live and (review.live or review.state is State.COMPLETED):
            message = "The work has changed since this review was drafted."
            reason = Reason(EndKind.REVIEW_STALE, message, "Stop it. The new commit gets a review of its own.")
            transitions.take(service, tx, review, "supersede", reason=reason)
