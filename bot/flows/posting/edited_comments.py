"""Noticing that someone has edited one of Coordinator's comments."""

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.posts import comments
from bot.domain.posts.seal import read_seal
from bot.domain.posts.write import own_comment
from bot.domain.roles import SERVICE
from bot.domain.values import sha256
from bot.flows.service import Service
from bot.store.tables.jobs import Job


def notice(service: Service, snapshot: ItemSnapshot) -> None:
    """Audit each edit that someone else has made to one of Coordinator's comments, and warn of it on the item."""
    ref = snapshot.item.ref
    if not (
        edited := [comment for comment in snapshot.item.comments if comment.edited and snapshot.is_own(comment.author)]
    ):
        return
    with service.store.write() as tx:
        record = tx.items.get(ref)
        keys = tx.audit.public_keys()
        for comment in edited:
            write = next((each for each in tx.writes.of_item(ref) if each.comment_id == comment.id), None)
            key = f"edited:{comment.id}:{sha256(comment.body)[:12]}"
            # One that an earlier installation of the App wrote is sealed with a key that this one never had.
            if key in record.handled or not write:
                continue
            seal = read_seal(comment.body)
            if write.is_kept_current and seal and seal.item in record.names and seal.is_valid(keys):
                continue
            record.handled.add(key)
            tx.items.save(record)
            edit = {"item": ref, "url": comment.url, "body_hash": sha256(comment.body)}
            tx.audit.append("lifecycle", audit_id=None, step="comment_edited", actor=SERVICE, **edit)
            text = comments.edited(comment.url, record.approver)
            tx.writes.add_once(own_comment(f"edited:{comment.id}", ref, text, reason="A comment was edited."), tx.jobs)
            if write.is_kept_current:
                write.text = ""  # so that it is written afresh
                tx.writes.save(write)
                tx.jobs.add(Job("post", ref))
