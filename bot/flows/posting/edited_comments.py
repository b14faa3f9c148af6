"""Noticing that someone has edited one of Coordinator's comments."""

from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.items import Comment
from bot.domain.posts import comments
from bot.domain.posts.seal import read_seal
from bot.domain.posts.write import Write, own_comment, status_key
from bot.domain.roles import SERVICE
from bot.domain.values import sha256
from bot.flows.service import Service
from bot.store.tables.jobs import Job


def notice(service: Service, snapshot: ItemSnapshot) -> None:
    ref = snapshot.item.ref
    if not (
        edited := [comment for comment in snapshot.item.comments if comment.edited and snapshot.is_own(comment.author)]
    ):
        return
    with service.store.write() as tx:
        record, keys = tx.items.get(ref), tx.audit.public_keys()
        status = tx.writes.find(status_key(ref))
        for comment in edited:
            is_status = status is not None and status.comment_id == comment.id
            key = f"edited:{comment.id}:{sha256(comment.body)[:12]}"
            if key in record.handled or not _is_ours_to_judge(tx.writes.of_item(ref), comment):
                continue
            seal = read_seal(comment.body)
            if is_status and seal and seal.item in (ref, *record.former_refs) and seal.is_valid(keys):
                continue
            record.handled.add(key)
            tx.items.save(record)
            edit = {"item": ref, "url": comment.url, "body_hash": sha256(comment.body)}
            tx.audit.append("lifecycle", audit_id=None, step="comment_edited", actor=SERVICE, **edit)
            # A status comment of release 0.1.0 has check boxes.
            if not (status and is_status and comments.differ_only_in_ticks(status.body, comment.body)):
                text = comments.edited(comment.url, record.approver)
                warning = own_comment(f"edited:{comment.id}", ref, text, reason="A comment was edited.")
                tx.writes.add_once(warning, tx.jobs)
            if status and is_status:
                status.text = ""  # so that it is written afresh
                tx.writes.save(status)
                tx.jobs.add(Job("post", ref))


def _is_ours_to_judge(writes: list[Write], comment: Comment) -> bool:
    """One that an earlier installation of the App wrote and edited is sealed with a key that this one never had."""
    return any(write.comment_id == comment.id for write in writes)
