"""Starting a pool's agent: its worktree, its token, its window, and the wait for its prompt."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import structlog

from bot.domain import pools
from bot.domain.errors import EndKind, Kind, Reason, Refusal
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED
from bot.domain.handoffs.window import Stage, Window
from bot.domain.refs import repo_of
from bot.domain.roles import SERVICE
from bot.flows import tokens
from bot.flows.agents import lookup, tunnels
from bot.flows.handoffs import downtime, transitions
from bot.flows.pools import absences, pictures, proofs, stops, strays
from bot.flows.posting import pool_alerts
from bot.flows.service import Service
from bot.store.database import Transaction
from bot.store.tables.jobs import Job
from bot.terminals.pools.windows import GuardAccess

LOOK_AGAIN, AT_ONCE = 0.5, 0.01  # seconds
log = structlog.get_logger()


def advance_start(service: Service, handoff: Handoff, siblings: Sequence[Handoff]) -> float | None:
    """Take the next step of its start, if it is being started. Gives the seconds until the one after."""
    window = handoff.window
    if not window or window.stage not in ("starting", "launched"):
        return None
    if window.stage == "launched":
        return _await_prompt(service, handoff, window)
    if (wait := pools.next_try_at(window) - service.now()) > 0:
        return wait
    if occupying := [
        other for other in pools.sharing_branch(handoff, siblings) if other.window and other.window.is_active
    ]:
        return 0.01 if stops.close_to_make_way(service, occupying) else 5  # one worktree has one agent at a time
    try:
        _launch(service, handoff, window, siblings)
    except Refusal as refusal:
        if refusal.kind is Kind.AUDIT_FAILED:
            raise
        if absence := absences.find_absence(service, window.machine):
            _put_off(service, handoff, window, absence)
        else:
            _fail(service, handoff, window, refusal.reason)
        return LOOK_AGAIN
    return AT_ONCE


def _launch(service: Service, handoff: Handoff, window: Window, siblings: Sequence[Handoff]) -> None:
    if not (pool := service.policy.pools.get(window.pool)):  # the gate then says what becomes of it
        with _at_stage(service, handoff, "starting") as (tx, current):
            if current:
                stops.begin_closing(service, tx, current)
        return
    if window.starts > pools.MOST_STARTS:
        raise Refusal(Kind.AGENT_NOT_FOUND, f"The agent of `{window.pool}` keeps exiting.", "Run `coordinator doctor`.")
    holds_login = proofs.require_proof(service, window.pool, pool)
    windows, review = service.machines.windows(window.machine), handoff.brief.review
    strays.close_after_restore(service, window.pool)
    repo, ours = _repo_in(service, windows.repos(pool), handoff), pools.owns_branch(handoff, siblings)
    commit, existing = review.head if review else None, pools.earlier_worktree(handoff, siblings)
    onto = handoff.stack.built_on if handoff.stack else None
    worktree = windows.worktree(
        pool, repo, pools.branch_of(handoff), ours=ours, commit=commit, existing=existing, onto=onto
    )
    saved = pictures.save_pictures(service, windows, handoff, worktree)
    windows.close(window.pool, window.name)  # one that a crash left behind has a token that is revoked now
    with service.store.write() as tx:
        stored = tx.handoffs.get(handoff.id)
        assert stored.window
        stored.window.worktree, stored.window.holds_login, stored.window.screen = worktree, holds_login, None
        stored.pictures = saved
        tx.handoffs.save(stored)
        if not stored.live or (stored.window.stage, stored.window.starts) != ("starting", window.starts):
            return
        token = tokens.issue_for_window(tx, window.agent)
        guard_token = tokens.issue_for_guard(tx, window.agent) if pool.confine else None
    guard = GuardAccess(repo_of(handoff.task), service.settings.github_url, guard_token) if guard_token else None
    url = tunnels.address_for(service.settings, service.machines, window.machine)
    windows.open(
        window.pool,
        pool,
        window.name,
        worktree,
        agent=window.agent,
        url=url,
        token=token,
        resume=window.conversation,
        guard=guard,
    )
    with _at_stage(service, handoff, "starting") as (tx, current):
        if current and current.window:
            current.window.stage, current.window.since = "launched", tx.now
            tx.handoffs.save(current)
    if not current:  # it was stopped while its window opened
        windows.close(window.pool, window.name)


def _repo_in(service: Service, checkouts: dict[str, str], handoff: Handoff) -> str:
    """A checkout's remote may still have a repository's old name."""
    repo = repo_of(handoff.task)
    return repo if repo in checkouts else service.renames.get(repo, repo)


def _await_prompt(service: Service, handoff: Handoff, window: Window) -> float | None:
    windows, began, exit_code = service.machines.windows(window.machine), service.now(), None
    with suppress(Refusal):  # the look that follows meets the same fault
        exit_code = windows.watch_start(window.pool, window.name, LOOK_AGAIN)
    seen = lookup.agent_of(service, handoff).look()
    if isinstance(seen, Reason) and exit_code is None and _has_lost_window(service, window):
        _put_off(service, handoff, window, absences.find_absence(service, window.machine))
        return None
    result = pools.launch_result(window.pool, seen, service.now() - window.since, exit_code)
    if isinstance(result, Reason):
        with service.store.write() as tx:
            downtime.discount(service, tx)
            awake = tx.handoffs.get(handoff.id).window or window
        result = pools.launch_result(window.pool, seen, service.now() - awake.since, exit_code)
    if isinstance(result, Reason):
        _fail(service, handoff, window, result, windows.read_screen(window.pool, window.name))
    elif result:
        with _at_stage(service, handoff, "launched") as (tx, current):
            if current and current.window:
                current.window.stage, current.window.since = "open", tx.now
                transitions.record(tx, current, "start", SERVICE, stage="outcome", worktree=window.worktree)
                transitions.save(service, tx, current)
                tx.jobs.add(Job("item", current.task))
        return None
    return max(LOOK_AGAIN - (service.now() - began), AT_ONCE)


def _has_lost_window(service: Service, window: Window) -> bool:
    with suppress(Refusal):  # a machine that cannot be reached may still have it
        return not service.machines.windows(window.machine).is_open(window.pool, window.name)
    return False


def _put_off(service: Service, handoff: Handoff, window: Window, absence: Reason | None) -> None:
    """Give up a start that a restart has cut short. The handoff queues for another, which waits out any `absence`."""
    with _at_stage(service, handoff, window.stage) as (tx, current):
        if not current or not current.window:
            return
        reason = absence or Reason(Kind.AGENT_NOT_FOUND, "Its window was closed from outside.", "It is started again.")
        transitions.record(tx, current, "start", SERVICE, stage="outcome", reason=reason.as_error())
        if absence:
            current.window.starts = 0
            pool_alerts.pause_pool(service, tx, current, window.pool, absence, calls=False)
        stops.begin_closing(service, tx, current)


def _fail(service: Service, handoff: Handoff, window: Window, reason: Reason, screen: str = "") -> None:
    """A fault of this one item fails its handoff. Any other would meet every item, and so pauses the pool."""
    with _at_stage(service, handoff, window.stage) as (tx, current):
        if not current or not current.window:
            return
        if pools.may_try_again(current.window, reason):
            log.warning("start_failed", handoff_id=current.id, problem=reason.message)
            current.window.failed_at.append(tx.now)
            tx.handoffs.save(current)
            return
        transitions.record(tx, current, "start", SERVICE, stage="outcome", reason=reason.as_error())
        could_not_resume, current.window.conversation, current.window.starts = bool(window.conversation), None, 0
        current.window.screen = screen or None
        stops.begin_closing(service, tx, current)
        if reason.kind is Kind.INVALID_STATE and current.state in UNFINISHED:
            next_step = f"{reason.next_step} Then use `/handoff retry {current.id}`."
            transitions.take(service, tx, current, "lose", reason=Reason(EndKind.FAILED, reason.message, next_step))
        elif not (could_not_resume and window.stage == "launched"):  # that is tried once more with a new conversation
            pool_alerts.pause_pool(service, tx, current, window.pool, reason)


@contextmanager
def _at_stage(service: Service, handoff: Handoff, stage: Stage) -> Iterator[tuple[Transaction, Handoff | None]]:
    """Give the handoff as it is now, if its window is still at that stage of the same start."""
    with service.store.write() as tx:
        current = tx.handoffs.get(handoff.id)
        starts = handoff.window.starts if handoff.window else 0
        yield (
            tx,
            current if current.window and (current.window.stage, current.window.starts) == (stage, starts) else None,
        )
