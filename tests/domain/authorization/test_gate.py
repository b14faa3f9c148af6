"""Each row of the gate: what passes it, and that a refusal fails that row alone."""

from dataclasses import replace

from bot.domain.agents import AgentState
from bot.domain.authorization.gate import gate, lacks_authority
from bot.domain.authorization.labels import Basis
from bot.domain.authorization.request import SendRequest
from bot.domain.errors import Kind, WaitKind
from bot.domain.handoffs.lifecycle import State
from bot.domain.operations.results import CHECKS
from tests.support.facts import (
    COORDINATOR,
    DECISION,
    EVENT_ID,
    LABEL,
    LABELED_AT,
    OUTSIDER,
    REPO,
    REVIEW,
    ROUND,
    SENT_AT,
    approval,
    attempt,
    brief,
    candidate,
    confirmation,
    edit,
    event,
    facts,
    follow_up,
    handoff,
    notice,
    offer,
    packet,
    policy,
    pull,
    reason,
    says,
    sent,
    session,
    sighting,
    snapshot,
    table,
)

MISSING = Kind.AUTHORIZATION_MISSING
TRACKER = f"{REPO}#9"
AUTONOMOUS = policy({"autonomy": True})
MERGING = policy({"allowed_actions": ["merge", "comment"]})
REVIEWING = policy({"then": {"agent": "reviewer", "allowed_actions": ["merge"]}})
EDITED = snapshot(edits=[edit(1)])
RELABELED = snapshot(events=[event(), event("unlabeled", after=1), event(after=2)])


def judged(given, row, kind, words=""):
    """With no `kind`, every row passes."""
    decision = gate(given)
    assert [check.name for check in decision.checks if check.ok is False] == ([row] if kind else []), decision.reason
    says(decision.reason, kind, words)
    assert kind or all(check.ok for check in decision.checks)


def on_tracker(task=None, **fields):
    """A confirmed offer, whose label is on another item."""
    task = task or snapshot(labels=[], events=[])
    return facts(snapshot(ref=TRACKER, **fields), offer(approval=confirmation(item=TRACKER)), task=task)


def autonomous(reading=None, **fields):
    drafted = offer(**{"approval": approval("autonomy"), "by_coordinator": True} | fields)
    return facts(reading or snapshot(rules=AUTONOMOUS), drafted)


def following(kind, **fields):
    return sent(State.ACCEPTED, follow_ups=[follow_up(kind)], **fields)


def test_an_owners_label_passes_every_row_and_each_row_has_its_meaning():
    decision = gate(facts())
    assert [(check.name, check.ok) for check in decision.checks] == [(name, True) for name in CHECKS]
    assert (decision.reason, decision.candidate.name) == (None, "builder")


def test_rows_that_a_failed_one_leaves_nothing_to_judge_are_neither_passed_nor_failed():
    unjudged = [check.name for check in gate(facts(snapshot(labels=[]))).checks if check.ok is None]
    assert unjudged == ["approver", "github", "cover"]


@table(
    "given, row, kind",
    {
        "closed": (facts(snapshot(is_open=False)), "repository", MISSING),
        "no label named": (facts(label=None), "label", MISSING),
        "a label with no rule": (facts(snapshot(labels=["enhancement"]), label="enhancement"), "label", MISSING),
        "the label is off": (facts(snapshot(labels=[])), "label", MISSING),
        "an outsider's label": (facts(snapshot(events=[event(by=OUTSIDER)])), "approver", MISSING),
        "no event yet": (facts(snapshot(events=[])), "github", Kind.GH_ERROR),
        "a removal on its way": (facts(snapshot(notices=[notice("unlabeled")])), "github", Kind.GH_ERROR),
        "a hold": (facts(snapshot(labels=[LABEL, "blocked"])), "hold", WaitKind.ON_HOLD),
        "a held packet": (facts(of=handoff(of=brief(packet=packet("blocked")))), "hold", WaitKind.ON_HOLD),
        "a dependency": (
            facts(pending_dependencies={TRACKER: "which is open"}),
            "dependencies",
            WaitKind.DEPENDENCY_PENDING,
        ),
        "a waived dependency": (
            facts(of=handoff(waived_by="owner"), pending_dependencies={TRACKER: "which is open"}),
            None,
            None,
        ),
        "a damaged log": (facts(audit_fault="Record 5 is missing."), "audit", Kind.AUDIT_CORRUPT),
    },
)
def test_the_item_and_its_label_are_judged_at_every_send(given, row, kind):
    judged(given, row, kind)


