"""The filters that `report` and `audit labels` share."""

from bot.domain import refs
from bot.domain.errors import invalid
from bot.domain.operations.auditing import MOST_ROWS, AuditQuery
from bot.domain.periods import period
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
    prefixes, items = _parse_repo_filter(tx, given.repo) if given.repo else ([], [])
    if item:
        ref = refs.parse_item(item, items[:1])
        if prefixes and not ref.startswith(tuple(prefixes)):
            raise invalid(f"{ref} is not in {given.repo}.", "Leave out --repo.")
        prefixes, items = [], [ref, *tx.items.get(ref).former_refs]
    return Search(tx.connection, Scope(since, until, prefixes, items, approver or None))


def _parse_repo_filter(tx: Transaction, text: str) -> tuple[list[str], list[str]]:
    """Give the item prefixes and the repository names that `--repo` stands for.

    A renamed repository's older records are under its older name.
    """
    if text.strip().endswith("/*"):
        return [refs.parse_repo(text.strip().removesuffix("*") + "any").removesuffix("any")], []
    repo = refs.parse_repo(text)
    names = list(dict.fromkeys([repo, tx.meta.renames.get().get(repo, repo)]))
    return [f"{name}#" for name in names], names


def limit_of(given: AuditQuery) -> int:
    """Give the number of rows that a query asks for, and refuse one that is out of range."""
    if given.limit is not None and not 1 <= given.limit <= MOST_ROWS:
        raise invalid(f"--limit must be from 1 to {MOST_ROWS:,}.", "Leave it out: --json and --csv give every row.")
    return given.limit or USUAL_ROWS
