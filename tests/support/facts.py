"""Facts for the table tests. With no arguments they describe an owner's label that may go to `builder` now.

A test names only what it is about: `gate(facts(snapshot(labels=[LABEL, "blocked"])))`.
"""

import pytest

from bot.domain import turns
from bot.domain.agents import AgentState, Session, Sighting
from bot.domain.authorization.agent_checks import Candidate
from bot.domain.authorization.gate import Facts
from bot.domain.authorization.item_record import ItemRecord, LabelNotice
from bot.domain.authorization.labels import Basis, ItemSnapshot
from bot.domain.briefs.brief import Attachment, Brief, Loop, ReviewOf
from bot.domain.errors import Kind, Reason
from bot.domain.handoffs import permissions, questions
from bot.domain.handoffs.clocks import Countdown
from bot.domain.handoffs.handoff import Approval, Draft, Handoff, Source, Target
from bot.domain.handoffs.lifecycle import State
from bot.domain.handoffs.messages import Attempt, FollowUp, Messages
from bot.domain.handoffs.observations import GateRefusal, Terms
from bot.domain.handoffs.window import Window
from bot.domain.handoffs.work import Work
from bot.domain.items import Actor, CheckRun, Edit, Event, Item, Label, PullRequest
from bot.domain.policy.model import Policy

REPO, LABEL = "acme/app", "approved"
TASK, PULL = f"{REPO}#1", f"{REPO}#2"
LABELED_AT = 1_800_000_000
SENT_AT, NOW = LABELED_AT + 100, LABELED_AT + 1000
EVENT_ID, LABEL_ID = 10, 7
DECISION = f"https://github.com/{REPO}/issues/9#issuecomment-1"

OWNER = Actor(id=1, login="owner")
OUTSIDER = Actor(id=2, login="outsider")
BUILDER = Actor(id=3, login="octo-builder")
BOT = Actor(id=4, login="other-app[bot]", is_bot=True)
COORDINATOR = Actor(id=5, login="coordinator[bot]", is_bot=True)

REVIEW = ReviewOf(handoff_id="0" * 16, pull=PULL, url=f"https://github.com/{REPO}/pull/2", head="a" * 40)
LOOP = Loop(until="green", how="`make` exits with 0")
ROUND = LOOP.model_copy(update={"round": 1})


def table(columns, rows):
    """Parametrize a test by `{name of the row: its values}`."""
    return pytest.mark.parametrize(columns, rows.values(), ids=rows)


def says(reason, kind, words=""):
    """Assert that there is a reason of this kind, with these words and a next step; or none, if `kind` is None."""
    assert (reason and reason.kind) == kind, reason
    assert not reason or (words in reason.message and reason.next_step), reason


def reason(kind):
    return Reason(kind, "It waits.", "Wait.")


def policy(rule=(), **fields):
    agents = {"builder": {"pane": "work:0.0", "github": BUILDER.login}, "reviewer": {"pane": "work:0.1"}}
    labels = {LABEL: {"agents": ["builder"], **dict(rule)}}
    return Policy.model_validate({"repos": [REPO], "approvers": ["owner"], "labels": labels, "agents": agents} | fields)


def event(action="labeled", by=OWNER, after=0, **fields):
    """`after` counts seconds from the approval. Ids rise with it."""
    label = LABEL if action.endswith("labeled") else None
    return Event(**{"id": EVENT_ID + after, "label": label} | fields, action=action, actor=by, at=LABELED_AT + after)


def edit(after, by=OWNER, part="body"):
    return Edit(part=part, at=LABELED_AT + after, actor=by)


def notice(action, by=OWNER, after=900, label=LABEL, age=0):
    return LabelNotice(label=label, action=action, actor_id=by.id, at=LABELED_AT + after, received_at=NOW - age)


def item(ref=TASK, labels=(LABEL,), label_id=LABEL_ID, **fields):
    defaults = {"id": 1, "repo_id": 1, "url": f"https://github.com/{ref.replace('#', '/issues/')}", "author": OWNER}
    defaults |= {"title": "Fix the export", "body": "", "is_open": True, "is_pull": False, "events": [event()]}
    return Item(ref=ref, labels=[Label(id=label_id, name=name) for name in labels], **defaults | fields)


def snapshot(
    *, rules=None, record=(), since=0, approvers=(OWNER,), label_since=0, notices=(), delegation=None, **fields
):
    """`fields` are the item's. `since` is when the policy began to name its approvers."""
    read = item(**fields)
    return ItemSnapshot(
        item=read,
        record=ItemRecord(ref=read.ref, **dict(record)),
        policy=rules or policy(),
        own_login=COORDINATOR.login,
        now=NOW,
        approvers={(LABEL, actor.id): Basis(actor.login, since) for actor in approvers},
        label_since={LABEL: label_since},
        notices=notices,
        delegation=delegation,
    )


def approval(covered_by="label", **fields):
    defaults = {"item": TASK, "url": item().url, "label": LABEL, "label_id": LABEL_ID, "event_id": EVENT_ID}
    defaults |= {"labeled_by": OWNER, "labeled_at": LABELED_AT, "basis": OWNER.login}
    return Approval(**defaults | {"content_digest": item().content_digest, "covered_by": covered_by} | fields)


