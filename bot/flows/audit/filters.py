"""The filters that `report` and `audit labels` share."""

from dataclasses import replace

from bot.domain import refs
from bot.domain.errors import invalid
from bot.domain.operations.auditing import MOST_ROWS, AuditQuery
from bot.domain.periods import period
from bot.flows.audit import repo_names
from bot.store.database import Transaction
from bot.store.tables.audit_search import Scope, Search

USUAL_ROWS = 100


def search_for(tx: Transaction, given: AuditQuery, *, usual: float | None = None, item: str | None = None) -> Search:
    """Check a query's filters, and make the search of the log that they describe."""
    since, until = period(given.since, given.until, tx.now, usual=usual)
    approver = (given.approver or "").strip().removeprefix("@").lower()
    if not approver.isprintable():
        raise invalid("That is not a login.")
    if given.before is not None and not 0 < given.before < 2**63:
        raise invalid("--before is not a record's number.", "Give the `next` of an earlier answer.")
    scope = Scope(since, until, approver=approver or None)
    names = list_repo_names(tx, given.repo) if given.repo else {}
    if item:
        ref = tx.items.present_ref(refs.parse_item(item, [name for name in names if not name.endswith("/")][:1]))
        scope = replace(scope, items=tx.items.get(ref).names)
        if names and not any(each.startswith(tuple(map(_prefix_of, names))) for each in scope.items):
            raise invalid(f"{ref} is not in {given.repo}.", "Leave out --repo.")
    elif names:
        present = [name for name, last in names.items() if last is None]
        former = [(_prefix_of(name), last) for name, last in names.items() if last is not None]
        scope = replace(scope, prefixes=list(map(_prefix_of, present)), items=present, former_prefixes=former)
    return Search(tx.connection, scope)


def list_repo_names(tx: Transaction, text: str) -> dict[str, int | None]:
    """List what `--repo` stands for: the name that was given, or `owner/` for `owner/*`, and then its other names.

    A name that another repository has taken since comes with the number of the last record for which it counts.
    """
    if text.strip().endswith("/*"):
        asked = refs.parse_repo(text.strip().removesuffix("*") + "any").removesuffix("any")
    else:
        asked = refs.parse_repo(text)
    others = repo_names.list_names(tx, lambda name: _prefix_of(name).startswith(_prefix_of(asked)))
    return {asked: None} | {name: last for name, last in others.items() if name != asked}


def _prefix_of(name: str) -> str:
    return name if name.endswith("/") else f"{name}#"


def limit_of(given: AuditQuery) -> int:
    """Give the number of rows that a query asks for, and refuse one that is out of range."""
    if given.limit is not None and not 1 <= given.limit <= MOST_ROWS:
        raise invalid(f"--limit must be from 1 to {MOST_ROWS:,}.", "Leave it out: --json and --csv give every row.")
    return given.limit or USUAL_ROWS
