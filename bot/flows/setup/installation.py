"""Waiting for the owner to install the App."""

import time

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import matching
from bot.environment import env_file
from bot.flows.setup.choices import Choices, Person
from bot.github import site
from bot.github.errors import GitHubError
from bot.github.reads import Reads

_NOT_YET = (401, 404)  # a new App or installation can take a moment to be known everywhere


def wait_for_installation(reads: Reads, choices: Choices, person: Person) -> list[str]:
    """The installed repositories, once there is one, and one for each that was asked for."""
    began, told = time.monotonic(), False
    while True:
        try:
            installed = sorted(repository.name for repository in reads.repositories())
            lacking = [want for want in choices.repos if not any(matching((want,), name) for name in installed)]
            if installed and not lacking:
                return installed
            where, page = ", ".join(lacking) or "a repository", site.installation_url(reads.app().html_url)
            next_step = f"Install it at {page} and run `coordinator setup` again: it goes on from here."
            if note := _belongs_elsewhere(reads, lacking):
                next_step = f"{note} {next_step}"
            problem = Refusal(Kind.TIMEOUT, f"The App is not installed on {where}.", next_step)
            if not told:
                person.tell(f"Waiting for you to install the App on {where}:\n  {page}\n{note}".rstrip())
                told = True
        except GitHubError as error:
            if not error.transient and error.status not in _NOT_YET:
                raise
            problem = error
        if (waited := time.monotonic() - began) >= choices.wait:
            raise problem
        time.sleep(min(0.2 + waited / 10, 3))


def _belongs_elsewhere(reads: Reads, lacking: list[str]) -> str:
    """GitHub does not say whether an App is public, so this cannot be a refusal."""
    owner = reads.app().owner.lower()
    accounts = {owner, *(found.account.lower() for found in reads.installations())}
    if not (others := sorted({repo.partition("/")[0] for repo in lacking} - accounts)):
        return ""
    return (
        f"The App belongs to {owner}, and a private App can be installed only there. Under Advanced on its settings "
        f"page, transfer it to {others[0]} or make it public. Or remove its lines from {env_file()}, to make a new one."
    )
