"""`label`, `comment` and `issue`: the writes that a caller asks for, within their bounds."""

from itertools import count

from bot.domain import refs
from bot.domain.authorization import delegation, labels
from bot.domain.authorization.item_record import Delegated
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.briefs.brief import clean
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.operations import posting
from bot.domain.owner_requests import Act, Outcome, OwnerRequest, RequestKind
from bot.domain.policy.model import HOLD_LABELS, ISSUE_LABELS
from bot.domain.posts.comments import without_check_boxes
from bot.domain.posts.write import Write
from bot.domain.roles import Caller
from bot.domain.text.quoting import defuse
from bot.domain.values import canonical, sha256
from bot.flows.items.reading import read_item
from bot.flows.policy.approvers import Approvers
from bot.flows.posting.outbox import look_for, publish, refusal_of
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction
from bot.store.tables.jobs import Job

WAIT = 30  # seconds for the item's other writes


def label(service: Service, caller: Caller, given: posting.Label) -> Write:
    """Add or remove a label at a caller's request."""
    kind = "label_add" if given.action == "add" else "label_remove"
    name = given.name.strip().casefold()
    return _request_write(
        service, caller, given, kind=kind, item=_parse_covered_item(service, given.item), labels=(name,)
    )


def comment(service: Service, caller: Caller, given: posting.Comment) -> Write:
    """Post a caller's comment on an item."""
    item = _parse_covered_item(service, given.item)
    return _request_write(
        service, caller, given, kind="comment", item=item, text=without_check_boxes(_clean_body(given.body, 4000))
    )


def issue(service: Service, caller: Caller, given: posting.Issue) -> Write:
    """Open an issue at a caller's request, with only the labels that a new issue may have."""
    repo = _require_covered(service, refs.parse_repo(given.repo))
    title = clean("title", given.title, 256)
    names = tuple(dict.fromkeys(name.strip().casefold() for name in given.labels))
    if not title or "\n" in title:
        raise invalid("The title must be one line.")
    if not set(names) <= set(ISSUE_LABELS):
        message = f"A new issue may have only these labels: {', '.join(ISSUE_LABELS)}."
        raise Refusal(Kind.FORBIDDEN, message, "Leave the others out.")
    text = _clean_body(given.body, 8000)
    return _request_write(service, caller, given, kind="issue", item=repo, title=title, text=text, labels=names)


def _require_covered(service: Service, repo: str) -> str:
    if not service.policy.covers(repo):
        raise Refusal(Kind.FORBIDDEN, f"{repo} is not in the policy.", "Add it to `repos` in the policy.")
    return repo


def _parse_covered_item(service: Service, text: str) -> str:
    ref = refs.parse_item(text, service.written_policy.repos)
    _require_covered(service, refs.repo_of(ref))
    return ref


def _clean_body(text: str, limit: int) -> str:
    if not (body := defuse(clean("body", text, limit)).strip()):
        raise invalid("The body is empty.")
    return body


def _request_write(service: Service, caller: Caller, given: posting.Post, **fields: object) -> Write:
    reason = clean("reason", given.reason or "", 1000)
    if not reason and not given.handoff:
        raise invalid("A write names the handoff that it serves, or a reason.", "Give --handoff or --reason.")
    if service.dry_run:
        raise Refusal(Kind.DRY_RUN, "The service is in a dry run, and writes nothing.", "Start it without --dry-run.")
    with service.store.read() as tx:
        handoff_id = given.handoff and tx.handoffs.get(given.handoff).id
    asked = {"key": "", "by": caller.name, "handoff_id": handoff_id, "reason": reason or None}
    write = Write.model_validate(asked | fields)
    with service.store.leases.hold(f"post:{write.item}", WAIT):
        with service.store.read() as tx:
            key, known = _join_earlier(tx, caller, fields)
        write = known or write.model_copy(update={"key": key})
        if write.state != "unknown":
            _check_bounds(service, write)
        held = caller.role == "coordinator" and service.policy.coordinator_writes == "confirm" and not write.decision
        return _keep_for_owner(service, write) if held and not write.confirmed_by else _post_write(service, write)


