"""A store after a busy year: copies of one real handoff and of its audit records."""

import json
import random

from bot.domain.handoffs.handoff import Handoff
from bot.sandbox.stage import REPO
from bot.store.database import Store
from bot.store.tables.audit import row_of
from bot.store.tables.columns import audit
from tests.support.waiting import eventually

RECORDS, HANDOFFS, YEAR = 1_000_000, 10_000, 365 * 86400


def one_story(world):
    """Takes a label to `verified` in a service that has no other work. Gives the item and the handoff's id."""
    world.start()
    ref, handoff_id = world.sent("Add a flag", "A few words on the task.\n" * 40)
    world.wait_for_comment(ref, "`sent`")
    world.completed(handoff_id)
    world.ok("verify", id=handoff_id, accept_all_criteria=True)
    world.wait_for_comment(ref, "`verified`")
    # A copy made in mid-turn would be work for the service, and no past year's handoff is.
    eventually(lambda: not world.read(lambda tx: tx.handoffs.get(handoff_id).is_watched))
    world.stop()
    world.clock.ahead = 0
    return ref, handoff_id


def grow(world, records=RECORDS, handoffs=HANDOFFS):
    ref, handoff_id = one_story(world)
    story, dice = json.dumps(world.audit(item=ref)), random.Random(0)
    with Store(world.settings) as store, store.write() as tx:
        model, (seq, previous) = tx.handoffs.get(handoff_id).model_dump_json(), tx.audit.end
        rows, number = [], 0
        while seq < records:
            number += 1
            item, its_id = f"{REPO}-{dice.randrange(100)}#{number}", f"{number:016x}"
            at = tx.now - YEAR * (1 - seq / records)
            for record in json.loads(story.replace(ref, item).replace(handoff_id, its_id)):
                rows.append(row_of(record | {"seq": (seq := seq + 1), "prev": previous}, at))
                previous = rows[-1]["hash"]
            if number <= handoffs:
                copy = Handoff.model_validate_json(model.replace(ref, item).replace(handoff_id, its_id))
                tx.handoffs.save(copy.model_copy(update={"created_at": at}))
            if len(rows) > 5000 or seq >= records:
                tx.connection.execute(audit.insert(), rows)
                rows.clear()
        tx.meta.head.set(store.key.sign_head(seq, previous))
    return handoff_id
