"""From `completed` to `verified`: each criterion, and the evidence checked again."""

from collections.abc import Sequence
from typing import Any

from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.evidence import verdict
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.items import Item
from bot.domain.operations import steps
from bot.domain.refs import repo_of
from bot.domain.roles import Caller
from bot.flows.agents import artifacts
from bot.flows.handoffs import transitions
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import item_lease
from bot.flows.service import Service
from bot.flows.steps import agent_steps, evidence


def verify(service: Service, caller: Caller, given: steps.Verify) -> Handoff:
    summary = clean("summary", given.summary)
    with service.store.read() as tx:
        handoff = agent_steps.load(tx, caller, given.id)
    agent_steps.require(handoff, caller, "verify")
    if handoff.is_part:
        raise invalid("A review or a round is not verified by itself.", f"Verify {handoff.brief.parent}.")
    numbers = set(range(1, len(handoff.brief.acceptance) + 1))
    if unknown := set(given.criteria) - numbers:
        raise invalid(f"There is no criterion {min(unknown)}; they are numbered 1 to {len(numbers)}.")
    if not given.accept_all_criteria and (left := sorted(numbers - set(given.criteria))):
        missing = [f"criterion {number}" for number in left]
        next_step = "Name each with --criterion N, or all with --accept-all-criteria."
        message = f"Not confirmed: {', '.join(missing[:20])}."
        raise Refusal(Kind.INVALID_INPUT, message, next_step, missing=missing, state=handoff.state)
    with item_lease(service, handoff.task):
        return _conclude(service, caller, handoff.id, service.reads.item(handoff.task), summary)


def by_merge(service: Service, handoff: Handoff, item: Item) -> None:
    """Under `verify = "merge"`, an approver's merge of the green pull request is the verification."""
    rule = transitions.rule_of(service, handoff)
    if not rule or rule.verify != "merge" or handoff.work.missing or handoff.work.violations:
        return
    assert handoff.approval
    approvers = Approvers(service, repo_of(handoff.task))
    for merger in (pull.merged_by for pull in handoff.work.pulls):
        is_person = merger and not verdict.is_agent_login(service.policy, merger.login)
        if merger and is_person and approvers.basis(handoff.approval.label, merger):
            try:
                _conclude(service, Caller.on_github(merger.login), handoff.id, item, "Verified by the merge.")
            except Refusal as refusal:
                if refusal.kind != Kind.UNVERIFIED:
                    raise
            return


def _conclude(service: Service, caller: Caller, handoff_id: str, item: Item, summary: str) -> Handoff:
    with service.store.read() as tx:
        judged = tx.handoffs.get(handoff_id)
        siblings = tx.handoffs.of_task(judged.task)
    findings = evidence.examine(service, judged, item, siblings)
    changes = artifacts.differences(service, judged.work.evidence.artifacts if judged.work.evidence else ())
    with service.store.write() as tx:
        handoff = tx.handoffs.get(handoff_id)
        agent_steps.require(handoff, caller, "verify")
        if handoff.work.evidence != judged.work.evidence:
            raise Refusal(Kind.BUSY, "The evidence changed while it was being checked.", "Look at it again.")
        handoff.work.changed_artifacts = changes
        evidence.apply(service, tx, handoff, findings)
        violation = verdict.violation_reason(handoff)
        missing = [*changes, *handoff.work.missing, *([] if caller.is_owner else _unreviewed(handoff, siblings))]
        if not missing and (caller.is_owner or not violation):
            handoff.work.verified_by = caller.name
            unchecked = [pull.ref for pull in handoff.work.pulls if not pull.checks]
            proof: dict[str, Any] = {"evidence_ref": verdict.evidence_ref(handoff), "without_checks": unchecked}
            override = [violation.message] if violation else []
            transitions.take(service, tx, handoff, "verify", caller.name, summary=summary, override=override, **proof)
            return handoff
        transitions.save(service, tx, handoff)
    details = {"missing": missing, "state": handoff.state, "work_verdict": "unverified"}
    if violation and not missing:
        raise Refusal.of(violation, **details)
    kind = Kind.ARTIFACTS_CHANGED if changes and not caller.login else Kind.UNVERIFIED
    message = f"Not verified: {'; '.join(missing)}."
    raise Refusal(kind, message, "Put that right and verify again, or send it back with `revise`.", **details)


def _unreviewed(handoff: Handoff, siblings: Sequence[Handoff]) -> list[str]:
    """A reviewing agent vouches only for the commit that it was sent."""
    reviews = [(part, part.brief.review.head) for part in handoff.parts_among(siblings) if part.brief.review]
    heads = {head for part, head in reviews if part.written and part.state in (*WITH_AGENT, State.COMPLETED)}
    unreviewed = (pull for pull in handoff.work.pulls if reviews and pull.head not in heads)
    return [f"a review of commit {pull.head[:12]} of {pull.ref}" for pull in unreviewed]
