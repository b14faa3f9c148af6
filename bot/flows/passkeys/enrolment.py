"""Adding and removing passkeys. This works on the store alone, so `setup` can enrol one before the service runs."""

import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from bot.domain.errors import Kind, Refusal, invalid
from bot.domain.operations import results
from bot.domain.passkeys import assertions
from bot.domain.passkeys.model import CHALLENGE_SECONDS, LINK_SECONDS, Challenge, Grounds, Link, Passkey, device_name
from bot.domain.policy.model import Policy
from bot.domain.posts.write import own_comment
from bot.domain.text.quoting import inline
from bot.domain.values import iso, sha256
from bot.settings import Settings
from bot.store.database import Store, Transaction
from bot.store.tables.jobs import Job

_MOST_CHALLENGES = 50
_ABOUT_THE_PASSKEY = (Kind.NOT_GENUINE, Kind.FORBIDDEN, Kind.UNAUTHORIZED)


def standing(tx: Transaction) -> list[Passkey]:
    """List the passkeys that have not been removed."""
    return [passkey for passkey in tx.meta.passkeys.get().values() if not passkey.removed_at]


def origins(settings: Settings) -> list[str]:
    """List the origins at which a passkey can be used: the service's own, and localhost."""
    return list(dict.fromkeys([settings.origin, f"http://localhost:{settings.port}"]))


def approver_meant(policy: Policy, login: str | None) -> str:
    """Give the login that a new passkey is for: the one that is named, or else the policy's only approver."""
    people = policy.approver_logins
    if not login and len(policy.approvers) == len(people) == 1:
        return people[0]
    if not re.fullmatch(r"[\w-]{1,39}", login := (login or "").strip().removeprefix("@").lower(), re.ASCII):
        raise invalid("A passkey belongs to one approver.", "Name their login on GitHub with --login.")
    if login not in people and len(people) == len(policy.approvers):
        raise invalid(f"{login} is not an approver.", "Name one of the policy's `approvers`.")
    return login


def make_link(store: Store, at: Sequence[str], login: str, by: str, how: Grounds) -> results.Links:
    """Do as `add_link` does, in a transaction of its own."""
    with store.write() as tx:
        return add_link(tx, at, login, by, how)


def add_link(
    tx: Transaction, at: Sequence[str], login: str, by: str, how: Grounds, signed_with: str | None = None
) -> results.Links:
    """Make and audit a link that enrols one passkey, and give it for each of the origins in `at`."""
    if how == "first" and standing(tx):
        raise Refusal(Kind.FORBIDDEN, "A passkey is enrolled already.", "Sign with it; if it is lost, add --recover.")
    secret = secrets.token_urlsafe(32)
    link = Link(login=login, at=tx.now, by=by, how=how, signed_with=signed_with)
    fresh = {key: each for key, each in tx.meta.enrolment_links.get().items() if tx.now - each.at < LINK_SECONDS}
    tx.meta.enrolment_links.set(fresh | {sha256(secret): link})
    tx.audit.append("passkey", step="link", actor=by, login=login, how=how)
    return {"login": login, "links": [enrolment_url(origin, secret) for origin in at]}


def enrolment_url(origin: str, secret: str) -> str:
    """Give the address of the page behind an enrolment link."""
    return f"{origin}/enrol?link={quote(secret, safe='')}"


def link_of(tx: Transaction, secret: str) -> Link:
    """Find the enrolment link with this secret, and refuse one that is used, has expired or has lost its grounds."""
    link = tx.meta.enrolment_links.get().get(sha256(secret))
    names = {passkey.name for passkey in standing(tx)}
    if not link or (link.how == "first" and names) or tx.now - link.at >= LINK_SECONDS:
        message = "That link has been used, or has expired."
    elif link.signed_with and link.signed_with not in names:
        message = "The passkey that signed for that link has been removed."
    else:
        return link
    raise Refusal(Kind.UNAUTHORIZED, message, "Run `coordinator passkey add` again.")


def new_challenge(tx: Transaction, batch: Sequence[tuple[str, str]] = ()) -> Challenge:
    """Make and store a challenge for a passkey to answer. `batch` is what the answer will sign."""
    challenge = Challenge(nonce=secrets.token_hex(16), at=tx.now, batch=tuple(batch))
    earlier = list(tx.meta.challenges.get().items())[-_MOST_CHALLENGES:]
    tx.meta.challenges.set(dict(earlier) | {challenge.nonce: challenge})
    return challenge


@contextmanager
def ceremony(store: Store, nonce: str, by: str) -> Iterator[Challenge]:
    """Yield a challenge to the block that checks its answer.

    The challenge is spent before its answer is looked at, and a refusal goes on record.
    """
    with store.write() as tx:
        waiting = tx.meta.challenges.get()
        challenge = waiting.pop(nonce, None)
        tx.meta.challenges.set(waiting)
    try:
        if not challenge or tx.now - challenge.at > CHALLENGE_SECONDS:
            raise Refusal(Kind.NOT_GENUINE, "That challenge has been used, or has expired.", "Sign once more.")
        yield challenge
    except Refusal as refusal:
        record_refusal(store, by, refusal)
        raise


