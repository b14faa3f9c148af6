"""The App's key, its JSON Web Tokens, and installation tokens."""

import functools
import secrets
import time
from dataclasses import dataclass

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.sandbox.github.messages import ApiError, Request
from bot.sandbox.github.model import Installation, Repo
from bot.sandbox.github.world import World

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_JWT_SECONDS = 600
_TOKEN_SECONDS = 3600


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key() -> str:
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def grants(permissions: dict[str, str], name: str, level: str) -> bool:
    return level in _LEVELS and _LEVELS.get(permissions.get(name, ""), 0) >= _LEVELS[level]


def narrow(permissions: dict[str, str], name: str, level: str | None) -> None:
    if not level:
        permissions.pop(name, None)
    elif grants(permissions, name, level):
        permissions[name] = level


@dataclass
class Token:
    text: str
    installation: Installation
    expires_at: int
    permissions: dict[str, str]
    only: list[Repo] | None

    @property
    def repos(self) -> list[Repo]:
        return [repo for repo in self.installation.repos if self.only is None or repo in self.only]

    def require(self, name: str, level: str) -> None:
        if not grants(self.permissions, name, level):
            accepted = {"X-Accepted-GitHub-Permissions": f"{name}={level}"}
            raise ApiError(403, "Resource not accessible by integration", accepted)


class Auth:
    def __init__(self, world: World) -> None:
        self.tokens: dict[str, Token] = {}
        self._world = world

    def check_app(self, request: Request) -> None:
        try:
            options = {"verify_exp": False, "verify_iat": False, "require": ["exp", "iat", "iss"]}
            claims = jwt.decode(_credential(request), _key().public_key(), ["RS256"], options)  # type: ignore[arg-type]
        except jwt.InvalidTokenError:
            raise ApiError(401, "A JSON web token could not be decoded") from None
        app, issued, expires = self._world.app, claims["iat"], claims["exp"]
        if str(claims["iss"]) not in (str(app.id), app.client_id):
            raise ApiError(404, "Integration not found")
        # A client in another process cannot follow the sandbox's clock, so the real time will do as well.
        moments = (self._world.now(), time.time())
        whole = isinstance(issued, int) and isinstance(expires, int)
        if not whole or not any(issued <= now < expires <= now + _JWT_SECONDS for now in moments):
            raise ApiError(401, "'Expiration time' claim ('exp') must be in the future, by ten minutes at most")

    def mint(self, installation: Installation, permissions: dict[str, str], only: list[Repo] | None) -> Token:
        text = f"ghs_{self._world.app.id}_{secrets.token_hex(60)}"
        self.tokens[text] = Token(text, installation, int(self._world.now()) + _TOKEN_SECONDS, permissions, only)
        return self.tokens[text]

    def token(self, request: Request) -> Token:
        token, world = self.tokens.get(_credential(request)), self._world
        if not token or token.expires_at <= world.now() or token.installation.id not in world.installations:
            raise ApiError(401, "Bad credentials")
        return token


def _credential(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() not in ("bearer", "token"):
        raise ApiError(401, "Requires authentication")
    return credential
