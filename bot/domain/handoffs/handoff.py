"""The one handoff type. Labels, offers, packets, reviews and loop rounds all become one."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Literal

from pydantic import BaseModel, Field

from bot.domain.agents import AgentState, Session
from bot.domain.briefs import pane_text
from bot.domain.briefs.brief import PRIORITIES, Brief
from bot.domain.briefs.pictures import Picture
from bot.domain.errors import AnyKind, EndKind, Kind, Reason
from bot.domain.handoffs import lifecycle, waiting
from bot.domain.handoffs.clocks import Countdown, Patience, Times, TurnTime
from bot.domain.handoffs.lifecycle import UNFINISHED, UNSENT, WITH_AGENT, State, StepName
from bot.domain.handoffs.messages import Attempt, FollowUp, Messages
from bot.domain.handoffs.observations import AtGate, Look, Terms
from bot.domain.handoffs.stack import Stack
from bot.domain.handoffs.typed_text import with_additions
from bot.domain.handoffs.window import Window
from bot.domain.handoffs.work import Evidence, Work
from bot.domain.items import Actor
from bot.domain.owner_requests import OwnerRequest, RequestKind
from bot.domain.roles import SERVICE, Caller, Signature, agent_identity
from bot.domain.values import Value, canonical, sha256

MOST_RESOLVED = 50
Cover = Literal["label", "confirmation", "autonomy"]


def origin_of_retry(old: "Handoff") -> str:
    """Give the origin of a handoff that takes the place of another: the first one's origin, and the other's id."""
    return f"{old.draft.origin.partition(' ')[0]} after:{old.id}"


def is_origin_of_retry(origin: str) -> bool:
    """Tell whether an origin, from a draft or from the audit log, is that of a retry."""
    return "after:" in origin


class Draft(Value):
    """All that a handoff's id is a digest of. It never changes."""

    brief: Brief
    template: str
    origin: str = ""  # the label event, retry, round or review that it comes from
    agent: str | None = None  # None: the first of the rule's agents that is ready
    target: Session | None = None

    @classmethod
    def of(cls, brief: Brief, origin: str = "", agent: str | None = None, target: Session | None = None) -> "Draft":
        """Make the draft of a brief, and write its text."""
        return cls(brief=brief, template=pane_text.template(brief), origin=origin, agent=agent, target=target)

    @property
    def digest(self) -> str:
        """The digest of its content, which is its handoff's id."""
        # Without defaults, so that a field added by a later release changes no stored id.
        return sha256(canonical(self.model_dump(mode="json", exclude_defaults=True)))[:16]


class Approval(Value):
    """The label event that a handoff rests on, and how it covers the draft."""

    item: str
    url: str
    label: str
    label_id: int
    event_id: int
    labeled_by: Actor
    labeled_at: float
    basis: str  # the policy entry that makes them an approver, or the decision that delegates
    content_digest: str
    covered_by: Cover | None = None
    covered_at: float | None = None
    confirmed_by: str | None = None
    confirmed_target: str | None = None
    confirmed_in_comment: bool = False

    @property
    def delegated(self) -> bool:
        """Whether Coordinator added the label, under an owner's delegation."""
        return self.labeled_by.is_bot

    def covering(self, how: Cover, at: float, **confirmation: object) -> "Approval":
        """Return a copy that covers the draft in this way, in place of any earlier cover."""
        return self.uncovered().model_copy(update={"covered_by": how, "covered_at": at, **confirmation})

    def uncovered(self) -> "Approval":
        """Return a copy with the label event alone, which covers no draft."""
        cover = {"covered_by", "covered_at", "confirmed_by", "confirmed_target", "confirmed_in_comment"}
        return Approval(**self.model_dump(exclude=cover))


class Source(Value):
    """Who made a handoff, and from what."""

    sender: str
    by_coordinator: bool = False
    previous: str | None = None
    retried_by: str | None = None
    packets: dict[str, str] = Field(default_factory=dict)  # its packet and all upstream of it, as YAML by id


class Target(BaseModel):
    """The agent that has a handoff, or those that it waits for."""

    agent: str | None = None
    session: Session | None = None  # followed through Coordinator's own resets
    waiting_for: list[str] = []  # the agents in whose queues it stands
    past_limit: bool = False  # the owner says that a usage limit which its agents still show has lifted
    reviewer: str | None = None  # the agent that a pool started to review it
    stopped: Literal["closed", "at_next_tool", "not_stopped"] | None = None  # what a cancel did to its agent


