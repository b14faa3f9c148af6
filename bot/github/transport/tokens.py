"""An installation's token, as one of githubkit's ways to authenticate."""

import threading
from collections.abc import Iterable

import httpx
from githubkit import AppAuthStrategy, BaseAuthStrategy, GitHub, TokenAuthStrategy
from pydantic import Field

from bot.clock import Clock
from bot.domain.values import Value
from bot.github.answers import Time, parse
from bot.github.errors import expecting
from bot.github.transport.limits import server_time

_RENEW_BEFORE = 120
_LEVELS = "read write admin"


class _Minted(Value):
    token: str = Field(pattern=r"^[!-~]+$")
    expires_at: Time
    permissions: dict[str, str] = Field(default_factory=dict)


class InstallationAuth(BaseAuthStrategy):
    """githubkit's own mints a token for each waiting thread, keeps a refused one, and loads its generated models."""

    def __init__(self, app: GitHub[AppAuthStrategy], installation_id: int, clock: Clock) -> None:
        self._app, self._clock = app, clock
        self._path = f"/app/installations/{installation_id}"
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0
        self._permissions: dict[str, str] = {}  # the token's

    def get_auth_flow(self, github: object) -> httpx.Auth:
        """Authenticate with the installation's token, which is renewed when it is due."""
        with self._lock:
            # The wall clock, as the monotonic one stands still while a laptop sleeps.
            if (now := self._clock.now()) >= self._renew_at:
                reply = self._app.request("POST", f"{self._path}/access_tokens").raw_response
                minted = parse(_Minted, reply)
                lifetime = minted.expires_at - server_time(reply, now)
                self._token, self._renew_at = minted.token, now + lifetime - _RENEW_BEFORE
                self._permissions = minted.permissions
            return TokenAuthStrategy(self._token).get_auth_flow(self._app)

    def mint_for_reading(self, repository: str, permissions: Iterable[str]) -> tuple[str, float]:
        """Return a token for one of the installation's repositories, and the seconds for which it lasts."""
        self.get_auth_flow(None)  # which learns what is granted, as GitHub refuses a request for more
        readable = {"metadata": "read"} | {name: "read" for name in permissions if name in self._permissions}
        narrowing = {"repositories": [repository], "permissions": readable}
        reply = self._app.request("POST", f"{self._path}/access_tokens", json=narrowing).raw_response
        minted = parse(_Minted, reply)
        return minted.token, minted.expires_at - server_time(reply, self._clock.now())

    def gained_permission(self, token: str) -> bool:
        """Whether a new token could do more than this one. A token loses permissions, and never gains one."""
        with expecting():
            granted = parse(dict[str, str], self._app.request("GET", self._path).raw_response, "permissions")
        with self._lock:
            held = self._permissions
            self._permissions = {
                name: min(level, held[name], key=_LEVELS.find) for name, level in granted.items() if name in held
            }
            return token != self._token or self._permissions != granted

    def discard(self, token: str) -> None:
        """Have a token that GitHub refused renewed at its next use."""
        with self._lock:
            if token == self._token:
                self._renew_at = 0
