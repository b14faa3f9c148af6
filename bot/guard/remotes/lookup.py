"""Finding the remote that the owner's clone names."""

from bot.guard.clients import Clients
from bot.guard.login import Login
from bot.guard.remotes.command import CommandRemote
from bot.guard.remotes.http import HttpRemote
from bot.guard.remotes.protocol import Remote


class Remotes:
    """The remote for fetching and the one for pushing, each looked up when it is first needed."""

    def __init__(self, login: Login, clients: Clients) -> None:
        self._login, self._clients = login, clients
        self._found: dict[bool, Remote] = {}

    async def find(self, *, for_push: bool) -> Remote:
        """Return the remote that the owner's git would use."""
        if for_push not in self._found:
            url = await self._login.find_remote_url(for_push=for_push)
            if url.startswith(("https://", "http://")):
                self._found[for_push] = HttpRemote(self._login, url, await self._clients.get_for_git(url))
                await self._login.find_git_headers(url)
            else:
                self._found[for_push] = CommandRemote(self._login, url)
        return self._found[for_push]
