"""Merge queues and auto-merge. Nothing lands or drops out until a test says so."""

from bot.sandbox.github.acts.pulls import PullActs
from bot.sandbox.github.model import Pull, User
from bot.sandbox.github.world import atomic

QUEUE_BOT = "github-merge-queue[bot]"


class MergeQueueActs(PullActs):
    @atomic
    def enqueue(self, pull: str, *, by: str | None = None) -> None:
        """Add a pull request to the merge queue of its base, which must be among its repository's `queue_branches`."""
        item = self.pull(pull)
        if item.base not in item.repo.queue_branches:
            raise ValueError(f"{item.base} has no merge queue")
        item.queued_by = self._actor(item.repo, by)
        self._note_merging(item, "added_to_merge_queue", "enqueued", item.queued_by)

    @atomic
    def dequeue(self, pull: str, reason: str = "failed_checks", *, by: str = QUEUE_BOT) -> None:
        """Take a pull request out of its merge queue. A person's reason is `manual`."""
        item = self.pull(pull)
        item.queued_by = None
        self._note_merging(item, "removed_from_merge_queue", "dequeued", self._actor(item.repo, by), reason=reason)

    @atomic
    def enable_auto_merge(self, pull: str, *, by: str | None = None) -> None:
        """Have a pull request squashed once it may be."""
        item = self.pull(pull)
        item.auto_merge_by = self._actor(item.repo, by)
        self._note_merging(item, "auto_squash_enabled", "auto_merge_enabled", item.auto_merge_by)

    @atomic
    def disable_auto_merge(self, pull: str, reason: str = "manually_disabled", *, by: str | None = None) -> None:
        """Turn auto-merge off, as a person does, or as GitHub does in the name of whoever caused that."""
        item = self.pull(pull)
        item.auto_merge_by = None
        self._note_merging(
            item, "auto_merge_disabled", "auto_merge_disabled", self._actor(item.repo, by), reason=reason
        )

    @atomic
    def land(self, pull: str) -> str:
        """Merge what was queued. A queue does that in its own name, and reports the pull request as removed."""
        item = self.pull(pull)
        if item.queued_by:
            self.dequeue(pull, "merged")
            return self.merge(pull, by=QUEUE_BOT, method="squash")
        if not item.auto_merge_by:
            raise ValueError(f"{pull} is not queued")
        return self.merge(pull, by=item.auto_merge_by.login, method="squash")

    def _note_merging(self, pull: Pull, event: str, action: str, actor: User, reason: str | None = None) -> None:
        """GitHub does not promise a new `updated_at` for these."""
        updated_at = pull.updated_at
        self._record(pull, event, actor, reason=reason)
        pull.updated_at = updated_at
        self._notify(pull, action, actor, **({"reason": reason} if reason else {}))
