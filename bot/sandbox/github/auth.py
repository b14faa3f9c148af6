"""The App's key, its JSON Web Tokens, the tokens of installations and users, and signed addresses."""

import base64
import functools
import hmac
import secrets
import time
from dataclasses import dataclass

import jwt
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa

from bot.sandbox.github.messages import ApiError, Request
from bot.sandbox.github.model import Installation, Repo, User
from bot.sandbox.github.world import World

_LEVELS = {"read": 1, "write": 2, "admin": 3}
_JWT_SECONDS = 600
_TOKEN_SECONDS = 3600
_USER_PERMISSIONS = ("actions", "checks", "contents", "issues", "members", "metadata", "pull_requests", "statuses")


@functools.cache
def _key() -> rsa.RSAPrivateKey:
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


def private_key() -> str:
    """Return the App's key in PEM form."""
    form = serialization.PrivateFormat.TraditionalOpenSSL
    return _key().private_bytes(serialization.Encoding.PEM, form, serialization.NoEncryption()).decode()


def grants(permissions: dict[str, str], name: str, level: str) -> bool:
    """Say whether the permissions include this one, at this level or a higher one."""
    return level in _LEVELS and _LEVELS.get(permissions.get(name, ""), 0) >= _LEVELS[level]


def narrow(permissions: dict[str, str], name: str, level: str | None) -> None:
    """Lower a permission to this level, or remove it."""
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
        """Return the repositories that the token reaches."""
        return [repo for repo in self.installation.repos if self.only is None or repo in self.only]

    @property
    def rate_limit_id(self) -> int:
        """Return the id of its rate limit, which all tokens of an installation share."""
        return self.installation.id

    def may_push(self, repo: Repo) -> bool:
        """Say whether git may push to the repository with this token."""
        return repo in self.repos and grants(self.permissions, "contents", "write")

    def require(self, name: str, level: str) -> None:
        """Refuse the request unless the token has the permission."""
        if not grants(self.permissions, name, level):
            accepted = {"X-Accepted-GitHub-Permissions": f"{name}={level}"}
            raise ApiError(403, "Resource not accessible by integration", accepted)


@dataclass
class UserToken:
    """What `gh auth login` gives: it can do all that its user's role allows, in every repository."""

    text: str
    user: User
    world: World

    @property
    def permissions(self) -> dict[str, str]:
        """Return every permission, as the user's role is what limits the token."""
        return dict.fromkeys(_USER_PERMISSIONS, "write")

    @property
    def repos(self) -> list[Repo]:
        """Return the repositories in which the user has a role."""
        return [repo for repo in dict.fromkeys(self.world.repos.values()) if self.user in repo.roles]

    @property
    def rate_limit_id(self) -> int:
        """Return the id of its rate limit, which all tokens of a user share."""
        return self.user.id

    def may_push(self, repo: Repo) -> bool:
        """Say whether git may push to the repository with this token."""
        return repo.has_role(self.user, "write")

    def require(self, name: str, level: str) -> None:
        """Refuse nothing, as the user's role decides."""


class Auth:
    def __init__(self, world: World) -> None:
        self.tokens: dict[str, Token] = {}
        self.user_tokens: dict[str, UserToken] = {}
        self._world = world
        self._url_key = secrets.token_bytes()

    def check_app(self, request: Request) -> None:
        """Refuse the request unless it has a valid JSON Web Token of the App's."""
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
        """Make an installation token that lasts an hour, for all its repositories or `only` some."""
        text = f"ghs_{self._world.app.id}_{secrets.token_hex(60)}"
        self.tokens[text] = Token(text, installation, int(self._world.now()) + _TOKEN_SECONDS, permissions, only)
        return self.tokens[text]

    def mint_for_user(self, user: User) -> UserToken:
        """Make a token that acts as the user, and does not expire."""
        text = f"gho_{secrets.token_hex(18)}"
        self.user_tokens[text] = UserToken(text, user, self._world)
        return self.user_tokens[text]

    def token(self, request: Request) -> Token | UserToken:
        """Return the valid token of an API request, or refuse the request."""
        if not (token := self._find_token(_credential(request))):
            raise ApiError(401, "Bad credentials")
        return token

    def find_git_token(self, request: Request) -> Token | UserToken | None:
        """Return the valid token of a request from git. It takes Basic authentication, and no bearer token."""
        return self._find_token(_read_basic_password(request))

    def sign_url(self, path: str) -> str:
        """Return an address at which whoever has it can reach `path` with no token."""
        return f"{self._world.url}{path}?signature={self._sign(path)}"

    def check_signature(self, request: Request) -> None:
        """Refuse a request unless its address came from `sign_url`."""
        if request.query.get("signature") != self._sign(request.path):
            raise ApiError(403, "The signature does not match")

    def _sign(self, path: str) -> str:
        return hmac.digest(self._url_key, path.encode(), "sha256").hex()

    def _find_token(self, text: str) -> Token | UserToken | None:
        token, world = self.tokens.get(text), self._world
        if token and token.expires_at > world.now() and token.installation.id in world.installations:
            return token
        return self.user_tokens.get(text)


def _read_basic_password(request: Request) -> str:
    scheme, _, encoded = request.headers.get("authorization", "").partition(" ")
    try:
        name, _, password = base64.b64decode(encoded).decode().partition(":")
    except ValueError:
        return ""
    return (password or name) if scheme.lower() == "basic" else ""


def _credential(request: Request) -> str:
    scheme, _, credential = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        return _read_basic_password(request)
    if scheme.lower() not in ("bearer", "token"):
        raise ApiError(401, "Requires authentication")
    return credential
