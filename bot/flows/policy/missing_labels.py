"""Authorizing labels that a repository lacks. Coordinator may not create them, so it says how."""

import shlex
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from bot.domain.policy.model import Policy
from bot.github import site
from bot.github.reads import Reads


@dataclass(frozen=True)
class MissingLabel:
    """A label that a repository lacks, with the command and the page that create it."""

    repo: str
    label: str
    command: str
    page: str


def missing_labels(reads: Reads, policy: Policy, installed: Iterable[str], api: str) -> list[MissingLabel]:
    """List the authorizing labels that the policy's installed repositories lack.

    Hold labels need no making: GitHub creates one when it is first applied.
    """
    web = site.web_url(api)
    host = "" if web == "https://github.com" else f"{web.partition('://')[2]}/"

    def lacking(repo: str) -> list[MissingLabel]:
        present = {label.name.casefold() for label in reads.labels(repo)}
        names = (name for name in policy.labels if policy.rule(name, repo) and name not in present)
        commands = {name: shlex.join(["gh", "label", "create", name, "--repo", host + repo]) for name in names}
        return [MissingLabel(repo, name, command, f"{web}/{repo}/labels") for name, command in commands.items()]

    with ThreadPoolExecutor(4) as pool:
        return [label for labels in pool.map(lacking, filter(policy.covers, installed)) for label in labels]
