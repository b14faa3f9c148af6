"""Since when the policy has allowed something without a break, however its entries were reworded meanwhile."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from bot.domain.policy.model import Policy, matching

_MOST_ENDED = 2000


class Span(NamedTuple):
    """The time for which one entry was in the policy."""

    entry: str
    since: float
    until: float


@dataclass(frozen=True)
class History:
    """The entries that the policy has and has had, with their times."""

    present: Mapping[str, float]  # each entry of the policy in force, and since when it has been there
    ended: Sequence[Span] = ()

    def with_policy(self, policy: Policy, now: float) -> "History":
        """Return the history as it is once this policy has come into force."""
        present = {entry: self.present.get(entry, now) for entry in _list_entries(policy)}
        gone = [Span(entry, since, now) for entry, since in self.present.items() if entry not in present]
        return History(present, [*self.ended, *gone][-_MOST_ENDED:])

    def since(self, prefix: str, allows: Callable[[str], object] = lambda rest: not rest) -> float:
        """Return since when, without a break, some entry has started with `prefix` and had a rest that `allows`
        accepts.

        It is infinite if none does now.
        """
        spans = [*(Span(entry, since, math.inf) for entry, since in self.present.items()), *self.ended]
        start = math.inf
        for entry, since, until in sorted(spans, key=lambda span: (-span.until, span.since, ":" in span.entry)):
            # `allows` comes last, as it may have to ask GitHub.
            if since < start <= until and entry.startswith(prefix) and allows(entry.removeprefix(prefix)):
                start = since
        return start

    def label_since(self, label: str, repo_names: Sequence[str], *, has_agents: bool) -> float:
        """Return since when the policy has let this label count in a repository.

        `repo_names` are the repository's name and the one that it had before.
        """

        def names_it(pattern: str) -> bool:
            return any(matching((pattern,), name) for name in repo_names)

        places = self.since("repo ", names_it), self.since(f"label {label} repo ", names_it)
        return max(self.since(f"label {label}"), *places, self.since(f"label {label} agents") if has_agents else 0)


def _list_entries(policy: Policy) -> Iterator[str]:
    """Yield each thing in the policy that can make a label count."""
    yield from (f"repo {pattern}" for pattern in policy.repos)
    yield from (f"approver {entry}" for entry in policy.approvers)
    if policy.delegation:
        yield f"delegation {policy.delegation.decision}"
    for label, rule in policy.labels.items():
        yield f"label {label}"
        yield from (f"label {label} {power}" for power in ("agents", "autonomy") if getattr(rule, power))
        yield from (f"label {label} repo {pattern}" for pattern in rule.repos or ("*",))
        yield from (f"label {label} approver {entry}" for entry in rule.approvers or ("*",))
