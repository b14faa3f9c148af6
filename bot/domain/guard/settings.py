"""What one guard is told when its window opens. The guard reads this before it listens, so it imports little."""

from typing import NamedTuple

PORT_PLACEHOLDER = "@PORT@"


class GuardSettings(NamedTuple):
    repo: str
    checkout: str  # the owner's clone, whose remote, credentials and objects the guard uses
    remote: str
    api_url: str
    web_url: str
    service_url: str
    token: str  # with which the guard speaks to the service
    key: str  # with which the agent's `git` and `gh` speak to the guard
    socket: str
    files: dict[str, str]  # for the inside, by their paths. The guard fills in its port
    variables: dict[str, str]  # those of the service that lead to the owner's login