def record_refusal(store: Store, by: str, refusal: Refusal, item: str | None = None) -> None:
    """Write an audit record of a refusal that concerns a passkey.

    A message that may quote an item is kept only under that item's name, where an erase finds it.
    """
    is_kept = item is not None or refusal.kind in _ABOUT_THE_PASSKEY
    message = refusal.reason.message if is_kept else f"It was refused as `{refusal.kind}`."
    with store.write() as tx:
        tx.audit.append("passkey", step="refuse", actor=by, item=item, kind=refusal.kind, message=message)


@dataclass(frozen=True)
class Enrolment:
    """What the page behind a link does. `secret` is the link's."""

    store: Store
    policy: Policy
    origins: Sequence[str]

    def login_of(self, secret: str) -> str:
        """Give the login for which a link enrols a passkey."""
        with self.store.read() as tx:
            return link_of(tx, secret).login

    def begin(self, secret: str, origin: str, device: str = "") -> dict[str, Any]:
        """Give a new challenge's nonce, and the options with which the browser makes a passkey.

        What `finish` would refuse is refused here, before the device has made a passkey for nothing.
        """
        self._require_origin(secret, origin)
        device_name(device)
        with self.store.write() as tx:
            link = link_of(tx, secret)
            challenge = new_challenge(tx)
            own = [each for each in standing(tx) if each.login == link.login]
        return {"nonce": challenge.nonce, "options": assertions.enrolment_options(origin, link.login, challenge, own)}

    def finish(self, secret: str, origin: str, nonce: str, credential: dict[str, Any], device: str = "") -> Passkey:
        """Check the browser's new credential, store it as a passkey, and use up the link."""
        self._require_origin(secret, origin)
        login, called = self.login_of(secret), {"device": device_name(device)}
        with ceremony(self.store, nonce, f"@{login}") as challenge, self.store.write() as tx:
            link = link_of(tx, secret)
            passkey = assertions.check_enrolment(credential, origin, login, challenge, tx.now).model_copy(update=called)
            if passkey.id in (known := tx.meta.passkeys.get()):
                raise Refusal(Kind.DUPLICATE, "That passkey has been enrolled before.", "Make a new one.")
            others = {key: each for key, each in tx.meta.enrolment_links.get().items() if key != sha256(secret)}
            tx.meta.enrolment_links.set(others)
            tx.meta.passkeys.set(known | {passkey.id: passkey})
            _record_change(tx, self.policy, "add", link.by, passkey, public_key=passkey.public_key, how=link.how)
        return passkey

    def _require_origin(self, secret: str, origin: str) -> None:
        if origin not in self.origins:
            next_step = f"Open {enrolment_url(self.origins[-1], secret)}"
            raise Refusal(Kind.FORBIDDEN, "A passkey cannot be made at this address.", next_step)


def remove(tx: Transaction, policy: Policy | None, name: str, by: str, **more: str) -> None:
    """Mark a passkey as removed, and put that on record, with `more` as further fields."""
    passkey = named(tx, name)
    tx.meta.passkeys.set(tx.meta.passkeys.get() | {passkey.id: passkey.model_copy(update={"removed_at": tx.now})})
    _record_change(tx, policy, "remove", by, passkey, **more)


def named(tx: Transaction, name: str) -> Passkey:
    """Find the standing passkey with this name, or else the one whose device is called so, or refuse."""
    wanted, passkeys = " ".join(name.split()).casefold(), standing(tx)
    by_device = [each for each in passkeys if each.device and each.device.casefold() == wanted]
    found = [each for each in passkeys if each.name == wanted] or by_device
    if len(found) > 1:
        message = f"{len(found)} passkeys are called that."
        raise invalid(message, f"Name one of them: {'; '.join(each.description for each in found)}.")
    if not found:
        raise Refusal(Kind.NOT_FOUND, "No passkey has that name.", "Take one from `coordinator passkey list`.")
    return found[0]


def as_result(passkey: Passkey) -> results.Passkey:
    """Show a passkey in the fields of the API."""
    return {
        "name": passkey.name,
        "device": passkey.device,
        "login": passkey.login,
        "host": passkey.host,
        "added_at": iso(passkey.added_at),
        "used_at": iso(passkey.used_at) if passkey.used_at else None,
    }


def _record_change(tx: Transaction, policy: Policy | None, step: str, by: str, passkey: Passkey, **more: str) -> None:
    """Audit the adding or removal of a passkey. It is announced too, as an owner who did not do it has to know.

    All that waits goes to the gate again: a signature may no longer stand, and the place to sign may be another.
    """
    whose = {"passkey": passkey.name, "device": passkey.device, "login": passkey.login}
    tx.audit.append("passkey", audit_id=None, step=step, actor=by, **whose, **more)
    tx.jobs.add(*(Job("item", task) for task in tx.handoffs.tasks_waiting()))
    if policy and policy.summary:
        what = "was enrolled" if step == "add" else "was removed"
        called = f"{inline(passkey.device)} (`{passkey.name}`)" if passkey.device else f"`{passkey.name}`"
        text = (
            f"@{passkey.login} a passkey of yours, {called}, {what}.\n\n"
            "**Next:** If that was not you, run `coordinator pause`, and read `coordinator report`."
        )
        write = own_comment(f"passkey:{step}:{passkey.name}", policy.summary.issue, text, reason=f"A passkey {what}.")
        tx.writes.add_once(write, tx.jobs)
