"""Waiting for the owner to install the App."""

import time

from bot.domain.errors import Kind, Refusal
from bot.domain.policy.model import matching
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
            problem = Refusal(Kind.TIMEOUT, f"The App is not installed on {where}.", next_step)
            if not told:
                person.tell(f"Waiting for you to install the App on {where}:\n  {page}")
                told = True
        except GitHubError as error:
            if not error.transient and error.status not in _NOT_YET:
                raise
            problem = error
        if (waited := time.monotonic() - began) >= choices.wait:
            raise problem
        time.sleep(min(0.2 + waited / 10, 3))