def _join_earlier(tx: Transaction, caller: Caller, fields: dict[str, object]) -> tuple[str, Write | None]:
    """Give the key of a write. A repeat of one that waits for an owner, or whose result is unknown, joins that one."""
    for repeats in count():
        key = sha256(canonical([caller.name, fields, repeats]))[:16]
        if not (known := find(tx, key)) or not known.is_over:
            break
    return key, known


def find(tx: Transaction, name: str) -> Write | None:
    """Find a caller's write by its id, in the outbox or in the request to allow it."""
    if not (key := name.strip().lower()).isalnum():
        return None
    request = tx.requests.find(key)
    return tx.writes.find(key) or (_write_of(request) if request and request.kind is RequestKind.WRITE else None)


def waiting(tx: Transaction) -> list[Write]:
    """List the writes that wait for an owner, oldest first."""
    return [_write_of(request) for request in tx.requests.open(RequestKind.WRITE)][::-1]


def _write_of(request: OwnerRequest) -> Write:
    assert request.act
    state = "held" if request.is_open else "cancelled"
    return Write.model_validate(request.act.fields | {"item": request.item, "state": state})


def _resolve_request(tx: Transaction, key: str, outcome: Outcome, by: str) -> None:
    request = tx.requests.find(key)
    if not request or not request.is_open:
        raise Refusal(Kind.DUPLICATE, "That write no longer waits for an owner.", "Look at its status.")
    request.resolve(outcome, tx.now, by)
    tx.requests.save(request)


def _check_bounds(service: Service, write: Write) -> None:
    if write.kind == "issue":
        if twin := service.reads.open_issue_titled(write.item, write.title):
            raise Refusal(
                Kind.DUPLICATE, f"{twin.ref} is open and has that title.", "Comment on that one.", url=twin.url
            )
        return
    if write.kind == "comment":
        return
    name = write.labels[0]
    delegated = service.policy.delegation.labels if service.policy.delegation else ()
    if name not in HOLD_LABELS and not (write.kind == "label_add" and name in delegated):
        message = f"Coordinator may add and remove only {', '.join(HOLD_LABELS)}."
        raise Refusal(Kind.FORBIDDEN, message, "An approver sets any other label on GitHub.")
    snapshot = read_item(service, write.item)
    if name not in HOLD_LABELS:
        write.decision = _require_delegation(service, snapshot, name)
    elif snapshot.item.label(name) and not labels.own_hold(snapshot, name):
        if write.kind == "label_remove":
            raise Refusal(
                Kind.FORBIDDEN, f"Coordinator did not place `{name}` there.", "Whoever placed it removes it on GitHub."
            )
        raise Refusal(Kind.DUPLICATE, f"{write.item} has `{name}` already, from someone else.", "Nothing needs doing.")


def _require_delegation(service: Service, snapshot: ItemSnapshot, name: str) -> str:
    assert service.policy.delegation
    approvers = Approvers(service, snapshot.repo)
    item = snapshot.item
    approving = {actor for actor in delegation.involved(item, name) if approvers.basis(name, actor)}
    if reason := delegation.refusal(item, name, approving, decision_stands=bool(approvers.delegation())):
        raise Refusal.of(reason)
    return service.policy.delegation.decision