def confirmation(**fields):
    return approval("confirmation", **{"confirmed_by": "owner", "confirmed_target": session().address} | fields)


def session(**fields):
    place = {"machine": "local", "host": "box", "agent_id": "%1"}
    return Session(**place | {"harness": "claude", "process": "100:1"} | fields)


def sighting(state=AgentState.IDLE, **fields):
    return Sighting(**{"session": session(), "started_at": 0} | fields, state=state)


def candidate(name="builder", state=AgentState.IDLE, **fields):
    return Candidate(**{"sighting": sighting(state), "login": f"octo-{name}"} | fields, name=name)


def brief(**fields):
    defaults = {"task_ref": TASK, "scope": "Fix the export", "expected_evidence": "A pull request"}
    return Brief(**defaults | {"acceptance": ["Tests pass"], "allowed_actions": ["comment"]} | fields)


def packet(hold=None):
    return Attachment(name="design", text="The design", digest="0" * 64, hold=hold)


def follow_up(kind="reply", **fields):
    return FollowUp(**{"id": f"{kind}-1", "kind": kind, "text": "Go on.", "by": "owner"} | fields)


def window(stage="open", **fields):
    return Window(pool="builders", name="app-1-abcd", machine="local", stage=stage, since=0, worktree="/w", **fields)


def asking(work, *texts):
    """The same handoff, with these questions open."""
    for text in texts or ["Which one?"]:
        work.add_request(questions.new_question(work, text, NOW))
    return work


def asking_permission(work):
    work.add_request(permissions.new_request(work, "ab" * 8, "Bash", "make deploy", NOW))
    return work


def refused(work, kind, **fields):
    """The same handoff, after the gate has said no to its next message."""
    work.at_gate.refusal = GateRefusal(message_id=work.next_message_id, reason=reason(kind), **fields)
    return work


def seen(work, state=AgentState.IDLE, **fields):
    """The same handoff, after a look at its agent. A state of None is a machine that cannot be reached."""
    work.look = turns.look_from(work, sighting(state, **fields) if state else reason(Kind.TIMEOUT))
    return work


def attempt(outcome="delivered", **fields):
    """By default, one whose turn is still going on. `handoff` makes it an attempt at its own brief."""
    settled = outcome not in (None, "unknown_delivery", "agent_prompt_stalled")
    defaults = {"audit_id": "a1", "message_id": "", "at": SENT_AT, "session": session(), "settled": settled}
    return Attempt(**defaults | {"receipt": "hook" if outcome == "delivered" else None} | fields, outcome=outcome)


def handoff(state=State.QUEUED, *, of=None, origin=f"label:{EVENT_ID}", target=None, attempts=(), **fields):
    """Made by the label and covered by it. `of` is its brief. Each of `fields` goes to the group that has it."""
    draft = Draft.of(of or brief(), origin, "builder" if target else None, target)
    attempts = [each.model_copy(update={"message_id": each.message_id or draft.digest}) for each in attempts]
    defaults = {"id": draft.digest, "task": draft.brief.task_ref, "created_at": LABELED_AT + 1, "sender": "@owner"}
    fields = defaults | {"approval": approval(), "agent": draft.agent, "session": target, "attempts": attempts} | fields
    groups = {
        group.__name__.lower(): group(**{name: fields.pop(name) for name in group.model_fields if name in fields})
        for group in (Source, Target, Terms, Countdown, Messages, Work)
    }
    assert fields.keys() <= Handoff.model_fields.keys()
    return Handoff(**fields, **groups, draft=draft, state=state)


def offer(state=State.DRAFTED, **fields):
    """Drafted by a caller for `builder`'s session. Nothing covers it yet."""
    return handoff(state, **{"origin": "", "target": session(), "approval": None} | fields)


def sent(state=State.SENT, **fields):
    return handoff(state, **{"agent": "builder", "session": session(), "attempts": [attempt()]} | fields)


def pull(checks=(("tests", "passed"),), **fields):
    """The agent's open pull request, which closes the task."""
    defaults = {"ref": PULL, "url": REVIEW.url, "author": BUILDER, "created_at": SENT_AT + 10, "head": REVIEW.head}
    defaults |= {"branch": "work", "is_open": True, "closes": [TASK]}
    return PullRequest(**defaults | fields, checks=[CheckRun(name=name, result=result) for name, result in checks])


def merged(by=OWNER, **fields):
    return pull(**{"is_open": False, "merged_at": LABELED_AT + 500, "merged_by": by} | fields)


def facts(reading=None, of=None, **fields):
    """What the gate judges: the handoff `of`, on a `reading` of the item that has the label."""
    reading, of = reading or snapshot(), of or handoff()
    defaults = {"label": LABEL, "approval": of.approval, "task": reading, "candidates": [candidate()]}
    return Facts(**defaults | {"follow_up": of.follow_up} | fields, handoff=of, authority=reading)
