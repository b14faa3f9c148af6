"""Reading an item afresh, with all else that is needed to judge its labels."""

from collections.abc import Iterable, Iterator

from bot.domain.authorization.item_record import ItemRecord
from bot.domain.authorization.labels import ItemSnapshot
from bot.domain.items import Actor, Item, Label
from bot.domain.refs import repo_of
from bot.flows.items import renames
from bot.flows.policy.approvers import Approvers
from bot.flows.service import Service
from bot.store.tables.meta import LabelPin


def read_item(service: Service, ref: str) -> ItemSnapshot:
    """Read an item from GitHub, with its record and with who counts as an approver of its labels."""
    began = service.now()
    item = service.reads.item(ref)
    renames.follow(service, ref, item)
    repo = repo_of(item.ref)
    with service.store.read() as tx:
        record = tx.items.get(item.ref)
        notices = tx.jobs.notices(item.ref)
    approvers = Approvers(service, repo)
    policy = approvers.policy
    labels = [label for label in policy.labels if policy.rule(label, repo)]
    bases = {
        (label, actor.id): basis
        for label in labels
        for actor in _actors_to_check(item, record, label, policy.edit_window_seconds)
        if (basis := approvers.basis(label, actor))
    }
    return ItemSnapshot(
        item=item,
        record=record,
        policy=policy,
        own_login=service.reads.app().login,
        now=began,
        approvers=bases,
        label_since=pin_labels(service, repo, item.labels),
        notices=notices,
        delegation=approvers.delegation() if record.delegated else None,
    )


def _actors_to_check(item: Item, record: ItemRecord, label: str, window: int) -> Iterator[Actor]:
    """Yield the people whose standing as approvers matters to a label now.

    For a team or a role, each costs a request.
    """
    events = item.label_events(label)
    unjudged = (event for event in events if event is events[-1] or event.id not in record.audited)
    yield from (event.actor for event in unjudged if event.actor and event.action == "labeled")
    if events:
        yield from (edit.actor for edit in item.edits if edit.actor and 0 < events[-1].at - edit.at <= window)


def pin_labels(service: Service, repo: str, seen: Iterable[Label]) -> dict[str, float]:
    """Store the id of each authorizing label.

    Gives, for each name, when it was last found to stand for another label than before.
    """
    ids = {label.name.casefold(): label.id for label in seen if label.name.casefold() in service.policy.labels}
    with service.store.read() as tx:
        pins = tx.meta.label_pins.of(repo).get()
    if any(name not in pins or pins[name].id != label_id for name, label_id in ids.items()):
        with service.store.write() as tx:
            pins = tx.meta.label_pins.of(repo).get()
            for name, label_id in ids.items():
                if pins.setdefault(name, LabelPin(label_id, 0)).id != label_id:
                    pins[name] = LabelPin(label_id, tx.now)
            tx.meta.label_pins.of(repo).set(pins)
    return {name: since for name, (_, since) in pins.items()}