class Handoff(BaseModel):
    """The record of one brief, from its draft to the end of the work."""

    id: str
    draft: Draft
    task: str  # where the task is now; the brief keeps the name that it had
    created_at: float
    revision: int = 0
    state: State = Field(default=State.DRAFTED, frozen=True)  # only `take` changes it
    shown: bool = True  # on its item. A bare `draft` is not
    approval: Approval | None = None
    signature: Signature | None = None
    waived_by: str | None = None  # who let it go ahead of its dependencies
    ending: Reason | None = None  # why it ended
    dismissed: bool = False  # it has ended, and the owner has moved on
    retry_was_refused: bool = False  # its label no longer covered the retry after a crash
    window: Window | None = None
    stack: Stack | None = None
    pictures: list[Picture] = []  # what became of its brief's, when a pool started its agent
    source: Source
    target: Target = Field(default_factory=Target)
    terms: Terms = Terms()
    at_gate: AtGate = Field(default_factory=AtGate)
    look: Look | None = None  # since its last message was typed
    requests: list[OwnerRequest] = []
    audited_wait: AnyKind | None = None  # the obstacle that the audit log names last, until it records its end
    countdown: Countdown = Field(default_factory=Countdown)
    turn_time: TurnTime = Field(default_factory=TurnTime)
    patience: Patience = Field(default_factory=Patience)
    times: Times = Field(default_factory=Times)
    messages: Messages = Field(default_factory=Messages)
    work: Work = Field(default_factory=Work)

    @classmethod
    def of(cls, draft: Draft, source: Source, now: float, approval: Approval | None = None) -> "Handoff":
        """Make a new handoff from a draft."""
        target = Target(agent=draft.agent, session=draft.target)
        task = draft.brief.task_ref
        return cls(
            id=draft.digest, draft=draft, task=task, created_at=now, source=source, target=target, approval=approval
        )

    def part(self, draft: Draft, now: float) -> "Handoff":
        """Make a round or a review, which the same approval covers."""
        part = Handoff.of(
            draft, Source(sender=self.sender, by_coordinator=self.source.by_coordinator), now, self.approval
        )
        part.task, part.signature = self.task, self.signature
        part.pictures = list(self.pictures) if part.is_round else []  # a round works in its loop's folder
        return part

    def take(self, step: StepName) -> None:
        """Go to the state that the life cycle gives for this step, or refuse."""
        vars(self)["state"] = lifecycle.after(self.state, step)

    def clone(self) -> "Handoff":
        """Return a copy that later changes leave alone. Its draft, which is large and never changes, is shared."""
        return deepcopy(self, {id(self.draft): self.draft})

    @property
    def sender(self) -> str:
        """The identity of whoever made it."""
        return self.source.sender

    @property
    def agent(self) -> str | None:
        """The agent or pool that it is for, once that is known."""
        return self.target.agent

    @property
    def session(self) -> Session | None:
        """The agent's session that it is tied to, if any."""
        return self.target.session

    @property
    def reason(self) -> Reason | None:
        """Why it waits, or why it ended."""
        return waiting.reason(self)

    @property
    def brief(self) -> Brief:
        """The brief of its draft."""
        return self.draft.brief

    @property
    def text(self) -> str:
        """The brief as it is confirmed and signed, with its id and its agent filled in."""
        return pane_text.fill(self.draft.template, self.id, self.agent_name)

    @property
    def typed_text(self) -> str:
        """The brief as it is typed, which also names the base of stacked work and the files of its pictures."""
        return with_additions(self.text, self.brief.base, self.stack, self.pictures)

    @property
    def merge_after(self) -> list[str]:
        """The pull requests that are to be merged before its own, bottom first."""
        return self.stack.footing.unmerged if self.stack and self.live and not self.stack.is_in_trouble else []

    @property
    def agent_name(self) -> str | None:
        """The agent's name in the policy. A pool's agent has none, and nor has a pane that is `machine/agent_id`."""
        return self.agent if self.agent and "/" not in self.agent else None

    @property
    def is_label_made(self) -> bool:
        """Whether a label made it, from the item's own text."""
        return self.draft.origin.startswith("label:")

    @property
    def is_retry(self) -> bool:
        """Whether it takes the place of an earlier handoff."""
        return is_origin_of_retry(self.draft.origin)

    @property
    def is_loop(self) -> bool:
        """Whether it is a loop as a whole, rather than one of its rounds."""
        return self.brief.loop is not None and not self.is_round

    @property
    def is_round(self) -> bool:
        """Whether it is one round of a loop."""
        return self.brief.loop is not None and self.brief.loop.round > 0

    @property
    def is_part(self) -> bool:
        """Whether it is a round or a review, which serves another handoff and is never verified by itself."""
        return self.is_round or self.brief.review is not None

    @property
    def live(self) -> bool:
        """Whether it is under way: unfinished, or completed and still to be verified."""
        return self.state in UNFINISHED or (self.state is State.COMPLETED and not self.is_part)

    @property
    def written(self) -> list[Attempt]:
        """The attempts of which a key may have reached the agent, oldest first."""
        return [attempt for attempt in self.messages.attempts if attempt.may_have_written]

    def written_of(self, message_id: str) -> list[Attempt]:
        """List the attempts that may have typed this message.

        An attempt counts from the first key, before it has an outcome.
        """
        return [attempt for attempt in self.written if attempt.message_id == message_id]

    @property
    def last_attempt(self) -> Attempt | None:
        """The newest attempt that may have typed something."""
        return written[-1] if (written := self.written) else None

    @property
    def unsettled(self) -> Attempt | None:
        """The newest attempt that may have typed something, and whose delivery is not settled."""
        return next((attempt for attempt in reversed(self.written) if not attempt.settled), None)

    @property
    def in_flight(self) -> Attempt | None:
        """The attempt that has no outcome yet, if there is one."""
        return next((attempt for attempt in self.messages.attempts if attempt.outcome is None), None)

    @property
    def reached_agent(self) -> bool:
        """Whether it has passed the gate, so that its agent may read it."""
        return bool(self.written) or self.messages.rounds > 0

    @property
    def follow_up(self) -> FollowUp | None:
        """The next follow-up to send, while the handoff is with its agent."""
        pending = (message for message in self.messages.follow_ups if message.pending)
        return next(pending, None) if self.state in WITH_AGENT else None

    @property
    def next_message_id(self) -> str | None:
        """The id of the message that is to be typed next: its brief, or a follow-up."""
        if self.state in UNSENT:
            return self.id
        return self.follow_up.id if self.follow_up else None

    @property
    def open_requests(self) -> list[OwnerRequest]:
        """All that it needs an owner's word for, oldest first."""
        return [request for request in self.requests if request.is_open]

    @property
    def needs_owner(self) -> bool:
        """Whether it has an open owner request."""
        return bool(self.open_requests)

    @property
    def questions(self) -> list[OwnerRequest]:
        """All that its agent has asked."""
        return self.requests_of(RequestKind.QUESTION)

    @property
    def open_questions(self) -> list[OwnerRequest]:
        """Its agent's questions that have no answer yet."""
        return [request for request in self.questions if request.is_open]

    @property
    def open_permission_requests(self) -> list[OwnerRequest]:
        """The permission requests for which its agent's hook still waits."""
        return [request for request in self.requests_of(RequestKind.PERMISSION) if request.is_open]

    @property
    def is_asking(self) -> bool:
        """Whether its agent waits for the answer to a question or to a permission request."""
        return bool(self.open_questions or self.open_permission_requests)

    def requests_of(self, kind: RequestKind) -> list[OwnerRequest]:
        """List its owner requests of one kind, oldest first."""
        return [request for request in self.requests if request.kind is kind]

    def request(self, request_id: str | None) -> OwnerRequest | None:
        """Find one of its owner requests by its id."""
        return next((request for request in self.requests if request.id == request_id), None)

    def add_request(self, request: OwnerRequest) -> None:
        """Make a request its own. Of those that are resolved it keeps every question, and the newest of the others."""
        request.handoff_id, request.item = self.id, self.task
        others = [each for each in self.requests if each.id != request.id]
        resolved = [each.id for each in others if not each.is_open and each.kind is not RequestKind.QUESTION]
        self.requests = [*(each for each in others if each.id not in resolved[:-MOST_RESOLVED]), request]

    @property
    def last_follow_up(self) -> FollowUp | None:
        """The follow-up that the last attempt typed, if that was not the brief."""
        typed = self.last_attempt and self.last_attempt.message_id
        return next((message for message in self.messages.follow_ups if message.id == typed), None)

    @property
    def rests_on(self) -> set[str]:
        """The callers, besides whoever added the label, whose word a message of it may depend on."""
        names = {self.approval and self.approval.confirmed_by, self.waived_by, self.source.retried_by}
        names.add(f"@{self.signature.login}" if self.signature else None)
        follow_ups = (message.by for message in (self.follow_up, self.last_follow_up) if message)
        return {name for name in (*names, *follow_ups) if name and name != SERVICE}

    @property
    def holds_agent(self) -> bool:
        """Whether it keeps its agent from other work."""
        return self.in_flight is not None or (self.state in WITH_AGENT and not self.has_freed_agent)

    @property
    def has_freed_agent(self) -> bool:
        """Whether its agent, or its place in a pool, may serve other work until its next message is typed."""
        return self.last_attempt is not None and self.last_attempt.freed_agent

    def free_agent(self) -> None:
        """Let its agent, or its place in a pool, serve other work until its next message is typed."""
        if attempt := self.last_attempt:
            attempt.freed_agent = True

    @property
    def parked(self) -> bool:
        """Whether it waits for the owner while its agent or its place serves other work."""
        return self.state in WITH_AGENT and self.has_freed_agent and self.reason is not None and not self.follow_up

    @property
    def takes_place(self) -> bool:
        """Whether it counts against the size of its pool."""
        if not self.window or not self.window.is_active:
            return False
        was_opened_for_next_message = self.next_message_id is not None and self.window.starts > 0
        return self.state in UNSENT or self.holds_agent or was_opened_for_next_message

    @property
    def mid_turn(self) -> bool:
        """Whether the turn of its last message has not been seen to end."""
        return self.last_attempt is not None and self.last_attempt.turn_ended_at is None

    @property
    def is_in_a_turn(self) -> bool:
        """Whether its agent has it in hand. One that fetches its work shows no turns, so there its word counts."""
        if self.session and not self.session.has_pane:
            return self.state is State.ACCEPTED and self.holds_agent and not self.open_questions
        return self.mid_turn and self.live and (self.state in WITH_AGENT or self.window is not None)

    @property
    def is_at_work(self) -> bool:
        """Whether its agent is in a turn with nothing in its way. That time counts against `max_minutes`."""
        is_working = self.look is None or self.look.state is AgentState.WORKING
        return self.is_in_a_turn and is_working and not self.open_permission_requests

    @property
    def confirm_target(self) -> str | None:
        """What a confirmation names: the pane that it was drafted for, or else the pool."""
        return self.draft.target.address if self.draft.target else self.draft.agent

    @property
    def lacks_signature(self) -> bool:
        """Whether its brief waits for a passkey, as of the last time at the gate."""
        is_unsigned = any(check.name == "passkey" and check.ok is False for check in self.at_gate.checks)
        return self.shown and self.state in UNSENT and is_unsigned and self.waits_on(Kind.NOT_CONFIRMED)

    @property
    def is_watched(self) -> bool:
        """Whether what its agent does next can change it."""
        has_open_window = self.live and self.window is not None and self.window.stage == "open"
        return self.mid_turn or self.state in WITH_AGENT or (self.state in UNSENT and self.shown) or has_open_window

    @property
    def words(self) -> str:
        """What `search` looks through."""
        brief, evidence = self.brief, self.work.evidence or Evidence()
        of_brief = [self.id, self.task, brief.title, brief.scope, *brief.acceptance, brief.body[:4000]]
        return "\n".join([*of_brief, *(each.text for each in self.questions), evidence.summary, *evidence.source_refs])

    @property
    def wants_sending(self) -> bool:
        """Whether it has a message to send, with no attempt under way and no permission request open."""
        has_message = (self.state in UNSENT and self.shown) or self.follow_up is not None
        return has_message and self.in_flight is None and not self.open_permission_requests

    @property
    def awaits_evidence(self) -> bool:
        """Whether evidence that turns up would complete it.

        Late evidence completes what expired or lost its session, unless the owner has moved on from it.
        """
        lapsed = self.state is State.EXPIRED or (self.state is State.FAILED and self.waits_on(EndKind.SESSION_LOST))
        is_open = self.state in WITH_AGENT or (lapsed and not self.dismissed)
        return bool(self.written) and not self.is_part and is_open

    @property
    def verifier(self) -> str:
        """The identity that may verify it besides an owner: its reviewer or named verifier, or else its sender."""
        name = self.target.reviewer or self.brief.verifier
        return agent_identity(name) if name else self.sender

    @property
    def rank(self) -> tuple[int, float, int]:
        """The order in a queue: work that has begun, then priority, then the time and order of the labels."""
        urgency = -1 if self.follow_up or self.is_round else PRIORITIES.index(self.brief.priority)
        approval = self.approval
        return (urgency, approval.labeled_at, approval.event_id) if approval else (urgency, self.created_at, 0)

    def parts_among(self, others: Iterable["Handoff"]) -> list["Handoff"]:
        """Pick out its own rounds and reviews from other handoffs."""
        return [other for other in others if other.is_part and other.brief.parent == self.id]

    def waits_on(self, *kinds: AnyKind) -> bool:
        """Tell whether the reason for which it waits, or ended, is of one of these kinds."""
        reason = self.reason
        return reason is not None and reason.kind in kinds

    def message(self, message_id: str) -> str:
        """Return the text of the follow-up with this id, or else that of the brief."""
        follow_ups = (message.text for message in self.messages.follow_ups if message.id == message_id)
        return next(follow_ups, None) or self.typed_text

    def attempt(self, audit_id: str) -> Attempt | None:
        """Find one of its attempts by its audit id."""
        return next((attempt for attempt in self.messages.attempts if attempt.audit_id == audit_id), None)

    def parties(self, caller: Caller) -> set[str]:
        """Return what the caller is to it: any of owner, sender, verifier and target."""
        are = {
            "owner": caller.is_owner,
            "sender": caller.identity == self.sender,
            "verifier": caller.identity == self.verifier and self.reached_agent,
            "target": caller.agent is not None and caller.agent == self.agent and self.reached_agent,
        }
        return {party for party, holds in are.items() if holds}
