"""What of a webhook matters. It is only a job to read GitHub, so a repeat, a replay or any order is harmless."""

import re
import threading
from datetime import datetime
from typing import Any

from bot.domain.authorization.item_record import LabelNotice
from bot.domain.errors import WaitKind
from bot.domain.policy.model import HOLD_LABELS
from bot.domain.refs import repo_of
from bot.flows.service import Service
from bot.store.tables.jobs import Job

_REPO = re.compile(r"[\w.-]+/[\w.-]+", re.ASCII)
_SHA = re.compile(r"[0-9a-f]{40,64}")
_LATE_ANSWERS = 30 * 86400  # seconds after a question in which a comment below it is looked at
_ITEM_ACTIONS = ("opened", "edited", "closed", "reopened", "transferred", "deleted")
_PULL_ACTIONS = (
    *("opened", "edited", "closed", "reopened", "synchronize", "ready_for_review", "submitted", "dismissed"),
    *("enqueued", "dequeued", "auto_merge_enabled", "auto_merge_disabled"),
)


class WebhookFilter:
    """The filter that turns a webhook's delivery into jobs.

    Most deliveries concern no authorizing label, hold or handoff, and are answered without touching the store.
    """

    def __init__(self, service: Service) -> None:
        self.service = service
        self._generation, self._refreshing = -1, threading.Lock()
        self._items: set[str] = set()
        self._repos: set[str] = set()
        self._asking: set[str] = set()  # where a plain comment may be an answer, or may be meant for an agent
        self._blocked: set[str] = set()  # those that wait for other items
        self._bases: set[tuple[str, str, str]] = set()  # of open pull requests: repository, branch and task

    def jobs(self, event: str, payload: Any) -> list[Job]:
        """Give the jobs that a delivery calls for. A payload of an unknown shape calls for none."""
        try:
            return self._jobs_for_event(event, payload)
        except (LookupError, TypeError, AttributeError, ValueError):
            return []  # not of a shape that concerns Coordinator

    def _jobs_for_event(self, event: str, payload: Any) -> list[Job]:
        if event.startswith("installation"):
            keys = ("repositories", "repositories_added", "repositories_removed")
            listed = [row for key in keys for row in payload.get(key) or ()]
            return [Job("repo", name) for row in listed if self.service.policy.covers(name := _parse_repo_name(row))]
        repo = _parse_repo_name(payload["repository"])
        action = payload.get("action")
        if event == "repository":
            return [Job("repo", repo)] if action in ("renamed", "transferred", "deleted") else []
        if not self.service.policy.covers(repo):
            return []
        if event == "label":
            names = payload["label"]["name"], (payload.get("changes") or {}).get("name", {}).get("from", "")
            return [Job("repo", repo)] if any(name.casefold() in self.service.policy.labels for name in names) else []
        if event == "push":
            return self._jobs_for_base_branch(repo, payload["ref"].removeprefix("refs/heads/"))
        if event in ("check_run", "check_suite", "status"):
            sha = payload["sha"] if event == "status" else payload[event]["head_sha"]
            return [Job("pull", f"{repo}@{sha}")] if _SHA.fullmatch(sha) and repo in self._repos else []
        if event in ("issues", "issue_comment", "pull_request", "pull_request_review"):
            item = payload["issue" if event.startswith("issue") else "pull_request"]
            ref = f"{repo}#{item['number']:d}"
            on_pull = event.startswith("pull") and action in _PULL_ACTIONS and repo in self._repos
            jobs = [*self._item_jobs(event, payload, item, ref), *([Job("pull", ref)] if on_pull else [])]
            if action == "closed" and item.get("merged"):  # for an App that is not subscribed to `push`
                jobs += self._jobs_for_base_branch(repo, item["base"]["ref"])
            if action == "closed":
                jobs += [Job("item", task, backlog=True) for task in sorted(self._blocked)]
            return jobs
        return []

    def _jobs_for_base_branch(self, repo: str, branch: str) -> list[Job]:
        return [Job("item", task, backlog=True) for *base, task in sorted(self._bases) if base == [repo, branch]]

    def _item_jobs(self, event: str, payload: Any, item: Any, ref: str) -> list[Job]:
        labels = self.service.policy.labels
        action = payload.get("action")
        if event == "issue_comment":
            author, sender = payload["comment"]["user"], payload["sender"]
            words = f"{payload['comment']['body']} {payload.get('changes') or ''}"  # with those before an edit
            commands = author["type"] != "Bot" and (ref in self._asking or "/handoff" in words.lower())
            tampered = action != "created" and author["type"] == "Bot" and sender["id"] != author["id"]
            return [Job("item", ref)] if commands or tampered else []
        name = (
            payload["label"]["name"].casefold() if action in ("labeled", "unlabeled") and payload.get("label") else None
        )
        if name and (name in labels or name in HOLD_LABELS):
            at = datetime.fromisoformat(item["updated_at"]).timestamp()
            notice = LabelNotice(
                label=name, action=action, actor_id=payload["sender"]["id"], at=at, received_at=self.service.now()
            )
            return [Job("item", ref, notice)]
        labelled = action in _ITEM_ACTIONS and any(
            label["name"].casefold() in labels for label in item.get("labels") or ()
        )
        has_work = (action in _ITEM_ACTIONS or action in ("labeled", "unlabeled")) and ref in self._items
        return [Job("item", ref)] if labelled or has_work else []

    @property
    def is_stale(self) -> bool:
        """Whether the store has signalled a change since the last `refresh`."""
        return self._generation != self.service.store.signals.generation

    def refresh(self) -> None:
        """Read again which items and repositories have work. It reads the store, so it is not for the event loop."""
        with self._refreshing:
            if (generation := self.service.store.signals.generation) != self._generation:
                with self.service.store.read() as tx:
                    self._items, self._repos = tx.handoffs.live_items(), tx.handoffs.repos_at_work()
                    self._asking = tx.requests.items_with_questions(tx.now - _LATE_ANSWERS)
                    self._blocked = {handoff.task for handoff in tx.handoffs.with_reason(WaitKind.DEPENDENCY_PENDING)}
                    linked = [(pull, each.task) for each in tx.handoffs.with_links() for pull in each.work.pulls]
                self._asking |= {pull.ref for pull, _ in linked if pull.is_open}
                self._bases = {(repo_of(pull.ref), pull.base, task) for pull, task in linked if pull.is_open}
                self._generation = generation


def _parse_repo_name(repository: Any) -> str:
    if not _REPO.fullmatch(name := repository["full_name"].lower()):
        raise ValueError(name)
    return str(name)
