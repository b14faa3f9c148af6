"""Nothing waits for ever in silence, and nothing that an owner says is dropped in silence."""

from collections import Counter

from hypothesis.stateful import invariant

from bot.sandbox.stage import OWNER
from tests.state_machine import reasons
from tests.state_machine.promises import Promises, at_rest
from tests.state_machine.steps import step

HOUR = 3600
LONGEST_TURN = 3  # hours, by the largest `max_minutes` that the policy has


class WaitingPromises(Promises):
    def needs(self):
        """The open owner requests, as the owner's report lists them."""
        return self.world.ok("report")["needs_owner"]

    # Answers

    @invariant()
    def an_answer_reaches_no_other_question_and_none_after_it_is_taken_back(self):
        for message in self.new(self.ledger.messages, "answers"):
            remarks = message.remarks if message.id != message.handoff_id else []  # a new brief quotes comments too
            for answer in (each for each in self.ledger.answers if each.text in remarks):
                assert message.question in answer.questions, f"{answer.text} went to {message.question}"
                assert not answer.is_withdrawn, f"{answer.text} was typed after it was taken back"

    @at_rest
    def every_answer_is_typed_or_waits_or_is_refused_aloud(self):
        typed = {remark for message in self.ledger.messages for remark in message.remarks}
        for answer in self.ledger.answers:
            if answer.text in typed or answer.is_withdrawn or not answer.is_owed_a_word or not self._counts(answer):
                continue
            handoffs = [each for each in self.handoffs_in() if each.task == answer.task]
            waiting = [message.said for each in handoffs for message in each.messages.follow_ups if message.pending]
            waiting += [request.text for each in handoffs for request in each.open_requests if request.act]
            told = self.github.comments(answer.task, by=self.github.bot_login)
            later = [each.body for each in told if not answer.comment or each.id > answer.comment.id]
            is_refused = any("That did nothing" in body or "was not passed on" in body for body in later)
            assert is_refused or answer.text in " ".join(waiting), f"{answer.text} was dropped in silence"

    def _counts(self, answer):
        """Whether nothing has made its comment a stranger's, or part of a new brief."""
        issue = self.ledger.issues[answer.task]
        is_as_it_was = len(issue.labels) == answer.labels and not any(label.was_closed for label in issue.labels)
        return is_as_it_was and all(rules.approves(OWNER) for rules in self.ledger.policies)

    @at_rest
    def a_question_is_listed_until_it_is_answered(self):
        unanswered = {each.id for each in self.ledger.questions if self.is_certainly_open(each)}
        assert unanswered <= {each.id for handoff in self.handoffs_in() for each in handoff.open_requests}

    # A pool's agents

    @invariant()
    def an_agent_at_work_is_stopped_only_at_its_cap_or_with_its_handoff(self):
        for name in self.new(self.ledger.stopped_at_work, "stops"):
            handoff = next(each for each in self.handoffs_in() if each.window and each.window.agent == name)
            is_unsent, was_given_up = not handoff.written, handoff.state not in ("sent", "accepted", "completed")
            assert not handoff.waits_on("expired", "session_lost"), f"{name} was killed: {handoff.reason}"
            assert is_unsent or was_given_up or self._has_met_its_cap(handoff), f"{name} was closed mid-turn"

    def _has_met_its_cap(self, handoff):
        records = (each for each in self.world.records if each.get("handoff_id") == handoff.id)
        return handoff.turn_time.is_over or any("over_time" in str(each.get("reason")) for each in records)

    @at_rest
    def a_pools_agent_at_work_has_its_place(self):
        for handoff in self.handoffs_in("sent", "accepted"):
            agent = self.world.agent_called(handoff.agent) if handoff.window else None
            if agent and agent.program.state == "working" and not handoff.open_permission_requests:
                assert handoff.takes_place and not handoff.parked, f"{handoff.agent} is at work, and parked"

    # Time

    @step(3)
    def the_owner_stays_away(self):
        """Let hours pass. In each, every handoff that has not ended moves on, has called, or may wait."""
        self.behind = self.outage = 0
        self.world.commits, self.world.looks, self.github.down = [], [], False
        self._come_to_rest()
        hours_at_work = Counter()
        for _ in range(LONGEST_TURN + 1):
            before = {each.id: self._progress(each) for each in self.handoffs_in()}
            self.world.advance(HOUR + 1)
            self._come_to_rest()
            if not self.world.rules.covers_repo:
                return
            needs = self.needs()
            unmoved = [each for each in self.handoffs_in() if each.live and self._progress(each) == before.get(each.id)]
            silent = [each for each in unmoved if not any(need["handoff_id"] == each.id for need in needs)]
            for handoff in silent:
                hours_at_work[handoff.id] += self._is_at_work(handoff)
                assert hours_at_work[handoff.id] < LONGEST_TURN + 1, "a turn goes on past its cap"
                assert self._is_at_work(handoff) or self._waits_its_turn(handoff, needs), (
                    f"{handoff.id} is {handoff.state}, and waits in silence: {handoff.reason}"
                )
            uncalled = [each for each in self.handoffs_in() if each.live and not each.needs_owner]
            if not any(self._is_at_work(each) or each not in unmoved for each in uncalled):
                return

    def _come_to_rest(self):
        self.at_rest = self.world.come_to_rest()
        self.world.catch_up()
        assert self.at_rest, "it goes on working with nothing new"
        self.nothing_reaches_an_agent_without_an_approvers_act()
        self.every_waiting_handoff_has_a_true_reason()

    def _progress(self, handoff):
        messages = len(handoff.written), len(handoff.messages.follow_ups)
        return handoff.state, messages, handoff.reason, handoff.turn_time.is_over

    def _is_at_work(self, handoff):
        agent = self.world.agent_called(handoff.agent)
        has_its_agent = handoff.state != "completed" and (handoff.mid_turn or not handoff.has_freed_agent)
        return (
            bool(handoff.written)
            and (bool(handoff.window) or has_its_agent)
            and bool(agent)
            and agent.program.state == "working"
        )

    def _waits_its_turn(self, handoff, needs):
        """Whether it stands behind other work, each of which is judged by itself, or behind a pause that is listed."""
        if handoff.waits_on("paused"):
            return any(need["kind"] == "paused" for need in needs)
        others = [each for each in self.handoffs_in() if each is not handoff and each.live]
        if handoff.waits_on("item_busy"):
            return any(each.task == handoff.task for each in others)
        return handoff.waits_on("agent_busy") and reasons.is_behind_others(self.world, handoff, others)

    def teardown(self):
        """Whatever the steps have led to, the owner now stays away."""
        try:
            if self.world.service and self.at_rest is not None and not self.has_failed:
                self.the_owner_stays_away()
                self.every_answer_is_typed_or_waits_or_is_refused_aloud()
        except AssertionError:
            self.print_records(print)
            raise
        finally:
            super().teardown()
