"""`capture`, `search` and `events`: noting things, and finding them again."""

from bot.domain import refs
from bot.domain.briefs.brief import clean
from bot.domain.errors import invalid, require_within
from bot.domain.handoffs.work import Note
from bot.domain.operations import looking, results, steps
from bot.domain.roles import Caller
from bot.flows.agents import projects
from bot.flows.handoffs import naming, transitions
from bot.flows.passkeys import unsigned_acts
from bot.flows.queries import views
from bot.flows.service import Service
from bot.flows.steps import agent_steps
from bot.store.database import Transaction
from bot.store.tables.handoffs import Filter

_PHASES = ("lifecycle", "outcome", "refused")
_PAGE = 500
_MOST_WORDS = 20


def capture(service: Service, caller: Caller, given: steps.Capture) -> results.Captured:
    """Store a note on a handoff or on a repository."""
    if not (text := clean("summary", given.summary)):
        raise invalid("The note is empty.")
    is_unsigned = caller.role == "agent" and unsigned_acts.is_needed(
        service, None, given.project and refs.parse_repo(given.project)
    )
    with service.store.write() as tx:
        note = Note(
            kind=given.kind, text=text, by=caller.name, at=tx.now, only_for=caller.agent if is_unsigned else None
        )
        handoff = agent_steps.load(tx, caller, given.id) if given.id else None
        if handoff:
            projects.require_works_in(service, tx, caller, repo := refs.repo_of(handoff.task))
            transitions.record(tx, handoff, "capture", caller.name, note=given.kind, summary=text)
        else:
            repo = _require_single_project(service, tx, caller, given.project)
            tx.audit.append("lifecycle", step="capture", actor=caller.name, item=repo, note=given.kind, summary=text)
        tx.notes.add(repo, handoff.id if handoff else None, note)
        tx.handoffs.changed = True  # wakes those who wait for events
    handoff_id, state = (handoff.id, handoff.state) if handoff else (None, None)
    return {"handoff_id": handoff_id, "state": state, "project": repo, "note": views.note(note)}


def _require_single_project(service: Service, tx: Transaction, caller: Caller, project: str | None) -> str:
    repos = projects.asked_for(service, tx, caller, project)
    choices = list(service.written_policy.repos if repos is None else repos)
    if len(choices) != 1 or "*" in choices[0]:
        raise invalid("The note has no place.", "Give a handoff's id, or --project.")
    return choices[0]


def notes_in(
    tx: Transaction, caller: Caller, repos: set[str] | None, limit: int, *words: str
) -> list[results.ProjectNote]:
    """List the newest notes in these repositories that have the words, and that the caller may read."""
    found = tx.notes.newest(repos, limit, words)
    return [
        {**views.note(note), "project": repo, "handoff_id": handoff_id}
        for repo, handoff_id, note in found
        if views.may_read(caller, note)
    ]


def search(service: Service, caller: Caller, given: looking.Search) -> results.Found:
    """Find the handoffs and notes that have the query's words, among those that the caller may see."""
    words = given.query.replace("\0", " ").casefold().split()
    require_within("The number of words", len(words), 1, _MOST_WORDS)
    require_within("The query's length", len(given.query), 1, 1000)
    require_within("limit", given.limit, 1, 200)
    with service.store.read() as tx:
        repos = projects.asked_for(service, tx, caller, given.project)
        among = Filter(party=views.party(caller), repo=given.project and refs.parse_repo(given.project), words=words)
        found = naming.keep_visible(caller, tx.handoffs.newest(among, given.limit))
        notes = notes_in(tx, caller, repos, given.limit, *words)
    return {"handoffs": [views.summary(handoff) for handoff in found], "notes": notes}


def events(service: Service, caller: Caller, given: looking.Events) -> results.Events:
    """Give the events after a cursor, and wait a while for one if there are none yet."""
    require_within("after", given.after, 0, 2**53)
    require_within("wait", given.wait, 0, 300)
    deadline = service.clock.monotonic() + given.wait
    signals = service.store.signals
    cursor = given.after
    while True:
        generation = signals.generation
        with service.store.read() as tx:
            found, cursor = since(tx, caller, cursor)
        if found or service.clock.monotonic() >= deadline or service.stopping.is_set():
            return {"events": found, "cursor": cursor}
        signals.wait_for_change(generation, min(1, deadline - service.clock.monotonic()))


def since(tx: Transaction, caller: Caller, cursor: int, repo: str | None = None) -> tuple[list[results.Record], int]:
    """Give a page of the events that the caller may see after a cursor, and the cursor after that page."""
    last = tx.audit.last_seq()
    records = tx.audit.events(cursor, last, _PHASES, Filter(party=views.party(caller), repo=repo), _PAGE)
    cursor = records[-1].get("seq", last) if len(records) == _PAGE else last
    if caller.role == "agent":
        ids = {record["handoff_id"] for record in records if "handoff_id" in record}
        own = {handoff.id for handoff in naming.keep_visible(caller, [tx.handoffs.get(each) for each in ids])}
        records = [record for record in records if record.get("handoff_id") in own]
    return [views.event(record) for record in records], cursor
