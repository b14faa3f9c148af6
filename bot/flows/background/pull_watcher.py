"""Polling for what moves no item's time of update: checks, conflicts, dependencies, and who is an approver."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from bot.domain.errors import Refusal, WaitKind
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import PullRequest
from bot.domain.refs import repo_of
from bot.flows.handoffs import dependencies
from bot.flows.service import Service
from bot.github.queries import OUTLINES_AT_ONCE
from bot.store.tables.jobs import Job

AT_ONCE = 8  # pull requests that are compared side by side, and in each round whatever their outlines say
QUERIES_A_POLL = 2  # a query always counts against the limit, so more than these make the rounds rarer


class _Compared(NamedTuple):
    outline: str | None
    stored: PullRequest
    at: float


class PullWatcher:
    """The watcher of linked pull requests, and of the dependencies that handoffs wait for.

    Comparing a pull request takes three requests. One query outlines fifty, and so says which are worth that.
    """

    def __init__(self, service: Service) -> None:
        self.service = service
        self._compared: dict[str, _Compared] = {}
        self._waits_for: dict[str, list[str] | None] = {}

    def look(self) -> float:
        """Look once, and add a job for each item that has news. Gives the seconds until the next round."""
        service = self.service
        with service.store.read() as tx:
            linked = tx.handoffs.with_links()
            blocked = tx.handoffs.with_reason(WaitKind.DEPENDENCY_PENDING)
        watched = [(each.task, pull) for each in linked for pull in each.work.pulls if _may_change(pull)]
        pulls = {pull.ref: pull for _, pull in watched}
        batches = _batch_by_repo(list(pulls)) if len(pulls) > AT_ONCE else []
        with ThreadPoolExecutor(AT_ONCE) as threads:
            outlines = {ref: text for found in threads.map(self._read_outlines, batches) for ref, text in found.items()}
            due = self._choose_pulls_to_compare(pulls, outlines)
            moved = dict(zip(due, threads.map(self._has_moved, (pulls[ref] for ref in due)), strict=True))
            waits_for = dict(
                zip((each.id for each in blocked), threads.map(self._read_pending_dependencies, blocked), strict=True)
            )
        tasks = {task for task, pull in watched if moved.get(pull.ref)}
        tasks |= {each.task for each in blocked if waits_for[each.id] not in (None, self._waits_for.get(each.id))}
        service.store.add_jobs(*(Job("item", task, backlog=len(tasks) > 1) for task in sorted(tasks)))
        same = {ref: _Compared(outlines.get(ref), pulls[ref], service.now()) for ref in due if moved[ref] is False}
        self._compared = {ref: was for ref, was in self._compared.items() if ref in pulls and ref not in moved} | same
        self._waits_for = waits_for
        return service.settings.poll_seconds * max(1, math.ceil(len(batches) / QUERIES_A_POLL))

    def _choose_pulls_to_compare(self, pulls: dict[str, PullRequest], outlines: dict[str, str]) -> list[str]:
        """Choose the pull requests whose outlines have changed, and a few of the others.

        An outline only counts checks, and REST may trail it, so the others take turns at being compared too.
        """
        quiet = {
            ref: was.at
            for ref, was in self._compared.items()
            if was.outline and (was.outline, was.stored) == (outlines.get(ref), pulls.get(ref))
        }
        return [*(ref for ref in pulls if ref not in quiet), *sorted(quiet, key=quiet.__getitem__)[:AT_ONCE]]

    def _read_outlines(self, refs: Sequence[str]) -> dict[str, str]:
        with suppress(Refusal):
            return self.service.reads.pull_outlines(refs)
        return {}

    def _has_moved(self, pull: PullRequest) -> bool | None:
        """Tell whether its checks, its conflicts or its place in a merge queue have changed, if GitHub says."""
        reads = self.service.reads
        with suppress(Refusal):
            if pull.has_news_in(reads.checks(repo_of(pull.ref), pull.head)):
                return True
            if not pull.is_open:
                return False
            may_be_queued = pull.has_merge_queue or pull.is_queued
            if may_be_queued and reads.last_merging_event_at(pull.ref) > (pull.merging.at if pull.merging else 0):
                return True
            return reads.needs_update(pull.ref) not in (None, None if pull.conflicts is None else pull.needs_update)
        return None

    def _read_pending_dependencies(self, handoff: Handoff) -> list[str] | None:
        with suppress(Refusal):
            return dependencies.waiting(self.service, handoff)
        return None


def _may_change(pull: PullRequest) -> bool:
    return pull.is_open or len(pull.checks_that("passed")) < len(pull.checks)


def _batch_by_repo(refs: Sequence[str]) -> list[list[str]]:
    by_repo: dict[str, list[str]] = {}
    for ref in refs:
        by_repo.setdefault(repo_of(ref), []).append(ref)
    return [own[at : at + OUTLINES_AT_ONCE] for own in by_repo.values() for at in range(0, len(own), OUTLINES_AT_ONCE)]