@table(
    "given, row, kind",
    {
        "both in order": (on_tracker(), None, None),
        "the tracker closed": (on_tracker(is_open=False), "repository", MISSING),
        "the task closed": (on_tracker(snapshot(is_open=False)), "repository", MISSING),
        "the tracker held": (on_tracker(labels=[LABEL, "blocked"]), "hold", WaitKind.ON_HOLD),
        "the task held": (on_tracker(snapshot(labels=["blocked"])), "hold", WaitKind.ON_HOLD),
        "no approver where the task is": (on_tracker(snapshot(approvers=[])), "approver", MISSING),
        "no rule where the task is": (on_tracker(snapshot(rules=policy({"repos": ["a/b"]}))), "approver", MISSING),
    },
)
def test_a_tracker_and_its_task_must_both_pass(given, row, kind):
    judged(given, row, kind)


@table(
    "given, kind, words",
    {
        "edited since": (facts(EDITED), Kind.APPROVAL_STALE, "after the label"),
        "older than the rule": (facts(snapshot(since=LABELED_AT + 1)), MISSING, "older than"),
        "an earlier event": (facts(RELABELED), MISSING, "that covered this was removed"),
        "an earlier label of that name": (facts(snapshot(label_id=99)), MISSING, "that covered this was removed"),
        "a changed draft": (facts(of=handoff(id="0" * 16)), Kind.INVALID_INPUT, "no longer matches its id"),
        "more actions": (facts(of=handoff(of=brief(allowed_actions=["close"]))), Kind.INVALID_INPUT, "allows close"),
        "an offer": (facts(of=offer()), Kind.NOT_CONFIRMED, "No owner has confirmed"),
    },
)
def test_a_label_covers_only_its_own_text_and_its_rules_actions(given, kind, words):
    judged(given, "cover", kind, words)


@table(
    "given, kind",
    {
        "the exact target": (facts(of=offer(approval=confirmation())), None),
        "an edited item": (facts(EDITED, offer(approval=confirmation())), None),
        "a label older than the rule": (facts(snapshot(since=LABELED_AT + 1), offer(approval=confirmation())), None),
        "another target": (facts(of=offer(approval=confirmation(confirmed_target="box/%9"))), Kind.NOT_CONFIRMED),
        "the agent's name": (facts(of=offer(approval=confirmation(confirmed_target="builder"))), Kind.NOT_CONFIRMED),
        "an earlier label": (facts(RELABELED, offer(approval=confirmation())), MISSING),
        "none yet": (facts(of=handoff(State.DRAFTED, target=session(), approval=approval(None))), Kind.NOT_CONFIRMED),
        "none yet, and edited": (facts(EDITED, handoff(State.DRAFTED, approval=approval(None))), Kind.APPROVAL_STALE),
        "of a draft comment that was edited": (
            facts(of=offer(approval=confirmation(confirmed_in_comment=True)), draft_comment_intact=False),
            Kind.APPROVAL_STALE,
        ),
        "on the command line": (facts(of=offer(approval=confirmation()), draft_comment_intact=False), None),
    },
)
def test_a_confirmation_covers_the_draft_and_the_target_that_it_names(given, kind):
    judged(given, "cover", kind)


