"""Tokens, and the dashboard sessions that rest on them. This works on the store, whether or not the service runs."""

import getpass
import os
import re
import secrets
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import NamedTuple

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.roles import SERVICE, Caller, Role, agent_identity
from bot.domain.values import sha256
from bot.files import read_text
from bot.settings import Settings
from bot.store.database import Store, Transaction
from bot.store.keys import write_private
from bot.store.tables.tokens import Token

PREFIX = "cdt_"
SESSION_SECONDS = 7 * 86400

_NAME = re.compile(r"\w[\w .@:+-]{0,79}(?<! )")
_AGENT = re.compile(r"\w[\w.-]{0,63}", re.ASCII)


@dataclass(frozen=True)
class Issued:
    secret: str
    caller: Caller
    saved_at: Path | None


def create(
    store: Store,
    settings: Settings,
    role: Role,
    agent: str | None = None,
    name: str | None = None,
    login: str | None = None,
) -> Issued:
    """An agent with no working token on this host also gets this one as a file, which `--agent` then uses."""
    _check(role, agent, name)
    login = None if login is None else _login(role, login)
    path = settings.agent_token_path(agent) if agent and not saved(store, settings, agent) else None
    secret = PREFIX + secrets.token_urlsafe(32)
    with store.write() as tx:
        caller = Caller(_free_name(tx, name, agent or login or role), role, agent, belongs_to=login)
        tx.tokens.add(secret, caller)
        _record(tx, "create", caller)
    if path:
        try:
            write_private(path, f"{secret}\n".encode())
        except OSError as error:
            revoke(store, caller.name)
            message = f"The token cannot be saved as {path}: {error.strerror}."
            raise Refusal(Kind.COMMAND_FAILED, message, "Check the folder, and try again.") from None
    return Issued(secret, caller, path)


def saved(store: Store, settings: Settings, agent: str) -> Caller | None:
    """Whose token the agent's file holds, if that token still works and is the agent's own."""
    try:
        secret = read_text(settings.agent_token_path(agent)).strip()
    except Refusal:
        return None
    with store.read() as tx:
        caller = tx.tokens.caller(secret)
    return caller if caller and caller.agent == agent else None


def listed(store: Store) -> list[Token]:
    """List every token that has been issued."""
    with store.read() as tx:
        return tx.tokens.all()


def revoke(store: Store, name: str) -> Caller:
    """An agent's file stays: without it, `--agent` would fall back on whatever token the environment holds."""
    with store.write() as tx:
        token = next((token for token in _live(tx) if token.name.casefold() == name.casefold()), None)
        if not token:
            message = "That is a token's secret." if name.startswith(PREFIX) else f"No live token is named {name!r}."
            raise Refusal(Kind.NOT_FOUND, message, "Give a name that `coordinator token list` shows.")
        tx.tokens.revoke(token.name)
        caller = Caller(token.name, token.role, token.agent, belongs_to=token.login)
        _record(tx, "revoke", caller)
    return caller


class Session(NamedTuple):
    """A browser sends a cookie to every port of a host, an agent's dev server too. So a cookie only lets one look.

    To act takes the key, which the page keeps where no other port can read it. The cookie is its hash.
    """

    cookie: str
    key: str


def begin_session(store: Store, secret: str) -> Session:
    """It is in the store, so every replica knows when it has ended."""
    key = secrets.token_urlsafe(32)
    with store.write() as tx:
        tx.tokens.begin_session(sha256(key), secret, tx.now + SESSION_SECONDS)
    return Session(sha256(key), key)


def signed_in(store: Store, cookie: str) -> tuple[Caller, bool] | None:
    """Who may look, and whether their key could act."""
    with store.read() as tx:
        caller = tx.tokens.signed_in(cookie)
    return (Caller(caller.name, "auditor", belongs_to=caller.belongs_to), caller.is_owner) if caller else None


def holder_of(store: Store, key: str) -> Caller:
    """Give the caller whose browser has this key, or refuse."""
    with store.read() as tx:
        if caller := tx.tokens.signed_in(sha256(key)):
            return caller
    raise Refusal(
        Kind.UNAUTHORIZED, "This browser is not signed in to act.", "Sign out, and in again with an owner's token."
    )


