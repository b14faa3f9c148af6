"""Issues, their comments and their events."""

from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Comment, Event, Item, Pull, Repo
from bot.sandbox.github.shapes.accounts import AccountShapes, association, identity, links, stamp


class IssueShapes(AccountShapes):
    def item_url(self, item: Item, kind: str = "issues") -> str:
        """Return an item's address in the API, among the issues or the pulls."""
        return f"{self.repo_url(item.repo)}/{kind}/{item.number}"

    def _item(self, item: Item) -> Json:
        return {
            "html_url": item.url,
            "number": item.number,
            "title": item.title,
            "body": item.body or None,
            "user": self.user(item.author),
            "author_association": association(item.repo, item.author),
            "labels": [self.label(item.repo, label) for label in item.labels],
            "state": item.state,
            "locked": item.locked,
            "assignee": None,
            "assignees": [],
            "milestone": None,
            "comments": len(item.comments),
            "comments_url": f"{self.item_url(item)}/comments",
            "created_at": stamp(item.created_at),
            "updated_at": stamp(item.updated_at),
            "closed_at": stamp(item.closed_at),
        }

    def issue(self, item: Item) -> Json:
        """Return an issue, or a pull request as the routes of issues show it."""
        issue = {
            **identity("PR" if isinstance(item, Pull) else "I", item.id, self.item_url(item)),
            **self._item(item),
            **links(self.item_url(item), "events labels timeline"),
            "repository_url": self.repo_url(item.repo),
            "performed_via_github_app": item.via_app and self.app(item.via_app),
            "state_reason": item.state_reason,
        }
        if isinstance(item, Pull):
            issue["draft"] = item.draft
            issue["pull_request"] = {"url": self.item_url(item, "pulls"), "html_url": item.url, **self._changes(item)}
        return issue

    def issue_links(self, item: Item) -> Json:
        """Return the counts of an issue's parts and dependencies."""
        done, blocking = sum(each.state == "closed" for each in item.sub_issues), item.repo.items.values()
        blocked = [other for other in blocking if item in other.blocked_by]
        return {
            "sub_issues_summary": {
                "total": len(item.sub_issues),
                "completed": done,
                "percent_completed": 100 * done // max(len(item.sub_issues), 1),
            },
            "issue_dependencies_summary": {
                "blocked_by": sum(each.state == "open" for each in item.blocked_by),
                "total_blocked_by": len(item.blocked_by),
                "blocking": sum(each.state == "open" for each in blocked),
                "total_blocking": len(blocked),
            },
        }

    def _changes(self, pull: Pull) -> Json:
        merged_at = stamp(pull.merge.at) if pull.merge else None
        return {"diff_url": f"{pull.url}.diff", "patch_url": f"{pull.url}.patch", "merged_at": merged_at}

    def comment(self, comment: Comment) -> Json:
        """Return a comment."""
        return {
            **identity("IC", comment.id, f"{self.repo_url(comment.item.repo)}/issues/comments/{comment.id}"),
            "html_url": comment.url,
            "issue_url": self.item_url(comment.item),
            "user": self.user(comment.author),
            "author_association": association(comment.item.repo, comment.author),
            "body": comment.body,
            "created_at": stamp(comment.created_at),
            "updated_at": stamp(comment.updated_at),
            "performed_via_github_app": comment.via_app and self.app(comment.via_app),
        }

    def event(self, repo: Repo, event: Event) -> Json:
        """Return one of an item's events."""
        return {
            **identity("E", event.id, f"{self.repo_url(repo)}/issues/events/{event.id}"),
            "actor": None if event.actor.deleted else self.user(event.actor),
            "event": event.action,
            "commit_id": event.commit,
            "commit_url": event.commit and f"{self.repo_url(repo)}/commits/{event.commit}",
            "created_at": stamp(event.at),
            "performed_via_github_app": event.via_app and self.app(event.via_app),
            **event.details,
        }
