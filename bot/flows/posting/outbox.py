"""The one path to a GitHub write: sealed, audited before and after, and looked for before it is tried again."""

from bot.domain import refs
from bot.domain.errors import Kind, Refusal
from bot.domain.posts import summary
from bot.domain.posts.seal import sealed
from bot.domain.posts.write import Obstacle, Write, draft_key, status_key
from bot.domain.roles import SERVICE
from bot.domain.text.quoting import with_quotes
from bot.domain.values import iso, sha256
from bot.flows.posting.readers import for_readers
from bot.flows.service import Service
from bot.github.errors import GitHubError
from bot.store.database import Transaction

Result = tuple[int | None, str | None]  # a comment's id, and the URL of a comment or an issue


def publish(service: Service, key: str) -> Write:
    """Make a stored write on GitHub, unless it is found there already, and give it as it then stands.

    The caller holds the lease `post:<item>`. A write that may succeed soon raises, and stays to be done.
    """
    with service.store.read() as tx:
        write = tx.writes.find(key)
    assert write
    try:
        if write.state == "unknown" and (found := look_for(service, write)):
            write = _store_success(service, write, found, "found")
    except GitHubError as error:
        if error.lasting:
            return _store_failure(service, write, error, tried=False)
        raise
    if write.state not in ("pending", "unknown"):
        return write
    write = _store_attempt(service, key, write.text, _words_to_post(service, write))
    try:
        return _store_success(service, write, _perform(service, write), "written")
    except GitHubError as error:
        return _store_failure(service, write, error)


def look_for(service: Service, write: Write) -> Result | None:
    """Look on GitHub for a write whose result is unknown.

    A new comment is known by its seal, and an issue by its title and author. Labels and edits can safely be made again,
    so they are not looked for.
    """
    own = service.reads.app().login.lower()
    if write.kind == "comment" and write.comment_id is None:
        for comment in service.reads.comments(write.item):
            is_own = comment.author and comment.author.login.lower() == own
            if is_own and any(seal in comment.body for seal in write.seals):
                return comment.id, comment.url
    if write.kind == "issue" and (issue := service.reads.open_issue_titled(write.item, write.title)):
        return (None, issue.url) if issue.author and issue.author.login.lower() == own else None
    return None


def _words_to_post(service: Service, write: Write) -> str:
    """Give a write's text as the item's readers may see it.

    A caller's text goes as it was given, a draft exactly or not at all, and a summary has chosen its rows.
    """
    is_exact = write.by != SERVICE or write.key.startswith((draft_key(""), summary.KEY_PREFIX))
    return write.text if is_exact or not write.text else with_quotes(for_readers(service, write.item, write.text))


def _store_attempt(service: Service, key: str, text: str, words: str) -> Write:
    """Seal a write, audit the attempt, and mark its result as unknown.

    `words` are what is posted of `text`. If the stored text has changed since, the write stays to be done.
    """
    with service.store.write() as tx:
        write = tx.writes.find(key)
        assert write
        write.audit_id = None
        write.audit_id = _audit_write(tx, write, "attempt", text_hash=sha256(words) if words else None)
        if write.kind in ("comment", "issue"):
            as_of = f"\n\n<sub>As of {iso(tx.now)}.</sub>" if key == status_key(write.item) else ""
            write.body = sealed(service.store.key.signer, write.item, words + as_of, *tx.audit.end)
            write.seals = [*(write.seals if write.comment_id is None else ()), write.body.split("\n")[-2]]
        write.state, write.posted = "unknown", sha256(text)
        tx.writes.save(write)
    return write


def _perform(service: Service, write: Write) -> Result:
    if write.kind == "issue":
        return None, service.writes.create_issue(write.item, write.title, write.body, write.labels).url
    if write.kind != "comment":
        change = service.writes.add_label if write.kind == "label_add" else service.writes.remove_label
        change(write.item, write.labels[0])
        return None, None
    if write.comment_id:
        comment = service.writes.edit_comment(refs.repo_of(write.item), write.comment_id, write.body)
    else:
        comment = service.writes.create_comment(write.item, write.body)
    return comment.id, comment.url


def _store_success(service: Service, write: Write, result: Result, outcome: str) -> Write:
    with service.store.write() as tx:
        stored = tx.writes.find(write.key) or write
        stored.comment_id, stored.url = result
        may_be_older = outcome == "found" and stored.is_kept_current and len(stored.seals) > 1
        outdated = stored.posted != sha256(stored.text) or may_be_older
        stored.state, stored.seals = "pending" if outdated else "done", []
        stored.failure = stored.obstacle = None
        _audit_write(tx, stored, "outcome", outcome=outcome, url=stored.url)
        if write.kind == "label_remove":
            record = tx.items.get(write.item)
            record.lift(write.labels[0], tx.now)
            tx.items.save(record)
        tx.writes.save(stored)
    return stored


def _store_failure(service: Service, write: Write, error: GitHubError, *, tried: bool = True) -> Write:
    """Store a write's failure, and raise it if another try may succeed soon.

    Coordinator's own write waits out a lasting refusal. A caller's ends there, as the caller is told.
    """
    was_deleted = write.comment_id is not None and error.status == 404 and _can_reach(service, write.item)
    was_renamed = write.kind == "issue" and error.status == 307  # other writes follow their item
    cause = error.lasting or ("not_found" if error.status == 404 and not was_deleted else None)
    waits = bool(cause) and cause != "deleted" and write.by == SERVICE
    is_refused = cause or error.kind == Kind.FORBIDDEN or error.status == 422 or was_renamed
    final = is_refused and not waits and not error.retry_after
    with service.store.write() as tx:
        stored = tx.writes.find(write.key) or write
        outcome = {"outcome": error.kind, "message": error.reason.message, "may_have_written": error.maybe_written}
        _audit_write(tx, stored, "outcome", **outcome)
        if was_deleted:
            stored.comment_id, stored.state, stored.seals = None, "pending", []
        elif not error.maybe_written:
            stored.seals = stored.seals[:-1] if tried else stored.seals
            stored.state = "failed" if final else "unknown" if stored.seals else "pending"
        stored.failure, before = error.reason, stored.obstacle or Obstacle(cause="", since=tx.now)
        stored.obstacle = Obstacle(cause=cause, since=before.since, tries=before.tries + 1) if cause else None
        tx.writes.save(stored)
    if was_deleted:
        return publish(service, write.key)
    if stored.state == "failed" or waits:
        return stored
    raise error


def _can_reach(service: Service, ref: str) -> bool:
    """Tell whether the App can read the item's repository.

    A comment is "not found" too while the App is shut out of its repository, and then must not be posted anew.
    """
    try:
        service.reads.repository(refs.repo_of(ref))
    except GitHubError:
        return False
    return True


def _audit_write(tx: Transaction, write: Write, stage: str, **fields: object) -> str:
    kind = "comment_edit" if write.comment_id and stage == "attempt" else write.kind
    asked = {"item", "handoff_id", "reason", "labels", "title", "decision", "confirmed_by"}
    told = write.model_dump(include=asked, exclude_defaults=True)
    return tx.audit.append("gh", audit_id=write.audit_id, stage=stage, write=kind, actor=write.by, **told, **fields)


def refusal_of(write: Write) -> Refusal:
    """Make the refusal that tells a caller why a write failed."""
    assert write.failure
    return Refusal.of(write.failure, audit_id=write.audit_id)
