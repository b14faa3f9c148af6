"""Posting the daily summary on the policy's summary issue, if anything has happened."""

from bot.domain.operations import results
from bot.domain.posts import summary
from bot.domain.posts.write import own_comment
from bot.domain.refs import repo_of
from bot.flows.audit import figures
from bot.flows.service import Service
from bot.store.tables.audit_search import Scope, Search


def post_if_due(service: Service) -> None:
    """Queue the daily summary if its time has come and anything has happened since the last one."""
    if not (where := service.policy.summary) or service.dry_run:
        return
    with service.store.read() as tx:
        due = summary.last_due(where, tx.now)
        last = tx.meta.summary_at.get()
        if last >= due:
            return
        scope = Scope(last or tx.now, tx.now)  # the first one tells of the time since it was asked for
        steps = Search(tx.connection, scope).kinds_in("lifecycle").keys() - {"downtime"}
        rows = figures.by_item(tx, scope) if steps else []
    shown = _keep_rows_readers_may_see(service, where.issue, rows)
    with service.store.write() as tx:
        if tx.meta.summary_at.get() == last:
            tx.meta.summary_at.set(scope.until)
            if rows:
                text = summary.table(shown, len(rows) - len(shown))
                key = f"{summary.KEY_PREFIX}{due:.0f}"
                tx.writes.add_once(own_comment(key, where.issue, text, reason="The daily summary."), tx.jobs)


def _keep_rows_readers_may_see(service: Service, issue: str, rows: list[results.ItemRow]) -> list[results.ItemRow]:
    if not rows or service.reads.repository(repo_of(issue)).is_private:
        return rows
    public = {found.name for found in service.reads.repositories() if not found.is_private}
    return [row for row in rows if {repo_of(row["item"]), repo_of(row["pull"] or row["item"])} <= public]
