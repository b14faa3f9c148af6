"""What must hold after every step, and what must hold once the service has nothing left to do."""

import re
from collections import Counter

from hypothesis.stateful import invariant, precondition

from bot.domain.briefs.pane_text import FIXED_WORDS
from bot.domain.posts.seal import SIGNATURE
from tests.state_machine import reasons
from tests.state_machine.ledger import ACCEPT_WITHIN, BOT, TOKEN, in_rule, login_of
from tests.state_machine.request_steps import OwnerRequestSteps
from tests.state_machine.steps import NO_SUCH_COMMIT

ENDS = ("verified", "rejected", "failed", "cancelled", "expired", "superseded")
UNDER_WAY = ("drafted", "queued", "sent", "uncertain", "accepted")
OWN_WRITES = re.compile(
    r"POST .*/issues/\d+/(comments|labels)|PATCH .*/issues/comments/\d+|DELETE .*/issues/\d+/labels/needs-decision"
)


def at_rest(check):
    return precondition(lambda self: self.at_rest)(invariant()(check))


class Promises(OwnerRequestSteps):
    def __init__(self):
        super().__init__()
        self._judged = Counter()
        self._briefs_by_label = Counter()
        self._log = self._stack.enter_context(self.world.log_path.open())

    def new(self, things, reader):
        """Those that this reader has not had yet."""
        start, self._judged[reader] = self._judged[reader], len(things)
        return things[start:]

    def steps_on_record(self, reader):
        """Each new record of a step, with the earlier ones of its handoff."""
        steps = [record for record in self.world.records if record["phase"] == "lifecycle" and record.get("state")]
        for record in self.new(steps, reader):
            own = [each for each in steps if each["handoff_id"] == record["handoff_id"]]
            yield record, own[: own.index(record)]

    @invariant()
    def nothing_reaches_an_agent_without_an_approvers_act(self):
        for message in self.new(self.ledger.messages, "authority"):
            if message.text == "/clear":
                continue
            issue = self.ledger.issues[self.ledger.brief(message.handoff_id).task]
            assert issue.is_open, f"{issue.ref} is closed"
            assert not issue.holds, f"{issue.ref} is on hold"
            assert issue.label and message.rules.approves(issue.label.by), f"{issue.ref} has no approver's label"
            if message.id != message.handoff_id:
                self._check_follow_up(message, issue)
                continue
            assert message.actions <= set(message.rules.rule["allowed_actions"]), "the rule allows less"
            assert not message.rules.rule["passkey"] or self._is_signed(message.id), "no passkey has signed it"
            assert self._is_confirmed(message) or self._has_autonomy(message) or self._label_covers(message, issue), (
                f"nothing covers {message.id} for {message.agent}"
            )

    def _is_signed(self, handoff_id):
        source = self.world.handoffs[handoff_id].source
        return handoff_id in dict(self.ledger.signed) or (
            source.retried_by == "service" and self._is_signed(source.previous)
        )

    def _is_confirmed(self, message):
        return any(
            message.rules.approves(each.by)
            and "elsewhere" not in each.fields["target"]
            and (each.process == message.process or "/" in message.agent)
            for each in self.ledger.asked(message.id, "confirm")
        )

    def _has_autonomy(self, message):
        offers = [each for each in self.ledger.requests if each.verb == "offer" and each.by == "coordinator"]
        is_offered = any([each.fields["scope"]] == message.remarks for each in offers)
        return is_offered and message.rules.rule["autonomy"] and in_rule(message.agent, message.rules)

    def _label_covers(self, message, issue):
        label = issue.label
        last = max(
            (at for at, rules in enumerate(label.in_force) if rules is message.rules), default=len(label.in_force)
        )
        by_then = label.in_force[: last + 1]  # another may have been loaded since, within the same step
        return (
            message.version == label.version == issue.version
            and not (label.is_stale or label.was_closed)
            and in_rule(message.agent, message.rules)
            and all(rules.approves(label.by) for rules in by_then)
            and not all(rules.rule["confirm"] for rules in by_then)
        )

    def _check_follow_up(self, message, issue):
        brief = self.ledger.brief(message.handoff_id)
        is_same_session = message.process == brief.process or "/" in message.agent  # a pool resumes its conversation
        assert message.agent == brief.agent and is_same_session, "a follow-up went to another session"
        of_issue = [each.id for each in self.handoffs_in() if each.task == issue.ref]  # a retry carries them on
        asked = [
            each for about in (*of_issue, issue.ref) for each in self.ledger.asked(about, "reply", "revise", "review")
        ]
        approved = " ".join(each.fields["text"] for each in asked if message.rules.approves(each.by))
        signed = " ".join(text for _, text in self.ledger.signed)
        for remark in message.remarks:
            assert remark in approved, f"no approver says {remark}"
            assert remark in signed or not message.rules.rule["passkey"], f"no passkey has signed {remark}"
        if "These checks failed" in message.text:
            own = (each for each in self.ledger.messages if each.handoff_id == brief.id)
            fixes = {each.id for each in own if "These checks failed" in each.text}
            assert len(fixes) <= max(rules.rule["fix_ci"] for rules in self.ledger.policies)
        elif not message.remarks:
            is_fixed = any(words.split(".")[0] in message.text for words in FIXED_WORDS.values())
            assert is_fixed and message.rules.rule["unattended"], "a follow-up has words that nobody gave"

    @invariant()
    def a_message_is_typed_at_most_once(self):
        for message in self.new(self.ledger.messages, "once"):
            times = sum(each.id == message.id for each in self.ledger.messages)
            resends = len(self.ledger.asked_by_an_owner(message.handoff_id, "resend"))
            assert not message.id or times <= 1 + resends, f"{message.id} was typed {times} times"
            is_labels = message.id == message.handoff_id and message.version is not None
            if is_labels and times == 1 and not self._is_confirmed(message):
                label = self.ledger.issues[message.task].label
                self._briefs_by_label[label and label.event_id] += 1
                ids = [each.id for each in self.world.handoffs.values() if each.task == message.task]
                retries = sum(bool(self.ledger.asked_by_an_owner(each, "retry")) for each in ids)
                tries = 2 if any(rules.rule["unattended"] for rules in self.ledger.policies) else 1
                assert self._briefs_by_label[label and label.event_id] <= (1 + retries) * tries, (
                    "one label sent too much"
                )

    @invariant()
    def keys_are_pressed_only_at_an_empty_prompt(self):
        for message in self.new(self.ledger.messages, "keys"):
            goes_on = message.obstacle == "limit" and "The owner replies" in message.text
            assert not message.obstacle or goes_on, f"{message.agent} was typed at, though {message.obstacle}"

    @invariant()
    def coordinator_writes_only_signed_comments_and_its_own_hold(self):
        for write in self.new(self.github.writes, "writes"):
            assert OWN_WRITES.fullmatch(f"{write.method} {write.path}"), write
            if "comments" in write.path:
                assert write.body["body"].endswith(SIGNATURE)
            elif write.body:
                assert write.body == {"labels": ["needs-decision"]}
        for issue in self.ledger.issues.values():
            assert issue.holds <= set(self.github.labels(issue.ref)), f"a person's hold on {issue.ref} was lifted"

    @invariant()
    def every_act_is_on_disk_before_it_happens(self):
        assert all(message.is_on_disk or not message.id for message in self.ledger.messages)
        assert not self.world.unrecorded_writes
        recorded = {each["handoff_id"]: each["state"] for each in self.world.records if each.get("state")}
        assert recorded == {each.id: each.state for each in self.world.handoffs.values()}, "a step is not on record"

    @at_rest
    def every_attempt_gets_its_outcome(self):
        attempts, outcomes = (
            [each["audit_id"] for each in self.world.records if each["phase"] == phase]
            for phase in ("attempt", "outcome")
        )
        assert sorted(attempts) == sorted(outcomes)

    @invariant()
    def nothing_is_sent_while_github_cannot_be_read(self):
        assert not any(message.github_was_down for message in self.ledger.messages)

    @invariant()
    def a_reply_is_not_acceptance_and_completed_is_not_verified(self):
        for record, earlier in self.steps_on_record("claims"):
            if not earlier or earlier[-1]["state"] == record["state"]:
                continue
            handoff = self.world.handoffs[record["handoff_id"]]
            pulls = [pull for pull in self.ledger.pulls if pull.task == handoff.task]
            continued = handoff.brief.continues and handoff.brief.continues.pull
            own = [pull for pull in pulls if pull.by == login_of(handoff.agent) or pull.ref == continued]
            reports = self.ledger.asked(handoff.id, "complete")
            if record["state"] == "accepted" and earlier[-1]["state"] != "completed":
                [acceptance] = self.ledger.asked(handoff.id, "accept")
                assert acceptance.by in (handoff.agent, TOKEN)
            elif record["state"] == "completed":
                assert own or any(each.fields["source_refs"] for each in reports), "it is completed with no evidence"
            elif record["state"] == "verified":
                self._check_verified(handoff, pulls, reports[-1].fields["source_refs"] if reports else [])

    def _check_verified(self, handoff, pulls, cited):
        verifiers = {"checker", "coordinator"} - {handoff.agent}
        by_hand = any(
            each.fields != {"criteria": [1]}
            and (each.by in verifiers or each in self.ledger.asked_by_an_owner(handoff.id, "verify"))
            for each in self.ledger.asked(handoff.id, "verify")
        )
        by_merge = any(
            rules.rule["verify"] == "merge" and rules.approves(pull.merged_by)
            for rules in self.ledger.policies
            for pull in pulls
        )
        assert by_hand or by_merge, "nobody who may verify has named every criterion"
        assert NO_SUCH_COMMIT not in cited, "it is verified by a commit that does not exist"
        evidence = [pull for pull in pulls if pull.ref in (*cited, *(each.ref for each in handoff.work.pulls))]
        assert cited or evidence, "it is verified with no evidence"
        assert all(pull.merged_by and pull.check == "passed" for pull in evidence), "its pull request proves nothing"

    @invariant()
    def an_end_stays_an_end(self):
        """But for late evidence, which completes what expired or lost its session and has not been cancelled since."""
        for record, earlier in self.steps_on_record("ends"):
            if earlier and (end := earlier[-1]["state"]) in ENDS and record["state"] != end:
                since = earlier[max(at for at, each in enumerate(earlier) if each["state"] != end) + 1 :]
                assert since[0]["step"] in ("expire", "lose") and record["state"] == "completed", f"it was {end}"
                cancels = [each for each in since if each["step"] in ("cancel", "dismiss")]
                assert not cancels, f"it was {end} and then cancelled, and is {record['state']}"

    @invariant()
    def a_policy_in_force_is_on_record(self):
        service, rules = self.world.service, self.world.rules
        assert service.written_policy.digest == self.world.recorded_digest, "the policy in force is not on record"
        assert list(service.policy.approvers) == rules.top["approvers"]

    @at_rest
    def a_changed_policy_takes_effect(self):
        assert self.world.is_broken or self.world.recorded_digest == self.world.file_digest

    @at_rest
    def an_approval_that_the_policy_has_allowed_throughout_is_not_lost(self):
        for issue in self.ledger.issues.values():
            if not (label := issue.label) or label.may_be_stale or label.was_closed or label.version != issue.version:
                continue
            actions = [set(rules.rule["allowed_actions"]) for rules in label.possible]
            if not all(rules.approves(label.by) for rules in label.possible) or actions != sorted(actions, key=len):
                continue
            made = [each for each in self._resting_on(label) if each.is_label_made]
            if not made:
                reason = self.world.status(issue.ref)["reason"]
                assert reason and reasons.no_target(self.world, reason["kind"]), f"{issue.ref} has no handoff: {reason}"
                continue
            last = made[-1]
            expired = last.state == "expired" and self.world.now() - label.at >= ACCEPT_WITHIN
            given_up = self.ledger.asked(last.id, "cancel") or self.ledger.asked(last.id, "confirm")
            retries = [each for handoff in made for each in self.ledger.asked(handoff.id, "retry")]
            given_up = given_up or any(not rules.approves(each.by) for each in retries for rules in label.possible)
            assert last.live or last.written or expired or given_up, f"it is {last.state}: {last.reason.kind}"

    def _resting_on(self, label):
        return [
            each for each in self.world.handoffs.values() if each.approval and each.approval.event_id == label.event_id
        ]

    @at_rest
    def removing_the_label_cancels_what_it_covered(self):
        for label in self.ledger.labels:
            if label.removed and all(rules.covers_repo for rules in label.possible):
                covered = [each for each in self._resting_on(label) if each.is_label_made or each.approval.covered_by]
                left = [each.state for each in covered if each.state in UNDER_WAY]
                assert not left, f"work is still {left[0]}"

    @at_rest
    def every_waiting_handoff_has_a_true_reason(self):
        for handoff in self.handoffs_in(*UNDER_WAY):
            waits = handoff.state in ("drafted", "queued", "uncertain") or handoff.follow_up
            assert handoff.reason or not waits, f"it is {handoff.state}, and waits with no reason"
            for reason in filter(None, [handoff.reason, *(each.reason for each in handoff.open_requests if each.call)]):
                assert reason.message and reason.next_step
                assert reasons.is_true(self.world, handoff, reason), (
                    f"it is {handoff.state}, and this is untrue: {reason}"
                )

    @at_rest
    def nothing_is_skipped_in_silence(self):
        for issue in self.ledger.issues.values() if self.world.rules.covers_repo else ():
            if (
                not (label := issue.label)
                or not issue.is_open
                or not all(rules.covers_repo for rules in label.possible)
            ):
                continue
            said = "\n".join(body for body in self.world.comments(issue.ref) if "<sub>As of" in body)
            made = [each for each in self._resting_on(label) if each.is_label_made]
            newest = [each for each in self.handoffs_in() if each.task == issue.ref][-1:]
            for handoff in (each for each in made if each.live or each in newest):
                assert re.search(rf"`{handoff.id}`[^\n,]*{handoff.state}", said), f"it is {handoff.state}, unsaid"
                assert not (handoff.live and handoff.reason) or handoff.reason.kind in said, "its reason is unsaid"
            if not made:
                reason = self.world.status(issue.ref)["reason"]
                assert reason, f"`status` has no reason for {issue.ref}"
                is_unasked = label.by.startswith(BOT) or "older than" in reason["message"]  # which gets no comment
                assert reason["kind"] in said or is_unasked, f"{reason['kind']} is unsaid"

    @invariant()
    def the_service_comes_to_rest_and_never_fails(self):
        assert "Traceback" not in (log := self._log.read()), log.replace("\\n", "\n")
        assert self.at_rest is not None, "it goes on working with nothing new"

    def check_invariants(self, settings, output, runtimes):
        """A failure's report lists the steps and the end of the audit log, and not each promise that held."""
        try:
            super().check_invariants(settings, lambda line: None, runtimes)
        except AssertionError:
            self.has_failed = True
            self.print_records(output)
            raise

    def print_records(self, output):
        shown = ("phase", "step", "item", "handoff_id", "state", "agent", "kind", "message", "outcome", "reason")
        for record in [each for each in self.world.records if each["phase"] != "gh"][-20:]:
            output(" ".join(str(record[name]) for name in shown if record.get(name)))

    def teardown(self):
        try:
            assert not self.world.service or self.world.read(lambda tx: tx.audit.fault(whole=True)) is None
        finally:
            super().teardown()
