"""Which pull requests an agent made, and the open one that a new handoff goes on with."""

from bot.domain.briefs.brief import Brief, EarlierWork
from bot.domain.errors import Reason, Refusal
from bot.domain.evidence import authorship, reviews
from bot.domain.handoffs.handoff import Handoff
from bot.domain.items import Item, PullRequest
from bot.domain.refs import repo_of
from bot.domain.text.visible import visible_plain
from bot.flows.agents import lookup, machines
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.terminals.workspace import Workspace

REVIEW_LIMIT = 20_000  # bytes, which leaves the brief room for the item's own text


def is_agents(service: Service, approvers: Approvers, handoff: Handoff, pull: PullRequest) -> bool:
    """Tell whether a pull request is the work of the handoff's agent, asking GitHub and git only if needed."""

    def can_push() -> bool:
        return bool(pull.author and (approvers.general(pull.author) or approvers.has_role(pull.author, "write")))

    def committed() -> bool:
        try:
            found = checkout(service, handoff)
            return bool(found and found[0].made_commit(found[1], pull.head))
        except Refusal:
            return False  # the status says that it could not be told

    return authorship.is_agents(handoff, pull, service.policy, can_push=can_push, committed=committed)


def checkout(service: Service, handoff: Handoff) -> tuple[Workspace, str] | None:
    """Give the machine and folder in which the handoff's agent works, if this replica can look there."""
    sighting = lookup.agent_of(service, handoff).look()
    if isinstance(sighting, Reason) or not sighting.cwd or machines.served_elsewhere(service, sighting.session.machine):
        return None
    return service.machines.workspace(sighting.session.machine), sighting.cwd


def on_its_branch(service: Service, brief: Brief, item: Item) -> Brief:
    """Give the brief with the branch that its work belongs on.

    That is a pull request's own branch, or an earlier attempt's, whatever the title is now, or a new one after a merge.
    """
    if item.is_pull:
        return brief.model_copy(update={"branch": visible_plain(service.reads.pull(item.ref).branch).text, "base": ""})
    with service.store.read() as tx:
        earlier = [each for each in tx.handoffs.of_task(item.ref) if each.brief.branch and not each.is_part]
    if not (begun := [each for each in earlier if each.written or each.window]):
        return brief
    is_merged = any(pull.merged_at for pull in begun[-1].work.pulls)
    return brief.model_copy(
        update={"branch": f"{brief.branch}-{len(earlier) + 1}" if is_merged else begun[-1].brief.branch}
    )


def continuing(service: Service, brief: Brief, task: str, label: str | None) -> Brief:
    """Add to a brief the newest open pull request of the task's earlier handoffs, and what approvers ask of it."""
    with service.store.read() as tx:
        earlier = [handoff for handoff in tx.handoffs.of_task(task) if handoff.written and not handoff.is_part]
    if not earlier or brief.review or brief.loop:
        return brief
    approvers = Approvers(service, repo_of(task))
    made = [
        pull
        for pull in service.reads.pulls_closing(task)
        if pull.is_open and any(is_agents(service, approvers, handoff, pull) for handoff in earlier)
    ]
    if not (pull := max(made, key=lambda pull: pull.created_at, default=None)):
        return brief.model_copy(update={"continues": None})
    said = [
        review
        for review in reviews.standing(pull)
        if (basis := approvers.basis(label, review.author) if label else approvers.general(review.author))
        and review.at >= int(basis.since)
    ]
    work = EarlierWork(
        pull=pull.ref,
        url=pull.url,
        branch=visible_plain(pull.branch).text,
        head=pull.head,
        review=reviews.quoted(said, [pull], REVIEW_LIMIT),
        reviews=tuple(review.id for review in said),
    )
    return brief.model_copy(update={"continues": work})
