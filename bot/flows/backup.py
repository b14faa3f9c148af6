"""Backing a store up, restoring it, and moving it to another database."""

from pathlib import Path
from typing import IO, Any

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind, Reason, Refusal, invalid
from bot.domain.handoffs.handoff import Handoff
from bot.domain.handoffs.lifecycle import UNFINISHED, State
from bot.domain.values import iso
from bot.flows.audit.verification import public_key
from bot.flows.handoffs import transitions
from bot.flows.passkeys import recovery, unsigned_acts
from bot.flows.tokens import local_actor
from bot.settings import Settings
from bot.store import archive, copying, schema
from bot.store.database import Store, Transaction, database_url
from bot.store.keys import as_pem, from_pem, private_file
from bot.store.tables.handoffs import Filter


def backup(store: Store, path: Path, *, overwrite: bool = False) -> dict[str, Any]:
    """Write the store's tables and its signing key to one private file."""
    if path.exists() and not overwrite:
        raise Refusal(Kind.DUPLICATE, f"{path} exists, and is left as it is.", "Name a new file, or add --force.")
    with private_file(path, replace=overwrite) as file:
        records = write_backup(store, file)
    return {"file": str(path), "records": records, "bytes": path.stat().st_size}


def write_backup(store: Store, file: IO[bytes]) -> int:
    """Write the store's tables and its signing key to an open file, and give the number of audit records."""
    with store.read() as tx:
        store.backend.unhurried(tx.connection)
        public_key(store)
        archive.write(file, tx.now, as_pem(store.key.signer.key), copying.tables(tx.connection))
        return tx.audit.last_seq()


def restore(settings: Settings, path: Path, *, overwrite: bool = False, clock: Clock = SYSTEM_CLOCK) -> dict[str, Any]:
    """Replace the store with a backup, and put in doubt whatever may have been typed since.

    What the store that is there has revoked stays revoked: tokens, passkeys and replaced signing keys.
    """
    with path.open("rb") as file, archive.opened(file) as saved, Store(settings, clock) as store:
        signer = from_pem(saved.key, "The backup's key")
        _require_stopped(store, settings)
        kept = _keep_what_is_there(store, settings, overwrite=overwrite)
        with store.read() as tx:
            revoked = tx.tokens.revoked()
            retired = tx.audit.retired_keys()
            removed = recovery.list_removed(tx)
        previous = store.key.signer
        store.key.stage(signer)
        store.key.signer = signer
        with store.write() as tx:
            store.backend.unhurried(tx.connection)
            copying.replace(tx.connection, saved.manifest.revision, saved.tables())
            tx.tokens.keep_revoked(revoked)
            record: dict[str, Any] = {"revoked_tokens": [token["name"] for token in revoked], "retired_keys": retired}
            tx.audit.append("lifecycle", step="restore", actor=local_actor(), backup_at=saved.manifest.at, **record)
            recovery.keep_removed(tx, removed, local_actor())
            doubtful = _start_over(tx, saved.manifest.at)
            if signer.public_key in retired:
                tx.audit.rotate(previous, local_actor())
        store.key.signer = previous
        public_key(store)  # the key's file is replaced only now that the store is
        store.key.discard_staged()
    return {"backup_at": saved.manifest.at, "uncertain": doubtful, "previous": kept}


def _require_stopped(store: Store, settings: Settings) -> None:
    if store.backend.others_serve(settings.state_dir):
        raise Refusal(Kind.BUSY, "A service is using the store.", "Stop it, and every replica. Nothing was changed.")


def _keep_what_is_there(store: Store, settings: Settings, *, overwrite: bool) -> str | None:
    with store.read() as tx:
        if not copying.is_in_use(tx.connection):
            return None
    if not overwrite:
        next_step = "Add --force, which first saves it beside the key; or use an empty COORDINATOR_STATE_DIR."
        raise Refusal(Kind.DUPLICATE, "There is a store here already, and it is left as it is.", next_step)
    stamp = iso(store.clock.now()).replace(":", "").replace("-", "")
    earlier = len(list(settings.state_dir.glob(f"before-restore-{stamp}*")))
    return str(backup(store, settings.state_dir / f"before-restore-{stamp}{'+' * earlier}.zip")["file"])


