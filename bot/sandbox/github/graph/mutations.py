"""The fields of Mutation."""

from typing import TypeVar

from bot.sandbox.github import writes
from bot.sandbox.github.graph.items import Graph
from bot.sandbox.github.graph.nodes import refusal
from bot.sandbox.github.graph.queries import find_stored
from bot.sandbox.github.messages import Json
from bot.sandbox.github.model import Comment, Item, Label, Pull, Repo
from bot.sandbox.github.routing import Call

T = TypeVar("T", Repo, Item, Pull, Comment)

_REST_NAMES = {"headRefName": "head", "baseRefName": "base", "stateReason": "state_reason"}


class Mutations:
    """Each public method resolves the field of its name."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._graph = Graph(call)

    def createPullRequest(self, _: object, input: Json) -> Json:
        """Open a pull request."""
        pull = writes.create_pull(self._call, self._find(Repo, input["repositoryId"]), _name_as_in_rest(input))
        return {"pullRequest": self._graph.show_item(pull)}

    def updatePullRequest(self, _: object, input: Json) -> Json:
        """Change a pull request's text, base, state or labels."""
        pull = self._find(Pull, input["pullRequestId"])
        writes.update_pull(self._call, pull, _name_as_in_rest(input))
        self._replace_labels(pull, input)
        return {"pullRequest": self._graph.show_item(pull)}

    def markPullRequestReadyForReview(self, _: object, input: Json) -> Json:
        """End a pull request's time as a draft."""
        writes.set_draft(self._call, pull := self._find(Pull, input["pullRequestId"]), False)
        return {"pullRequest": self._graph.show_item(pull)}

    def convertPullRequestToDraft(self, _: object, input: Json) -> Json:
        """Turn a pull request into a draft."""
        writes.set_draft(self._call, pull := self._find(Pull, input["pullRequestId"]), True)
        return {"pullRequest": self._graph.show_item(pull)}

    def closePullRequest(self, _: object, input: Json) -> Json:
        """Close a pull request without merging it."""
        writes.update_item(self._call, pull := self._find(Pull, input["pullRequestId"]), {"state": "closed"})
        return {"pullRequest": self._graph.show_item(pull)}

    def mergePullRequest(self, _: object, input: Json) -> Json:
        """Merge a pull request."""
        pull, method = self._find(Pull, input["pullRequestId"]), input.get("mergeMethod") or "MERGE"
        writes.merge_pull(self._call, pull, method.lower(), input.get("expectedHeadOid"))
        return {"pullRequest": self._graph.show_item(pull)}

    def addPullRequestReview(self, _: object, input: Json) -> Json:
        """Submit a review."""
        pull = self._find(Pull, input["pullRequestId"])
        return {"pullRequestReview": self._graph.show_review(pull, writes.add_review(self._call, pull, input))}

    def addComment(self, _: object, input: Json) -> Json:
        """Comment on an issue or a pull request."""
        comment = writes.add_comment(self._call, self._find(Item, input["subjectId"]), input)
        return {"commentEdge": {"node": self._graph.show_comment(comment)}}

    def updateIssueComment(self, _: object, input: Json) -> Json:
        """Replace a comment's text."""
        writes.update_comment(self._call, comment := self._find(Comment, input["id"]), input)
        return {"issueComment": self._graph.show_comment(comment)}

    def addLabelsToLabelable(self, _: object, input: Json) -> Json:
        """Put labels on an issue or a pull request."""
        item = self._find(Item, input["labelableId"])
        writes.change_labels(self._call, item, add=self._name_labels(item.repo, input))
        return {}

    def removeLabelsFromLabelable(self, _: object, input: Json) -> Json:
        """Take labels off an issue or a pull request."""
        item = self._find(Item, input["labelableId"])
        writes.change_labels(self._call, item, remove=self._name_labels(item.repo, input))
        return {}

    def createIssue(self, _: object, input: Json) -> Json:
        """Open an issue."""
        repo = self._find(Repo, input["repositoryId"])
        issue = writes.create_issue(self._call, repo, input, self._name_labels(repo, input))
        return {"issue": self._graph.show_item(issue)}

    def updateIssue(self, _: object, input: Json) -> Json:
        """Change an issue's text, state or labels."""
        return self._update_issue(input["id"], input)

    def closeIssue(self, _: object, input: Json) -> Json:
        """Close an issue."""
        return self._update_issue(input["issueId"], input | {"state": "closed"})

    def reopenIssue(self, _: object, input: Json) -> Json:
        """Reopen an issue."""
        return self._update_issue(input["issueId"], {"state": "open"})

    def _update_issue(self, node_id: str, input: Json) -> Json:
        if isinstance(issue := self._find(Item, node_id), Pull):
            raise refusal("NOT_FOUND", f"Could not resolve to Issue node with the global id of '{node_id}'.")
        writes.update_item(self._call, issue, _name_as_in_rest(input))
        self._replace_labels(issue, input)
        return {"issue": self._graph.show_item(issue)}

    def _replace_labels(self, item: Item, input: Json) -> None:
        if input.get("labelIds") is not None:
            writes.replace_labels(self._call, item, self._name_labels(item.repo, input))

    def _name_labels(self, repo: Repo, input: Json) -> list[str]:
        names = []
        for node_id in input.get("labelIds") or []:
            place, label = find_stored(self._call, node_id)
            if place is not repo or not isinstance(label, Label):
                raise refusal("NOT_FOUND", f"Could not resolve to Label node with the global id of '{node_id}'.")
            names.append(label.name)
        return names

    def _find(self, kind: type[T], node_id: str) -> T:
        _, stored = find_stored(self._call, node_id)
        if not isinstance(stored, kind):
            raise refusal("NOT_FOUND", f"Could not resolve to {kind.__name__} node with the global id of '{node_id}'.")
        return stored


def _name_as_in_rest(input: Json) -> Json:
    return {_REST_NAMES.get(name, name): value for name, value in input.items() if value is not None}