@table(
    "given, kind",
    {
        "the coordinator's draft": (autonomous(), None),
        "a rule without autonomy": (autonomous(snapshot()), Kind.NOT_CONFIRMED),
        "another's draft": (autonomous(by_coordinator=False), Kind.NOT_CONFIRMED),
        "an agent outside the rule": (autonomous(agent="reviewer"), Kind.NOT_CONFIRMED),
        "a label on a tracker": (autonomous(snapshot(ref=TRACKER, rules=AUTONOMOUS)), Kind.NOT_CONFIRMED),
        "a label older than the rule": (autonomous(snapshot(rules=AUTONOMOUS, since=LABELED_AT + 1)), MISSING),
    },
)
def test_autonomy_covers_only_the_coordinators_drafts_for_that_item_and_those_agents(given, kind):
    judged(given, "cover", kind)


def test_a_delegated_label_grants_no_autonomy():
    rules = policy({"autonomy": True}, delegation={"decision": DECISION, "labels": [LABEL]})
    record = {"delegated": {LABEL: {"decision": DECISION, "at": LABELED_AT}}}
    reading = snapshot(rules=rules, record=record, delegation=Basis("delegation"), events=[event(by=COORDINATOR)])
    judged(autonomous(reading), "cover", Kind.NOT_CONFIRMED)


@table(
    "given, row, kind",
    {
        "a reply": (facts(of=following("reply")), None, None),
        "a reply on an edited item": (facts(EDITED, following("reply")), None, None),
        "a reply with no label": (facts(snapshot(labels=[]), following("reply")), "label", MISSING),
        "rework under a later label": (facts(RELABELED, following("rework")), "cover", MISSING),
        "rework with no label": (facts(snapshot(labels=[]), following("rework")), "label", MISSING),
        "rework under a hold": (
            facts(snapshot(labels=[LABEL, "blocked"]), following("rework")),
            "hold",
            WaitKind.ON_HOLD,
        ),
        "red checks on an edited item": (facts(EDITED, following("ci")), None, None),
        "red checks under a later label": (facts(RELABELED, following("ci")), "cover", MISSING),
        "red checks under an old label": (facts(snapshot(since=LABELED_AT + 1), following("ci")), "cover", MISSING),
    },
)
def test_a_follow_up_needs_the_label_still(given, row, kind):
    judged(given, row, kind)


@table(
    "rules, actions, agent, row, kind",
    {
        "the reviewer merges": (REVIEWING, ["merge"], "reviewer", None, None),
        "the implementer merges": (REVIEWING, ["merge"], "builder", "merge", Kind.AUTHOR_MERGE),
        "more than `then` allows": (REVIEWING, ["comment"], "reviewer", "cover", Kind.INVALID_INPUT),
        "`then` is gone": (policy(), ["merge"], "reviewer", "cover", Kind.INVALID_INPUT),
    },
)
def test_a_review_has_the_actions_of_then_and_fixed_words_that_no_edit_stales(rules, actions, agent, row, kind):
    review = handoff(of=brief(review=REVIEW, allowed_actions=actions), origin="review:1")
    given = facts(snapshot(rules=rules, edits=[edit(1)]), review, candidates=[candidate(agent)], pulls=[pull()])
    judged(given, row, kind)


def doubtful(**fields):
    return sent(State.UNCERTAIN, attempts=[attempt("unknown_delivery", **fields)])