def _start_over(tx: Transaction, backup_at: str) -> list[str]:
    """Give up what was still to be typed or posted, as it may have been since the backup.

    Gives the handoffs that are in doubt.
    """
    tx.meta.epoch.set(tx.now + 1)  # GitHub's times are whole seconds
    for entry in (tx.meta.moved_to, tx.meta.challenges, tx.meta.enrolment_links):
        entry.delete()
    tx.meta.restored_at.set(tx.now)
    for request in list(tx.requests.open()):
        if request.act:  # it may have been carried out since
            unsigned_acts.resolve(tx, request, "lapsed", local_actor())
    doubtful = []
    for handoff in tx.handoffs.newest(Filter(live=True), None):
        if handoff.state in UNFINISHED and _put_in_doubt(handoff, backup_at):
            transitions.record(tx, handoff, "doubt", local_actor())
            transitions.save_with_consequences(tx, handoff)
            doubtful += [handoff.id] * (handoff.state is not State.SUPERSEDED)
    for write in tx.writes.unfinished():
        write.state = "cancelled"
        tx.writes.save(write)
    return doubtful


def _put_in_doubt(handoff: Handoff, backup_at: str) -> bool:
    if not (handoff.state in (State.DRAFTED, State.QUEUED) or handoff.follow_up or handoff.unsettled):
        return False
    if handoff.in_flight:
        return False  # it is found to have been cut short, like any other
    message = f"The backup of {backup_at} was restored. This may have been typed since, so it is not typed again."
    next_step = f"Look at the agent. To start over, use `/handoff cancel {handoff.id}` and label the item again."
    if handoff.state is State.DRAFTED:
        handoff.take("supersede")
        handoff.ending = Reason(
            Kind.UNKNOWN_DELIVERY, message, f"If it is still wanted, use `/handoff retry {handoff.id}`."
        )
    elif handoff.state is State.QUEUED:
        handoff.take("doubt")
    for follow_up in handoff.messages.follow_ups:
        follow_up.pending = False
    handoff.messages.restored = Reason(Kind.UNKNOWN_DELIVERY, message, next_step)
    return True


def move(settings: Settings, url: str) -> dict[str, Any]:
    """Copy the store to an empty database.

    The old store is retired, since two that both served would each send what is queued.
    """
    there = settings.model_copy(update={"database_url": url})
    name = database_url(there).set(query={}).render_as_string(hide_password=True)
    if database_url(there) == database_url(settings):
        raise invalid("The store is in that database already.", "Name the new database.")
    with Store(settings) as old, Store(there) as new:
        _require_stopped(old, settings)
        with new.read() as tx:
            if copying.is_in_use(tx.connection):
                raise Refusal(
                    Kind.DUPLICATE, f"{name} holds a store, which is left as it is.", "Name an empty database."
                )
        with old.write() as tx:  # first, so that a crash leaves no two stores that can serve
            if (earlier := tx.meta.moved_to.get() or name) != name:
                raise invalid(f"This store was moved to {earlier}.", "Move that one.")
            tx.meta.moved_to.set(name)
        try:
            with old.read() as source, new.write() as tx:
                old.backend.unhurried(source.connection)
                copying.replace(tx.connection, schema.REVISIONS[-1], copying.tables(source.connection))
                tx.meta.moved_to.delete()
                tx.audit.append("lifecycle", step="move", actor=local_actor(), database=tx.connection.dialect.name)
                return {"database": name, "records": tx.audit.last_seq()}
        except Refusal as refusal:
            next_step = f"{refusal.reason.next_step} Then run the same command again."
            raise Refusal(refusal.kind, refusal.reason.message, next_step) from None