def end_session(store: Store, cookie: str) -> None:
    """Sign a browser out."""
    with store.write() as tx:
        tx.tokens.end_session(cookie)


def _check(role: Role, agent: str | None, name: str | None) -> None:
    if role == "agent" and agent is None:
        raise invalid("A token of the agent role belongs to one agent.", "Add --agent NAME, with its policy name.")
    if agent is not None and role not in ("agent", "coordinator"):
        raise invalid(f"An agent cannot have the {role} role.", "Leave out --agent, or use --role agent.")
    if agent is not None and not _AGENT.fullmatch(agent):
        raise invalid(f"{agent[:80]!r} is not an agent's name.", "Use its name in the policy.")
    if name is not None and _is_reserved(name):
        raise invalid(
            f"A token named {name[:80]!r} would pass for someone else in the audit log.",
            f'Choose a name that is not "{SERVICE}" and does not start with "@" or "{agent_identity("")}".',
        )
    if name is not None and not _NAME.fullmatch(name):
        raise invalid(f"{name[:80]!r} cannot name a token.", "Use up to 80 letters, digits, spaces and . _ - + @ :")


def _login(role: Role, text: str) -> str:
    if role != "owner":
        raise invalid("Only an owner's token belongs to an approver.", "Leave out --login, or use --role owner.")
    if not re.fullmatch(r"[\w-]{1,39}", login := text.strip().removeprefix("@").lower(), re.ASCII):
        raise invalid(f"{text[:80]!r} is not a person's login.", "Give the approver's name on GitHub.")
    return login


def _is_reserved(name: str) -> bool:
    return name.casefold() == SERVICE or name.casefold().startswith(("@", agent_identity("")))


def _free_name(tx: Transaction, wanted: str | None, default: str) -> str:
    taken = {token.name.casefold() for token in _live(tx)} | {SERVICE}
    if wanted and wanted.casefold() in taken:
        raise Refusal(Kind.DUPLICATE, f"A token named {wanted!r} exists.", "Choose another name, or revoke that token.")
    names = (default if number == 1 else f"{default}-{number}" for number in count(1))
    return wanted or next(name for name in names if name.casefold() not in taken)


def _live(tx: Transaction) -> list[Token]:
    return [token for token in tx.tokens.all() if token.revoked_at is None]


def _record(tx: Transaction, step: str, caller: Caller) -> None:
    whose = {"name": caller.name, "role": caller.role, "agent": caller.agent, "login": caller.belongs_to}
    tx.audit.append("token", actor=local_actor(), step=step, **whose)


def local_actor() -> str:
    """Whoever works on the state folder has no token, so the audit log names their Unix user."""
    try:
        return f"unix:{getpass.getuser()}"
    except (KeyError, OSError):
        return f"unix:{os.getuid()}"


def issue_for_window(tx: Transaction, agent: str) -> str:
    """Issue the token of a pool's agent, which is named for one handoff. The window's earlier tokens end."""
    revoke_for_window(tx, agent)
    return _issue(tx, Caller(agent, "agent", agent))


def issue_for_guard(tx: Transaction, agent: str) -> str:
    """Issue the token of the guard beside a pool's agent. Call it after `issue_for_window`, which would end it."""
    return _issue(tx, Caller(_name_guard(agent), "guard", agent))


def revoke_for_window(tx: Transaction, agent: str) -> None:
    """End the tokens of a pool's agent and of its guard."""
    for name, role in ((agent, "agent"), (_name_guard(agent), "guard")):
        if tx.tokens.revoke(name):
            tx.audit.append("token", actor=SERVICE, step="revoke", name=name, role=role, agent=agent)


def _issue(tx: Transaction, caller: Caller) -> str:
    secret = PREFIX + secrets.token_urlsafe(32)
    tx.tokens.add(secret, caller)
    tx.audit.append("token", actor=SERVICE, step="create", name=caller.name, role=caller.role, agent=caller.agent)
    return secret


def _name_guard(agent: str) -> str:
    return f"{agent} (guard)"
