"""API tokens and dashboard sessions, stored hashed, and the answers kept for idempotency keys."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select

from bot.domain.roles import Caller, Role
from bot.domain.values import sha256
from bot.store.tables.columns import answers, sessions, tokens
from bot.store.tables.erased_items import ItemRows
from bot.store.tables.rows import Rows


class Token(NamedTuple):
    """What is known of an API token, apart from its secret."""

    name: str
    role: Role
    agent: str | None
    created_at: float
    revoked_at: float | None
    login: str | None


class Tokens(Rows):
    """The API tokens, and the dashboard sessions that were begun with them."""

    def add(self, secret: str, caller: Caller) -> None:
        """Store the hash of a new token, with the caller that it stands for."""
        row = {"hash": sha256(secret), "name": caller.name, "role": caller.role, "agent": caller.agent}
        self.connection.execute(tokens.insert(), {**row, "login": caller.belongs_to, "created_at": self.now})

    def caller(self, secret: str) -> Caller | None:
        """Return the caller that a token stands for, or None if it is unknown or revoked."""
        return self._find_caller(tokens.c.hash == sha256(secret))

    def signed_in(self, cookie: str) -> Caller | None:
        """Return the caller behind a dashboard cookie, while its session lasts and its token is not revoked."""
        token = select(sessions.c.token).where(sessions.c.hash == sha256(cookie), sessions.c.until > self.now)
        return self._find_caller(tokens.c.hash.in_(token))

    def _find_caller(self, condition: ColumnElement[bool]) -> Caller | None:
        query = select(tokens.c.name, tokens.c.role, tokens.c.agent, tokens.c.login)
        row = self.connection.execute(query.where(condition, tokens.c.revoked_at.is_(None))).first()
        return Caller(row.name, row.role, row.agent, belongs_to=row.login) if row else None

    def all(self) -> list[Token]:
        """List all tokens, revoked ones too, oldest first."""
        query = select(*(tokens.c[name] for name in Token._fields)).order_by(tokens.c.created_at)
        return [Token(*row) for row in self.connection.execute(query)]

    def logins(self) -> dict[str, str]:
        """Return the login that each token's name belongs to, where it has one.

        Of several tokens that have had one name, the newest counts.
        """
        newest = {token.name: token.login for token in self.all()}
        return {name: login for name, login in newest.items() if login}

    def revoke(self, name: str) -> bool:
        """Revoke the token of this name, and tell whether there was one to revoke."""
        query = tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
        return bool(self.connection.execute(query, {"revoked_at": self.now}).rowcount)

    def revoked(self) -> list[dict[str, Any]]:
        """Return the rows of the revoked tokens, for `keep_revoked`."""
        return list(
            map(dict, self.connection.execute(select(tokens).where(tokens.c.revoked_at.is_not(None))).mappings())
        )

    def keep_revoked(self, rows: Iterable[dict[str, Any]]) -> None:
        """Store the rows that `revoked` gave, so that those tokens stay revoked.

        A token that this store lacks is added, as another backup may hold it.
        """
        for row in rows:
            self._put(tokens, **row)

    def begin_session(self, cookie: str, secret: str, until: float) -> None:
        """Store a dashboard session for this cookie and token, which lasts until the given time."""
        self.connection.execute(sessions.insert(), {"hash": sha256(cookie), "token": sha256(secret), "until": until})

    def end_session(self, cookie: str) -> None:
        """End the dashboard session of this cookie."""
        self.connection.execute(sessions.delete().where(sessions.c.hash == sha256(cookie)))

    def end_all_sessions(self) -> None:
        """End every dashboard session."""
        self.connection.execute(sessions.delete())


class Answers(ItemRows):
    """The answers that are kept for idempotency keys."""

    def find(self, key: str) -> tuple[str, dict[str, Any] | None] | None:
        """Return the digest of the request that first used the key, and its answer if it got that far."""
        row = self.connection.execute(select(answers.c.request, answers.c.answer).where(answers.c.key == key)).first()
        return (row.request, row.answer and json.loads(row.answer)) if row else None

    def save(self, key: str, request: str, answer: dict[str, Any] | None = None) -> None:
        """Store the digest of the request that uses a key, and its answer once it has one."""
        kept = None if answer is None else self.erased.admit_answer(answer)
        self._put(answers, key=key, request=request, answer=None if kept is None else json.dumps(kept), at=self.now)

    def delete(self, key: str) -> None:
        """Forget a key, so that it can be used again."""
        self.connection.execute(answers.delete().where(answers.c.key == key))
