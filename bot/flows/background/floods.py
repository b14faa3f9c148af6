"""Spreading out the jobs of a flood of webhooks, so that neither the next delivery nor other work waits for them."""

from collections.abc import Sequence
from dataclasses import replace

from bot.domain.refs import repo_of
from bot.store.tables.jobs import Job

FLOOD = 12  # deliveries in one commit
LASTS = 2  # seconds after such a commit
PACE = 1  # seconds between the jobs of one source, which is faster than GitHub's limit lets them be read for long
LONGEST = 300


class Floods:
    """The pace of each source of jobs during a flood of webhooks.

    A source is the adding of one label, its removal, or one kind of job, in one repository. One with no part in the
    flood is not put off. One that floods again goes on where it was, so its pace never doubles.
    """

    def __init__(self) -> None:
        self._until = 0.0
        self._next: dict[tuple[str, ...], float] = {}

    def spread(self, jobs: Sequence[Job], deliveries: int, now: float) -> Sequence[Job]:
        """Give the jobs of one commit, each with a delay if a flood is on."""
        if now >= self._until:
            self._next = {source: due for source, due in self._next.items() if due > now}
        if deliveries >= FLOOD:
            self._until = now + LASTS
        return [self._delay_until_its_turn(job, now) for job in jobs] if now < self._until else jobs

    def _delay_until_its_turn(self, job: Job, now: float) -> Job:
        what = (job.notice.action, job.notice.label) if job.notice else (job.kind,)
        source = repo_of(job.key).partition("@")[0], *what
        due = min(max(self._next.get(source, now), now), now + LONGEST)
        self._next[source] = due + PACE
        return replace(job, delay=due - now)
