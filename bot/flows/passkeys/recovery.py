"""After a device is lost: ending all that it could still do, and keeping it so through a restore."""

from collections.abc import Sequence
from typing import TypedDict

from bot.domain.operations import results
from bot.domain.passkeys.model import Passkey
from bot.domain.policy.model import Policy
from bot.flows.passkeys import enrolment
from bot.store.database import Store, Transaction
from bot.store.tables.handoffs import Filter


class SignedWork(TypedDict):
    """A handoff that is under way on the signature of a lost passkey."""

    handoff_id: str
    item: str
    title: str


class Recovered(results.Links):
    """The link for a new passkey, what has been ended, and what the owner should look at."""

    removed: list[results.Passkey]
    passkeys: list[results.Passkey]  # other people's, which stand
    under_way: list[SignedWork]


def recover(store: Store, policy: Policy, at: Sequence[str], login: str, by: str) -> Recovered:
    """End a person's passkeys, and make the link that enrols a new one.

    They end at once, whether or not the link is ever used. So do the enrolment links that are for that person or that
    they signed for, and every dashboard session, as the lost device may hold one.
    """
    with store.write() as tx:
        lost = [passkey for passkey in enrolment.standing(tx) if passkey.login == login]
        for passkey in lost:
            enrolment.remove(tx, policy, passkey.name, by, how="recover")
        links = tx.meta.enrolment_links.get().items()
        tx.meta.enrolment_links.set({key: it for key, it in links if login != it.login and f"@{login}" != it.by})
        tx.tokens.end_all_sessions()
        return {
            **enrolment.add_link(tx, at, login, by, "recover"),
            "removed": [enrolment.as_result(passkey) for passkey in lost],
            "passkeys": [enrolment.as_result(passkey) for passkey in enrolment.standing(tx)],
            "under_way": _list_signed_work(tx, {passkey.name for passkey in lost}),
        }


def _list_signed_work(tx: Transaction, names: set[str]) -> list[SignedWork]:
    """List the live handoffs whose agents have been given words that one of these passkeys signed."""
    found: list[SignedWork] = []
    for handoff in tx.handoffs.newest(Filter(live=True), None):
        typed = (message for message in handoff.messages.follow_ups if handoff.written_of(message.id))
        signatures = [handoff.signature, *(message.signature for message in typed)]
        if handoff.reached_agent and any(each and each.passkey in names for each in signatures):
            found.append({"handoff_id": handoff.id, "item": handoff.task, "title": handoff.brief.headline})
    return found


def list_removed(tx: Transaction) -> list[Passkey]:
    """List the passkeys that have been removed, for `keep_removed`."""
    return [passkey for passkey in tx.meta.passkeys.get().values() if passkey.removed_at]


def keep_removed(tx: Transaction, removed: Sequence[Passkey], by: str) -> None:
    """Remove these passkeys from a store that has been restored.

    One that this store lacks is noted as well, as another backup may hold it.
    """
    standing = {passkey.id for passkey in enrolment.standing(tx)}
    for passkey in removed:
        if passkey.id in standing:
            enrolment.remove(tx, None, passkey.name, by, how="restore")
    tx.meta.passkeys.set(tx.meta.passkeys.get() | {passkey.id: passkey for passkey in removed})
