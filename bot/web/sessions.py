"""The dashboard's cookie. It is no token: every port of a host gets a cookie, an agent's dev server too."""

from bot.domain.audit import is_signed
from bot.domain.roles import Caller
from bot.domain.values import sha256
from bot.store.database import Store

COOKIE = "coordinator_session"
SECONDS = 7 * 86400


def begin(store: Store, secret: str) -> str:
    token, until = sha256(secret), str(int(store.clock() + SECONDS))
    return ".".join([token, until, store.key.signer.sign("session", token, until)])


def caller(store: Store, cookie: str) -> Caller | None:
    """Revoking the token, or rotating the signing key, ends the session."""
    token, until, signature, *_ = *cookie.split("."), "", ""
    if not is_signed(store.key.signer.public_key, signature, "session", token, until) or int(until) < store.clock():
        return None
    with store.read() as tx:
        return tx.tokens.by_hash(token)
