"""The table of what a confined agent may write on GitHub. What it does not list is refused."""

import unicodedata
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Literal, NamedTuple

from bot.domain.guard.requests import show
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import WITH_AGENT, State
from bot.domain.operations.guarding import Act, Action
from bot.domain.policy.model import HOLD_LABELS
from bot.domain.refs import number_of, repo_of

Target = Literal["repository", "item", "own pull request", "reviewed pull request"]


@dataclass(frozen=True)
class Grant:
    """What a handoff, as it stands, lets its agent do."""

    repo: str
    item: int
    allowed_actions: Collection[str]
    reserved_labels: Collection[str]  # the authorizing and the hold labels
    branch: str = ""  # a reviewer has none
    bases: Collection[str] = ()  # that its pull request may go to
    reviewed: int | None = None
    reviewed_head: str = ""
    obstacle: str = ""  # why it may write nothing now


@dataclass(frozen=True)
class Facts:
    """What GitHub says about an act."""

    target_branch: str = ""  # if the target is a pull request from a branch of the same repository
    open_pull: int | None = None  # that the handoff has already


def build_grant(handoff: Handoff, authorizing_labels: Collection[str], default_branch: str, *, is_fork: bool) -> Grant:
    """Work out what a handoff allows. With `is_fork`, its branch is a fork's, and only a name in this repository."""
    brief, review = handoff.brief, handoff.brief.review
    bases = {name for name in (brief.base, default_branch) if name} | (
        handoff.stack.branches if handoff.stack else set()
    )
    branch = brief.work_branch or f"handoff/{handoff.id}"
    is_reviewed_here = review is not None and repo_of(review.pull) == repo_of(handoff.task)
    return Grant(
        repo=repo_of(handoff.task),
        item=number_of(handoff.task),
        allowed_actions=brief.allowed_actions,
        reserved_labels={*authorizing_labels, *HOLD_LABELS},
        branch="" if review or is_fork or branch in bases else branch,
        bases=bases,
        reviewed=number_of(review.pull) if review and is_reviewed_here else None,
        reviewed_head=review.head if review else "",
        obstacle=find_obstacle(handoff, to_write=True),
    )


def find_obstacle(handoff: Handoff, *, to_write: bool) -> str:
    """Return why nothing passes for this handoff now, or "". Its agent may read before it has its brief."""
    if not handoff.live:
        return f"handoff {handoff.id} is {handoff.state}"
    is_at_work = handoff.state in (*WITH_AGENT, State.COMPLETED) or handoff.in_flight is not None
    return f"handoff {handoff.id} has not been sent to you" if to_write and not is_at_work else ""


def _check_has_branch(grant: Grant, act: Act, facts: Facts) -> str:
    return "" if grant.branch else "you have no branch of your own in this repository"


def _check_own_branch(grant: Grant, act: Act, facts: Facts) -> str:
    if grant.branch and act.ref != f"refs/heads/{grant.branch}":
        return f"{show(act.ref.removeprefix('refs/heads/'))} is not your branch"
    return _check_has_branch(grant, act, facts)


def _check_base(grant: Grant, act: Act, facts: Facts) -> str:
    if act.base and act.base not in grant.bases:
        return f"your pull request must go to {' or '.join(map(show, sorted(grant.bases)))}"
    return ""


def _check_only_pull(grant: Grant, act: Act, facts: Facts) -> str:
    return f"your pull request #{facts.open_pull} is open already" if facts.open_pull else ""


def _check_labels(grant: Grant, act: Act, facts: Facts) -> str:
    reserved = set(map(_fold, grant.reserved_labels))
    for label in act.labels:
        if _fold(label) in reserved:
            return f"only an approver may change the label {show(label)}"
    return ""


def _fold(label: str) -> str:
    """Drop all in which GitHub might not see a difference: case, accents, spaces and invisible characters."""
    spelled = unicodedata.normalize("NFKD", label).casefold()
    return "".join(char for char in spelled if unicodedata.category(char)[0] not in "MCZ")


def _check_reviewed_head(grant: Grant, act: Act, facts: Facts) -> str:
    is_other = act.commit and act.commit != grant.reviewed_head
    return f"you were sent to review commit {grant.reviewed_head[:12]}" if is_other else ""


class Rule(NamedTuple):
    needs: str | None  # the action that the brief must allow
    targets: tuple[Target, ...]
    checks: tuple[Callable[[Grant, Act, Facts], str], ...] = ()


_ITEM_OR_PULL: tuple[Target, ...] = ("item", "own pull request", "reviewed pull request")

RULES: dict[Action, Rule] = {
    "push": Rule(None, ("repository",), (_check_own_branch,)),
    "upload": Rule(None, ("repository",), (_check_has_branch,)),
    "open_pull": Rule(None, ("repository",), (_check_own_branch, _check_base, _check_only_pull)),
    "edit_pull": Rule(None, ("own pull request",), (_check_base,)),
    "mark_pull": Rule(None, ("own pull request",)),
    "comment": Rule("comment", _ITEM_OR_PULL),
    "add_labels": Rule("label", _ITEM_OR_PULL, (_check_labels,)),
    "remove_labels": Rule("label", _ITEM_OR_PULL, (_check_labels,)),
    "close": Rule("close", ("item",)),
    "merge": Rule("merge", ("reviewed pull request",), (_check_reviewed_head,)),
}


def judge_act(grant: Grant, act: Act, facts: Facts) -> str:
    """Return why an act is refused, or "" if it may pass. Its node ids have been replaced by names."""
    rule = RULES[act.action]
    if grant.obstacle:
        return grant.obstacle
    if rule.needs and rule.needs not in grant.allowed_actions:
        return f"your brief does not allow `{rule.needs}`"
    if act.repo != grant.repo:
        return f"it is not about {grant.repo}"
    if not _classify_target(grant, act, facts) & set(rule.targets):
        target = f"#{act.number}" if act.number else "its target"
        return f"{target} is not your {' or '.join(rule.targets)}"
    return next(filter(None, (check(grant, act, facts) for check in rule.checks)), "")


def _classify_target(grant: Grant, act: Act, facts: Facts) -> set[Target]:
    if act.number is None:
        return {"repository"}
    is_each: dict[Target, bool] = {
        "item": act.number == grant.item,
        "own pull request": bool(grant.branch) and facts.target_branch == grant.branch,
        "reviewed pull request": act.number == grant.reviewed,
    }
    return {target for target, holds in is_each.items() if holds}


def explain_refusal(grant: Grant, why: str) -> str:
    """Return the one sentence that an agent gets: why not, and what it may do."""
    if grant.obstacle:
        return f"Coordinator refused this because {grant.obstacle}, so stop and change nothing on GitHub."
    pull = f"#{grant.reviewed}" if grant.reviewed else "your pull request"
    by_action = {
        "comment": f"comment on #{grant.item} or {pull}",
        "label": f"change ordinary labels on #{grant.item} or {pull}",
        "close": f"close #{grant.item}",
        "merge": f"merge {pull}" if grant.reviewed else "",
    }
    allowed = [f"read {grant.repo} and what is public"]
    if grant.branch:
        allowed += [f"push to {show(grant.branch)}", "open and edit one pull request from it"]
    allowed += [words for action, words in by_action.items() if words and action in grant.allowed_actions]
    listed = f"{', '.join(allowed[:-1])}, and {allowed[-1]}" if allowed[1:] else allowed[0]
    return f"Coordinator refused this because {why}; you may {listed}."
