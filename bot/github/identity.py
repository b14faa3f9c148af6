"""Who a request is made as: the App itself, or one of its installations."""

import threading
import time
from collections.abc import Callable

import jwt
from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey

from bot.github.limits import Limits

_RENEW_BEFORE = 120


class Identity:
    """A token, renewed by one thread shortly before it expires, and the rate limits that go with it."""

    def __init__(self, name: str, mint: Callable[[], tuple[str, float]]) -> None:
        self.name = name
        self.limits = Limits()
        self._mint = mint  # gives a token and its lifetime in seconds
        self._lock = threading.Lock()
        self._token = ""
        self._renew_at = 0.0

    def token(self) -> str:
        with self._lock:
            # The wall clock, as the monotonic one stands still while a laptop sleeps.
            if (now := time.time()) >= self._renew_at:
                self._token, lifetime = self._mint()
                self._renew_at = now + lifetime - _RENEW_BEFORE
            return self._token

    def discard(self, token: str) -> None:
        with self._lock:
            if token == self._token:
                self._renew_at = 0


def app_token(app_id: int | str, key: RSAPrivateKey) -> tuple[str, float]:
    """GitHub allows ten minutes. A minute is left at either end for clocks that differ."""
    now, lifetime = int(time.time()), 540
    return jwt.encode({"iat": now - 60, "exp": now + lifetime, "iss": str(app_id)}, key, "RS256"), lifetime
