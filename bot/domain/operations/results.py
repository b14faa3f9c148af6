"""What the operations answer with. These field names are public. Times are ISO 8601, in UTC."""
# ruff: noqa: UP013

from collections.abc import Mapping, Sequence
from typing import Any, NotRequired, TypedDict

Result = Mapping[str, object]  # any of those below
Record = Mapping[str, Any]  # an audit record, or fields copied from one. A damaged record may hold anything
Error = Mapping[str, object]  # see `Reason.as_error`
Texts = Sequence[str]

# The checks of the gate, in order, and what holds when each passes.
CHECKS = {
    "repository": "The item is open, in a repository of the policy",
    "label": "An authorizing label is on it",
    "approver": "An approver added that label",
    "github": "GitHub could be read",
    "cover": "The approval covers this text, agent and actions",
    "passkey": "A passkey has signed it, if the rule asks for one",
    "hold": "Nothing holds it",
    "dependencies": "Its dependencies are verified or waived",
    "once": "It has not been typed before",
    "item": "No earlier work on the item is under way",
    "audit": "The audit log is sound",
    "session": "The agent is there, in the drafted session",
    "merge": "The agent would not merge its own work",
    "workspace": "The agent's checkout is fit for it",
    "agent": "The agent is idle and free",
}

Reason = TypedDict("Reason", {"kind": str, "message": str, "next_step": str})
Check = TypedDict("Check", {"name": str, "ok": bool | None, "reason": Reason | None})
Queue = TypedDict("Queue", {"agent": str, "place": int | None, "ahead": Texts})
Loop = TypedDict("Loop", {"until": str, "how": str, "limit": int, "round": int, "rounds": int})
Note = TypedDict("Note", {"kind": str, "text": str, "by": str, "at": str})
FollowUp = TypedDict("FollowUp", {"id": str, "kind": str, "by": str, "pending": bool, "dropped": Reason | None})
Question = TypedDict("Question", {"id": str, "text": str, "at": str})
Message = TypedDict("Message", {"id": str, "kind": str, "text": str})
Violation = TypedDict("Violation", {"kind": str, "action": str, "login": str, "at": str})
Evidence = TypedDict("Evidence", {"summary": str, "artifacts": list[Record], "source_refs": Texts, "reported": bool})
Tried = TypedDict("Tried", {"audit_id": str, "outcome": str, "receipt": str | None, "error": Error}, total=False)
Running = dict[str, str | int | None] | None
Finding = TypedDict("Finding", {"name": str, "status": str, "message": str, "fix": str | None})
Identity = TypedDict(
    "Identity",
    {
        "name": str,
        "role": str,
        "agent": str | None,
        "dry_run": bool,
        "running": NotRequired[Running],
        "checks": NotRequired[list[Finding]],
    },
)
Captured = TypedDict("Captured", {"handoff_id": str | None, "state": str | None, "project": str, "note": Note})
Events = TypedDict("Events", {"events": Sequence[Record], "cursor": int})
OpenWork = TypedDict("OpenWork", {"handoff_id": str, "state": str, "task_ref": str})
Seal = TypedDict("Seal", {"item": str, "seq": int, "hash": str, "key_id": str})


Paused = TypedDict("Paused", {"paused": bool, "since": str | None, "pools": Texts})  # the pools that may try again
Passkey = TypedDict(
    "Passkey", {"name": str, "device": str, "login": str, "host": str, "added_at": str, "used_at": str | None}
)
Passkeys = TypedDict("Passkeys", {"passkeys": list[Passkey]})
Links = TypedDict("Links", {"login": str, "links": Texts})  # one for each origin, of which one can be used
Erased = TypedDict("Erased", {"item": str, "records": int, "handoffs": int, "not_reached": Texts})
Permission = TypedDict("Permission", {"decision": str | None, "reason": str, "waiting": bool})
Request = TypedDict("Request", {"id": str, "tool": str, "text": str, "at": str})


class Tokens(TypedDict):
    input: int  # without those that were read from the cache
    cached: int
    output: int
    total: int


class Window(TypedDict):
    pool: str
    name: str
    stage: str
    worktree: str | None
    kept: str | None  # why the worktree was not removed
    attach: str | None  # while it is open
    screen: str | None  # what it showed when its last start failed


class Pane(TypedDict):
    machine: str | None
    host: str | None
    agent_id: str | None
    session_id: str | None
    harness: str | None


class Authority(TypedDict):
    issue_url: str
    label: str
    verified: bool
    verified_at: str | None
    labeled_by: str
    labeled_by_id: int
    labeled_at: str
    event_id: int
    covered_by: str | None
    confirmed_by: str | None
    approver_by: str
    signed_by: NotRequired[str]  # with a passkey
    signature: NotRequired[str]  # the audit id of the record that holds the assertion


class Summary(Pane):
    handoff_id: str
    kind: str
    state: str
    task_ref: str
    title: str
    scope: str
    priority: str
    allowed_actions: Texts
    agent: str | None
    sender: str
    verifier: str
    parent: str | None
    previous: str | None
    created_at: str
    expires_at: str | None
    reason: Reason | None
    needs_owner: bool
    parked: bool
    work_verdict: str


class Pull(TypedDict):
    ref: str
    url: str
    head: str
    merged: bool
    checks_failed: Texts
    checks_stopped: Texts
    checks_pending: Texts


