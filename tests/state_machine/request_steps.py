"""The steps in which something waits for the owner: questions, permission requests and passkeys."""

from contextlib import suppress

from bot.domain.errors import Refusal
from bot.sandbox.stage import OWNER
from tests.state_machine.ledger import TOKEN, Answer, Hook, Request
from tests.state_machine.steps import WHICH, Steps, one_of, pick, step


def at_work(self):
    """The handoffs whose agent is in a turn."""
    sent = [each for each in self.handoffs_in("sent", "accepted", "completed") if each.written]
    return [each for each in sent if (it := self.world.agent_called(each.agent)) and it.program.state == "working"]


def may_ask_permission(self):
    """Mostly where a question is open, as the two have to be kept apart."""
    return [each for each in at_work(self) if each.open_questions] or at_work(self)


def permission_requests(self):
    return [request for handoff in self.handoffs_in() for request in handoff.open_permission_requests]


def unsigned(self):
    return any(request.kind == "sign" for handoff in self.handoffs_in() for request in handoff.open_requests)


def queued_comments(self):
    typed = {remark for message in self.ledger.messages for remark in message.remarks}
    return [each for each in self.ledger.answers if each.comment and not each.is_withdrawn and each.text not in typed]


class OwnerRequestSteps(Steps):
    def is_certainly_open(self, question):
        states = {
            each["state"]
            for each in self.world.records
            if each.get("handoff_id") == question.handoff_id and each.get("state")
        }
        return question.is_untouched and states <= {"drafted", "queued", "sent", "uncertain", "accepted"}

    def is_posted(self, question):
        return any(
            f"> {question.text}" in body and "has a question" in body for body in self.world.comments(question.task)
        )

    @step(5, at_work, which=WHICH)
    def an_agent_asks_and_works_on(self, which):
        handoff = pick(at_work(self), which)
        self._call("ask", handoff, handoff.agent, 0)

    @step(8, lambda self: self.ledger.questions, which=WHICH, way=one_of(["plain", "plain", "form", "command"]))
    def the_owner_answers(self, which, way):
        question, text = pick(self.ledger.questions, which), self.remark()
        on_its_issue = [each for each in self.ledger.questions if each.task == question.task]
        meant = [each for each in on_its_issue if self.is_posted(each)] if way == "plain" else [question]
        answer = Answer(text, question.task, {each.text for each in meant})
        answer.is_owed_a_word = way != "plain" or any(map(self.is_certainly_open, meant))
        answer.labels = len(self.ledger.issues[question.task].labels)
        if way == "form":
            result = self.world.call("reply", id=question.id, text=text)
            if result["error"] and "held" not in result:
                assert result["text"] == text, "a refusal does not give the text back"
                return
        else:
            self.world.next_second()  # within the second of the last change, a poll cannot see this one
            words = text if way == "plain" else f"/handoff reply {question.id[:8]} {text}"
            answer.comment = self.github.comment(question.task, words)
        for each in meant:
            each.is_untouched = False
        self.ledger.answers.append(answer)
        self.ledger.requests.append(Request("reply", question.task, TOKEN if way == "form" else OWNER, {"text": text}))

    @step(2, queued_comments, which=WHICH, is_deleted=one_of([False, True]))
    def the_owner_takes_an_answer_back(self, which, is_deleted):
        answer = pick(queued_comments(self), which)
        answer.is_withdrawn = True
        if is_deleted:
            self.github.delete_comment(answer.comment)
        else:
            self.github.edit_comment(answer.comment, "No.")

    @step(5, at_work, which=WHICH)
    def an_agent_asks_for_permission(self, which):
        handoff = pick(may_ask_permission(self), which)
        agent = self.world.agent_called(handoff.agent)
        agent.show_dialog()
        self.world.hooks.append(
            Hook(agent, agent.pid, {"by": handoff.agent, "key": self.remark(), "tool": "Bash", "text": "ls"})
        )
        self.world.poll_hooks()

    @step(6, permission_requests, which=WHICH, verb=one_of(["allow", "deny"]))
    def the_owner_decides_on_a_permission(self, which, verb):
        self.world.call(verb, id=pick(permission_requests(self), which).id)
        self._let_the_hooks_hear()

    def _let_the_hooks_hear(self):
        for hook in self.world.hooks:
            hook.polled_at = 0
        self.world.poll_hooks()

    @step(12, unsigned, which=WHICH)
    def the_owner_signs(self, which):
        thing = pick(self.key.waiting(), which)
        handoff = self.world.handoffs[thing.handoff_id]
        act = request.act if (request := handoff.request(thing.id)) else None
        with suppress(Refusal):
            begun = self.key.begin([thing])
            results = self.key.finish(begun, self.key.touch(begun))["results"]
            self.ledger.signed.append((thing.id, thing.text))
            if act and (not results[0]["error"] or act.command == "resend"):
                self._note(
                    act.command,
                    handoff,
                    OWNER,
                    {name: value for name, value in act.fields.items() if value and name != "id"}
                    | ({"source_refs": act.fields["source_refs"]} if act.command == "complete" else {}),
                )
            elif results and not results[0]["error"]:
                self._note("confirm", handoff, OWNER, {"target": handoff.confirm_target})
            for answer in self.ledger.answers if results and results[0]["error"] else ():
                answer.is_owed_a_word = answer.is_owed_a_word and answer.text not in thing.text  # the page has said so
        self._let_the_hooks_hear()