def _keep_for_owner(service: Service, write: Write) -> Write:
    """Open the request to allow a write, unless that is open already, and refuse with how to allow it."""
    if write.state != "held":
        write.state = "held"
        how = f"Read it with `coordinator status {write.key}`, then `confirm` or `cancel` it."
        reason = Reason(Kind.NOT_CONFIRMED, f"`{write.by}` asks for a write: {write.kind}.", how)
        act = Act(command=write.kind, fields=write.model_dump(mode="json", exclude_defaults=True), by=write.by)
        about = {"text": write.text or ", ".join(write.labels), "item": write.item, "act": act}
        with service.store.write() as tx:
            tx.requests.save(OwnerRequest(id=write.key, kind=RequestKind.WRITE, reason=reason, at=tx.now, **about))
            asked = {"item": write.item, "write_id": write.key, "write": write.kind, "text_hash": sha256(write.text)}
            tx.audit.append("lifecycle", audit_id=None, step="hold_write", actor=write.by, **asked)
    read = f"An owner reads it with `coordinator status {write.key}`"
    next_step = f"{read}, and runs `coordinator confirm {write.key} {write.item}`."
    message = "The write is held until an owner confirms its exact text and item."
    raise Refusal(Kind.NOT_CONFIRMED, message, next_step, **write.as_json())


def _post_write(service: Service, write: Write) -> Write:
    with service.store.write() as tx:
        if write.state == "held":
            _resolve_request(tx, write.key, "granted", write.confirmed_by or write.by)
        write.state = "unknown" if write.state == "unknown" else "pending"
        tx.writes.save(write)
        if write.kind == "label_add":
            record = tx.items.get(write.item)
            if write.decision:
                record.delegated[write.labels[0]] = Delegated(decision=write.decision, at=tx.now)
            else:
                record.holds[write.labels[0]] = "asked"
            tx.items.save(record)
        tx.jobs.add(Job("post", write.item, delay=2))  # should this process die, or the result stay unknown
    try:
        write = publish(service, write.key)
    except GitHubError as error:
        write = _settle_failure(service, write.key, error)
    if write.state == "failed":
        raise refusal_of(write)
    if write.kind.startswith("label"):
        service.store.add_jobs(Job("item", write.item))
    return write


def _settle_failure(service: Service, key: str, error: GitHubError) -> Write:
    """Settle a write that GitHub failed: mark it as failed, find it on GitHub, or refuse with the doubt.

    The caller hears of a failure, so a write that surely did not happen is not made later behind its back.
    """
    with service.store.write() as tx:
        write = tx.writes.find(key)
        assert write
        if write.state == "pending":
            write.state = "failed"
            tx.writes.save(write)
            return write
    if look_for(service, write):
        return publish(service, key)
    next_step = "Coordinator looks for it again and posts it if it is absent. Asking again posts no second one."
    raise Refusal(error.kind, error.reason.message, next_step, audit_id=write.audit_id)


def confirm(service: Service, caller: Caller, write: Write, item: str) -> Write:
    """Make a held write at an owner's word. The owner must name the write's item."""
    named = refs.find_repo(item) if write.kind == "issue" else refs.find_item(item, service.written_policy.repos)
    if named != write.item:
        raise Refusal(Kind.NOT_CONFIRMED, "That is not the write's item.", f"If you mean it, name {write.item}.")
    with service.store.leases.hold(f"post:{write.item}", WAIT):
        with service.store.read() as tx:
            write = find(tx, write.key) or write
        if write.state != "held":
            raise Refusal(Kind.DUPLICATE, f"That write is {write.state}, not held.", "Nothing needs doing.")
        _require_covered(service, refs.repo_of(write.item))
        _check_bounds(service, write)
        write.confirmed_by = caller.name
        return _post_write(service, write)


def decline(service: Service, caller: Caller, key: str) -> Write:
    """Cancel a held write. Only an owner, or the caller who asked for it, may."""
    with service.store.write() as tx:
        write = find(tx, key)
        if not write or write.state != "held" or not (caller.is_owner or caller.name == write.by):
            message = "Only an owner or the one who asked may cancel a write, and only while it is held."
            raise Refusal(Kind.FORBIDDEN, message, "Look at its status.")
        _resolve_request(tx, key, "refused", caller.name)
        write.state = "cancelled"
        tx.audit.append("lifecycle", step="cancel_write", actor=caller.name, item=write.item, write_id=write.key)
    return write