@table(
    "given, kind, words",
    {
        "after an attempt that wrote nothing": (facts(of=handoff(attempts=[attempt("agent_blocked")])), None, ""),
        "while it is being sent": (facts(of=handoff(attempts=[attempt(None)])), Kind.BUSY, "being sent"),
        "delivered": (facts(of=sent()), Kind.DUPLICATE, "typed already"),
        "perhaps delivered": (facts(of=doubtful()), Kind.DUPLICATE, "typed already"),
        "ended": (facts(of=handoff(State.CANCELLED)), Kind.DUPLICATE, "is cancelled"),
        "uncertain after a restore": (facts(of=handoff(State.UNCERTAIN)), Kind.DUPLICATE, "is uncertain"),
        "a follow-up that was typed": (
            facts(of=following("reply", attempts=[attempt(), attempt(message_id="reply-1")])),
            Kind.DUPLICATE,
            "typed already",
        ),
        "a follow-up to a brief in doubt": (
            facts(of=following("reply", attempts=[attempt("agent_prompt_stalled")])),
            Kind.DUPLICATE,
            "is unknown",
        ),
        "another of the task's is in doubt": (
            facts(siblings=[sent(State.CANCELLED, origin="", attempts=[attempt("unknown_delivery")])]),
            Kind.DUPLICATE,
            "is unknown",
        ),
    },
)
def test_a_message_is_typed_at_most_once(given, kind, words):
    judged(given, "once", kind, words)


@table(
    "work, kind",
    {
        "in doubt": (doubtful(), None),
        "the agent has moved": (doubtful(moved=True), Kind.PROBABLY_RECEIVED),
        "a late receipt": (doubtful(receipt="transcript"), Kind.PROBABLY_RECEIVED),
        "settled by an owner": (doubtful(settled=True), Kind.DUPLICATE),
        "delivered": (sent(), Kind.DUPLICATE),
        "ended": (sent(State.FAILED, attempts=[attempt("unknown_delivery")]), Kind.DUPLICATE),
    },
)
def test_an_owner_may_resend_only_what_shows_no_sign_of_having_arrived(work, kind):
    judged(facts(of=work, request=SendRequest("direct", resend=True)), "once", kind)


def earlier(make, *state, **fields):
    return make(*state, **{"origin": f"label:{EVENT_ID - 1}", "created_at": LABELED_AT - 10} | fields)


@table(
    "other, kind",
    {
        "queued": (earlier(handoff), WaitKind.ITEM_BUSY),
        "sent": (earlier(sent), WaitKind.ITEM_BUSY),
        "accepted": (earlier(sent, State.ACCEPTED), WaitKind.ITEM_BUSY),
        "cancelled in the middle of its turn": (earlier(sent, State.CANCELLED), WaitKind.ITEM_BUSY),
        "cancelled, and its turn over": (
            earlier(sent, State.CANCELLED, attempts=[attempt(turn_ended_at=SENT_AT)]),
            None,
        ),
        "cancelled before it was sent": (earlier(handoff, State.CANCELLED), None),
        "completed": (earlier(sent, State.COMPLETED), None),
        "a draft that nobody confirmed": (earlier(handoff, State.DRAFTED), None),
        "an offer": (earlier(sent, origin=""), None),
        "a later label's": (earlier(handoff, created_at=SENT_AT), None),
        "of the same moment, and queued": (earlier(handoff, created_at=handoff().created_at), None),
        "of the same moment, and sent": (earlier(sent, created_at=handoff().created_at), WaitKind.ITEM_BUSY),
    },
)
def test_an_earlier_labels_work_on_the_item_goes_first(other, kind):
    judged(facts(siblings=[other]), "item", kind, other.id)


@table("work", {"a follow-up": following("reply"), "a round": handoff(of=brief(loop=ROUND))})
def test_work_that_has_begun_does_not_wait_for_the_item(work):
    judged(facts(of=work, siblings=[earlier(sent)]), None, None)


RESTARTED = candidate(sighting=sighting(session=session(process="101:2")))
ABSENT = candidate(sighting=reason(Kind.AGENT_NOT_FOUND))
LIMITED = candidate(state=AgentState.LIMITED)
TO_MERGE = facts(snapshot(rules=MERGING), handoff(of=brief(allowed_actions=["merge"])))