OnRequest = TypedDict("OnRequest", {"text": str, "handoffs": list[Summary]}, total=False)  # `handoffs`: of an item


class Detail(Summary, OnRequest):
    url: str | None
    expected_evidence: str
    acceptance: Texts
    depends_on: Texts
    artifacts: list[Record]
    source_refs: Texts
    removed: Texts
    unread: Texts
    loop: Loop | None
    packet: str | None
    checks: list[Check]
    queue: Queue | None
    authority: str | None  # the item whose label it rests on
    authorized_by: Authority | None
    attempts: list[Record]
    follow_ups: list[FollowUp]
    questions: Texts
    open_questions: list[Question]
    permission_requests: list[Request]  # those that are open
    branch: str | None
    window: Window | None
    stopped: str | None
    agent_seconds: int | None  # in turns
    tokens: Tokens | None
    notes: list[Note]
    evidence: Evidence | None
    pulls: list[Pull]
    merge_after: Texts
    violations: list[Violation]
    verified_by: str | None
    evidence_ref: str | None
    missing: Texts
    unchecked: Texts
    remarks: Texts
    unwritten: list[Reason]  # why Coordinator's comments or labels are not on the item
    allowed_next: Texts
    history: list[Record]


class NoHandoff(TypedDict):
    handoff_id: None
    state: None
    work_verdict: str
    missing: Texts
    task_ref: str
    title: str
    url: str | None
    checks: list[Check]
    handoffs: list[Summary]
    reason: Reason | None
    unwritten: list[Reason]


class Sent(Summary, Tried):
    authorized_by: Authority


class Write(TypedDict):
    write_id: str
    write: Record  # what was asked for, and its `state`
    url: str | None
    audit_id: NotRequired[str | None]


class Agent(Pane):
    name: str | None
    state: str
    detail: str | None
    limited_until: str | None
    state_change_seq: int
    holding: str | None
    queued: int
    cwd: str | None


class Inspected(Agent):
    excerpt: str


class Turn(TypedDict):
    error: Error | None
    audit_id: str
    handoff_id: str
    state: str
    agent_state: str
    turn_observed: bool
    reached: bool
    worker_done: bool
    needs_owner: bool
    reply: str | None
    accepted: bool


class ProjectNote(Note):
    project: str
    handoff_id: str | None


class InboxEntry(Summary):
    action: str | None
    acceptance: Texts
    evidence: Evidence | None
    text: str | None
    follow_ups: list[Message]


class Context(TypedDict):
    agent: str | None
    project: str | None
    text: str
    truncated: bool
    next_step: str
    handoffs: list[OpenWork]
    constraints: Texts
    blockers: Texts
    decisions: Texts
    new: NotRequired[Sequence[Record]]
    cursor: NotRequired[int]


class Need(Reason):
    item: str | None
    handoff_id: str | None
    title: str
    approver: str | None
    at: str | None
    text: str  # what there is to decide: the question, the request, the held text, the agent's last word
    id: str  # an answer names it
    request: str  # what is asked of the owner: one of `RequestKind`


class ItemRow(TypedDict):
    item: str
    url: str | None
    title: str
    handoff_id: str
    state: str
    pull: str | None
    checks: str | None
    merge_after: Texts  # the pull requests beneath its own, bottom first
    agent: str | None
    queued_seconds: int | None
    worked_seconds: int | None
    needs: str | None
    next_step: str | None
    agent_seconds: int | None  # in turns, those of its reviews and rounds too
    tokens: int | None


class Report(TypedDict, total=False):
    since: str
    until: str
    needs_owner: list[Need]
    exception_totals: dict[str, int]
    totals: dict[str, int]
    refusals: dict[str, int]
    approvers: Sequence[Record]
    next: dict[str, int | None]
    exceptions: list[Record]
    sent: list[Record]
    items: list[ItemRow]
    repos: list[Record]


class LabelEvents(TypedDict):
    since: str
    until: str
    total: int
    events: list[Record]
    next: int | None


class CommentVerdict(TypedDict):
    verdict: str
    message: str
    item: str
    author: str | None
    seal: Seal | None
    error: NotRequired[Error]


Listing = TypedDict("Listing", {"handoffs": list[Summary], "more": bool, "held_writes": list[Write]})


class PoolWindow(TypedDict):
    name: str
    handoff_id: str
    task_ref: str
    stage: str
    parked: bool
    attach: str


class Pool(TypedDict):
    name: str
    size: int
    at_work: int
    queued: int
    paused: Reason | None
    attach: str
    windows: list[PoolWindow]


class Agents(TypedDict):
    partial: bool
    agents: list[Agent]
    pools: list[Pool]
    unreachable: dict[str, str]
    absent: Texts


Found = TypedDict("Found", {"handoffs": list[Summary], "notes": list[ProjectNote]})
Inbox = TypedDict("Inbox", {"agent": str | None, "handoffs": list[InboxEntry]})


class Grant(TypedDict):
    repo: str
    label: str
    approvers: Texts
    agents: Texts
    allowed_actions: Texts
    options: Record


class PolicyCheck(TypedDict):
    """The last three come with a candidate."""

    grants: Sequence[Grant]
    notes: Texts
    changes: NotRequired[Sequence[Mapping[str, str]]]
    other_changes: NotRequired[Texts]
    would_lose_authority: NotRequired[Sequence[Mapping[str, str | None]]]
