"""API tokens and dashboard sessions, stored hashed, and the answers kept for idempotency keys."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, select

from bot.domain.roles import Caller, Role
from bot.domain.values import sha256
from bot.store.tables.columns import answers, sessions, tokens
from bot.store.tables.rows import Rows


class Token(NamedTuple):
    name: str
    role: Role
    agent: str | None
    created_at: float
    revoked_at: float | None
    login: str | None


class Tokens(Rows):
    def add(self, secret: str, caller: Caller) -> None:
        row = {"hash": sha256(secret), "name": caller.name, "role": caller.role, "agent": caller.agent}
        self.connection.execute(tokens.insert(), {**row, "login": caller.belongs_to, "created_at": self.now})

    def caller(self, secret: str) -> Caller | None:
        return self._caller(tokens.c.hash == sha256(secret))

    def signed_in(self, cookie: str) -> Caller | None:
        token = select(sessions.c.token).where(sessions.c.hash == sha256(cookie), sessions.c.until > self.now)
        return self._caller(tokens.c.hash.in_(token))

    def _caller(self, condition: ColumnElement[bool]) -> Caller | None:
        query = select(tokens.c.name, tokens.c.role, tokens.c.agent, tokens.c.login)
        row = self.connection.execute(query.where(condition, tokens.c.revoked_at.is_(None))).first()
        return Caller(row.name, row.role, row.agent, belongs_to=row.login) if row else None

    def all(self) -> list[Token]:
        query = select(*(tokens.c[name] for name in Token._fields)).order_by(tokens.c.created_at)
        return [Token(*row) for row in self.connection.execute(query)]

    def logins(self) -> dict[str, str]:
        """Whose each name is. Of several tokens that have had one name, the newest counts."""
        newest = {token.name: token.login for token in self.all()}
        return {name: login for name, login in newest.items() if login}

    def revoke(self, name: str) -> bool:
        query = tokens.update().where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
        return bool(self.connection.execute(query, {"revoked_at": self.now}).rowcount)

    def revoked(self) -> list[dict[str, Any]]:
        return list(
            map(dict, self.connection.execute(select(tokens).where(tokens.c.revoked_at.is_not(None))).mappings())
        )

    def keep_revoked(self, rows: Iterable[dict[str, Any]]) -> None:
        """Takes what `revoked` gave. A token that this store lacks is added, as another backup may hold it."""
        for row in rows:
            self._put(tokens, **row)

    def begin_session(self, cookie: str, secret: str, until: float) -> None:
        self.connection.execute(sessions.insert(), {"hash": sha256(cookie), "token": sha256(secret), "until": until})

    def end_session(self, cookie: str) -> None:
        self.connection.execute(sessions.delete().where(sessions.c.hash == sha256(cookie)))

    def end_all_sessions(self) -> None:
        self.connection.execute(sessions.delete())


class Answers(Rows):
    def find(self, key: str) -> tuple[str, dict[str, Any] | None] | None:
        """The digest of the request that first used the key, and its answer if it got that far."""
        row = self.connection.execute(select(answers.c.request, answers.c.answer).where(answers.c.key == key)).first()
        return (row.request, row.answer and json.loads(row.answer)) if row else None

    def save(self, key: str, request: str, answer: dict[str, Any] | None = None) -> None:
        self._put(answers, key=key, request=request, answer=None if answer is None else json.dumps(answer), at=self.now)

    def delete(self, key: str) -> None:
        self.connection.execute(answers.delete().where(answers.c.key == key))
