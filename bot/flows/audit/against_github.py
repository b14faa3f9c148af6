"""GitHub as a witness that the host cannot silence: it keeps the seals, and the history of every label."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any

from bot.domain.audit.chain import Chain
from bot.domain.items import Event
from bot.domain.policy.model import HOLD_LABELS, matching
from bot.domain.posts.seal import read_seal
from bot.domain.values import iso
from bot.github.reads import Reads


class GitHubRecord:
    """The seals and label events that GitHub has, to compare with the log.

    Make it before the log is read, so that no seal is newer than the log. Then let it `see` each record.
    """

    def __init__(self, reads: Reads) -> None:
        own = reads.app().login
        repos = [repository.name for repository in reads.repositories()]
        comments = [comment for repo in repos for comment in reads.comments_by(repo, own)]
        self._seals = [(comment.url, comment.at, read_seal(comment.body)) for comment in comments]
        self._hashes: dict[int, str | None] = {seal.seq: None for _, _, seal in self._seals if seal}
        self._unseen = {event.id: (repo, ref, event) for repo in repos for ref, event in reads.label_events(repo)}
        self._policies: list[tuple[float, Mapping[str, Any]]] = []
        self.totals: dict[str, Any] = {"seals": len(self._seals), "label_events": len(self._unseen)}

    def see(self, record: Mapping[str, Any], digest: str) -> None:
        """Take in the log's next record, with its hash."""
        if record.get("seq") in self._hashes:
            self._hashes[record["seq"]] = digest
        if record.get("phase") == "label":
            self._unseen.pop(record.get("event_id", 0), None)
        elif record.get("phase") == "policy" and "policy" in record:
            self._policies.append((datetime.fromisoformat(record["at"]).timestamp(), record["policy"]))

    def findings(self, chain: Chain) -> list[dict[str, Any]]:
        """List the seals that disagree with the log, and the label events that it lacks."""
        events = (found for found in reversed(self._unseen.values()) if self._should_be_logged(found[0], found[2]))
        return [*self._seal_findings(chain), *(_describe_missing_event(ref, event) for _, ref, event in events)]

    def _seal_findings(self, chain: Chain) -> Iterator[dict[str, Any]]:
        began = self._policies[0][0] if self._policies else 0
        for url, at, seal in self._seals:
            if not seal or not seal.is_valid(chain.keys):
                if at < began:
                    continue  # from an earlier installation of the App
                kind, words = "bad_seal", "was edited, or sealed with a key that the log does not name"
            elif self._hashes[seal.seq] is None:
                kind, words = "cut_off", f"is sealed with record {seal.seq}, and the log has no such record"
            elif self._hashes[seal.seq] != seal.hash:
                kind, words = "rewritten", f"is sealed with another record {seal.seq} than the log's"
            else:
                continue
            yield {"kind": kind, "url": url, "message": f"{url} {words}."}

    def _should_be_logged(self, repo: str, event: Event) -> bool:
        """Tell whether an event belongs in the log, by the policy that the log shows to have been in force."""
        if not (earlier := bisect_left(self._policies, event.at, key=lambda loaded: loaded[0])):
            return False
        policy = self._policies[earlier - 1][1]
        label = (event.label or "").casefold()
        rule = policy["labels"].get(label)
        authorizes = rule is not None and matching(tuple(rule["repos"] or ["*"]), repo)
        return bool(matching(tuple(policy["repos"]), repo) and (authorizes or label in HOLD_LABELS))


def _describe_missing_event(ref: str, event: Event) -> dict[str, Any]:
    who = event.actor.login if event.actor else "a deleted account"
    message = f"{ref} was {event.action} `{event.label}` by {who} at {iso(event.at)}, and the log does not say so."
    return {"kind": "missing_event", "item": ref, "event_id": event.id, "message": message}
