"""From `completed` to `verified`: each criterion, and the evidence checked again."""

from collections.abc import Sequence
from typing import Any

from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.evidence import next_steps, verdict
from bot.domain.handoffs import completed_work, stacked_work
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.items import Actor, PullRequest
from bot.domain.operations import steps
from bot.domain.refs import repo_of
from bot.domain.roles import Caller
from bot.flows.agents import artifacts
from bot.flows.handoffs import transitions
from bot.flows.passkeys import unsigned_acts
from bot.flows.policy import logins
from bot.flows.policy.approvers import Approvers
from bot.flows.sending.dispatch import item_lease
from bot.flows.service import Service
from bot.flows.steps import agent_steps, evidence


def verify(service: Service, caller: Caller, given: steps.Verify) -> Handoff:
    """Verify completed work, if the caller names every criterion and the evidence holds."""
    if caller.login and logins.is_an_agents(service, caller.login):
        message = "An agent acts under this login too, so its comment verifies nothing."
        raise Refusal(Kind.FORBIDDEN, message, f"Run `coordinator verify {given.id}` with the owner's token.")
    summary = clean("summary", given.summary)
    with service.store.read() as tx:
        handoff = agent_steps.load(tx, caller, given.id)
    agent_steps.require(handoff, caller, "verify")
    if handoff.is_part:
        raise invalid("A review or a round is not verified by itself.", f"Verify {handoff.brief.parent}.")
    if given.override and not caller.is_owner:
        raise Refusal(Kind.FORBIDDEN, "Only an owner can verify past a check.", "Ask an owner, or wait for the checks.")
    numbers = set(range(1, len(handoff.brief.acceptance) + 1))
    if unknown := set(given.criteria) - numbers:
        raise invalid(f"There is no criterion {min(unknown)}; they are numbered 1 to {len(numbers)}.")
    if not given.accept_all_criteria and (left := sorted(numbers - set(given.criteria))):
        missing = [f"criterion {number}" for number in left]
        next_step = "Name each with --criterion N, or all with --accept-all-criteria."
        message = f"Not confirmed: {', '.join(missing[:20])}."
        raise Refusal(Kind.INVALID_INPUT, message, next_step, missing=missing, state=handoff.state)
    return _conclude(service, caller, handoff.id, summary, override=given.override)


def by_merge(service: Service, ref: str) -> None:
    """Under `verify = "merge"`, an approver's merge of the green pull request is the verification."""
    with service.store.read() as tx:
        merged = [handoff for handoff in tx.handoffs.of_task(ref) if transitions.awaits_merge_check(service, handoff)]
    for handoff in merged:
        if not unsigned_acts.is_needed(service, handoff) and (merger := _approving_merger(service, handoff)):
            try:
                _conclude(service, Caller.on_github(merger.login), handoff.id, "Verified by the merge.")
            except Refusal as refusal:
                if refusal.kind not in (Kind.UNVERIFIED, Kind.INVALID_STATE):
                    raise


def _approving_merger(service: Service, handoff: Handoff) -> Actor | None:
    assert handoff.approval
    approvers, label = Approvers(service, repo_of(handoff.task)), handoff.approval.label
    mergers = (pull.merged_by for pull in handoff.work.pulls if pull.merged_by)
    people = (merger for merger in mergers if not logins.is_an_agents(service, merger.login))
    return next((merger for merger in people if approvers.basis(label, merger)), None)


def unverified_merge(service: Service, handoff: Handoff, pulls: Sequence[PullRequest]) -> Reason | None:
    """Why the merge that was to verify the work does not, unless an agent is its verifier."""
    rule, merged = transitions.rule_of(service, handoff), [pull for pull in pulls if pull.merged_at]
    if not (rule and rule.verify == "merge" and merged and handoff.approval) or handoff.brief.verifier:
        return None
    merger = merged[-1].merged_by
    by_approver = bool(Approvers(service, repo_of(handoff.task)).basis(handoff.approval.label, merger))
    shared = bool(merger and logins.is_an_agents(service, merger.login)) or unsigned_acts.is_needed(service, handoff)
    return next_steps.merge_verified_nothing(handoff, merged[-1], by_approver=by_approver, shared=shared)


def _conclude(service: Service, caller: Caller, handoff_id: str, summary: str, *, override: bool = False) -> Handoff:
    with service.store.read() as tx:
        judged = tx.handoffs.get(handoff_id)
    # Artifacts may be of any size, so the item's lease is taken only afterwards.
    changes = artifacts.differences(service, judged.work.evidence.artifacts if judged.work.evidence else ())
    with item_lease(service, judged.task):
        return _judge(service, caller, judged, changes, summary, override=override)


def _judge(
    service: Service, caller: Caller, judged: Handoff, changes: list[str], summary: str, *, override: bool
) -> Handoff:
    with service.store.read() as tx:
        siblings = tx.handoffs.of_task(judged.task)
    findings = evidence.examine(service, judged, service.reads.item(judged.task), siblings)
    with service.store.write() as tx:
        handoff = tx.handoffs.get(judged.id)
        agent_steps.require(handoff, caller, "verify")
        if handoff.work.evidence != judged.work.evidence:
            raise Refusal(Kind.BUSY, "The evidence changed while it was being checked.", "Look at it again.")
        handoff.work.changed_artifacts = changes
        evidence.apply(service, tx, handoff, findings)
        violation = completed_work.violation(handoff)
        missing = [*changes, *handoff.work.missing, *([] if caller.is_owner else _unreviewed(handoff, siblings))]
        red = [fault for pull in handoff.work.pulls for fault in verdict.check_faults(pull)]
        if stacked_work.trouble(handoff):  # the owner may have brought it to the trunk in a way that leaves no proof
            red += filter(None, [stacked_work.landing_fault(handoff)])
        missing = [gap for gap in missing if not (override and gap in red)]
        if not missing and (caller.is_owner or not violation):
            handoff.work.unchecked += [f"An owner verified it although {fault}." for fault in red]
            handoff.work.verified_by = caller.name
            unchecked = [pull.ref for pull in handoff.work.pulls if not pull.checks]
            proof: dict[str, Any] = {"evidence_ref": verdict.evidence_ref(handoff), "without_checks": unchecked}
            past = [*red, *([violation.message] if violation else [])]
            transitions.take(service, tx, handoff, "verify", caller.name, summary=summary, override=past, **proof)
            return handoff
        transitions.save(service, tx, handoff)
    details = {"missing": missing, "state": handoff.state, "work_verdict": "unverified"}
    if violation and not missing:
        raise Refusal.of(violation, **details)
    kind = Kind.ARTIFACTS_CHANGED if changes and not caller.login else Kind.UNVERIFIED
    next_step = "Put that right and verify again, or send it back with `revise`."
    if set(missing) <= set(red):
        how = f"`/handoff verify {handoff.id} all override`" if caller.login else "`--override`"
        next_step += f" An owner can verify past that, on the record, with {how}."
    raise Refusal(kind, f"Not verified: {'; '.join(missing)}.", next_step, **details)


def _unreviewed(handoff: Handoff, siblings: Sequence[Handoff]) -> list[str]:
    """A reviewing agent vouches only for the commit that it was sent."""
    reviews = [(part, part.brief.review.head) for part in handoff.parts_among(siblings) if part.brief.review]
    heads = {head for part, head in reviews if part.written and part.state in (*WITH_AGENT, State.COMPLETED)}
    unreviewed = (pull for pull in handoff.work.pulls if reviews and pull.head not in heads)
    return [f"a review of commit {pull.head[:12]} of {pull.ref}" for pull in unreviewed]