@table(
    "given, agent, row, kind",
    {
        "not running": (facts(), ABSENT, "session", Kind.AGENT_NOT_FOUND),
        "restarted, and not yet bound": (facts(), RESTARTED, None, None),
        "restarted since the draft": (
            facts(of=offer(approval=confirmation())),
            RESTARTED,
            "session",
            Kind.AGENT_RESTARTED,
        ),
        "at work": (facts(), candidate(state=AgentState.WORKING), "agent", WaitKind.AGENT_BUSY),
        "at a dialog": (facts(), candidate(state=AgentState.BLOCKED), "agent", Kind.AGENT_BLOCKED),
        "at its limit": (facts(), LIMITED, "agent", WaitKind.WORKER_UNAVAILABLE),
        "at its limit, told to go on": (facts(of=following("reply")), LIMITED, None, None),
        "at its limit, with rework": (facts(of=following("rework")), LIMITED, "agent", WaitKind.WORKER_UNAVAILABLE),
        "in another repository": (facts(), candidate(repos=("acme/site",)), "workspace", WaitKind.WRONG_REPOSITORY),
        "a dirty tree": (facts(), candidate(dirty=True), "workspace", WaitKind.WORKSPACE_DIRTY),
        "dirty while at work": (facts(), candidate(state=AgentState.WORKING, dirty=True), "agent", WaitKind.AGENT_BUSY),
        "dirty with another's work": (facts(), candidate(holding=["abc"], dirty=True), "agent", WaitKind.AGENT_BUSY),
        "to merge what does not exist": (TO_MERGE, candidate(), "merge", Kind.AUTHOR_MERGE),
    },
)
def test_the_agent_must_be_there_fit_and_free(given, agent, row, kind):
    judged(replace(given, candidates=[agent]), row, kind)


def test_a_rule_with_no_agent_sends_nothing():
    judged(facts(candidates=[]), "session", Kind.AGENT_NOT_FOUND, "no agent that may take this")


READY, BUSY = {}, {"state": AgentState.WORKING}
GONE, ELSEWHERE = {"sighting": reason(Kind.AGENT_NOT_FOUND)}, {"repos": ("acme/site",)}


@table(
    "agents, chosen, queues",
    {
        "all ready": ([READY, READY, READY], "a", "abc"),
        "the first busy": ([BUSY, READY, READY], "b", "abc"),
        "all busy": ([BUSY, BUSY, BUSY], "a", "abc"),
        "one that will be ready": ([ELSEWHERE, GONE, BUSY], "c", "bc"),
        "one that may come back": ([ELSEWHERE, GONE, ELSEWHERE], "b", "b"),
    },
)
def test_a_rule_uses_the_first_of_its_agents_that_is_ready(agents, chosen, queues):
    decision = gate(facts(candidates=[candidate(name, **fields) for name, fields in zip("abc", agents, strict=True)]))
    assert (decision.candidate.name, list(decision.waiting_for)) == (chosen, list(queues))


def test_work_that_cannot_go_holds_no_place_in_a_queue():
    assert not gate(facts(snapshot(labels=[LABEL, "blocked"]))).waiting_for


@table(
    "given, row, kind",
    {
        "it would be sent": (facts(dry_run=True), "dry_run", Kind.DRY_RUN),
        "it would be refused": (facts(EDITED, dry_run=True), "cover", Kind.APPROVAL_STALE),
        "it would wait": (facts(candidates=[LIMITED], dry_run=True), "agent", WaitKind.WORKER_UNAVAILABLE),
    },
)
def test_a_dry_run_passes_nothing_and_says_what_would_happen(given, row, kind):
    judged(given, row, kind)


@table(
    "given, kind",
    {
        "no label": (facts(snapshot(labels=[])), MISSING),
        "not covered": (facts(of=offer()), Kind.NOT_CONFIRMED),
        "a hold": (facts(snapshot(labels=[LABEL, "blocked"])), None),
        "no agent": (facts(candidates=[ABSENT]), None),
    },
)
def test_a_command_is_refused_at_once_only_for_want_of_authority(given, kind):
    says(lacks_authority(given), kind)
