"""GitHub lets an App write 500 times an hour. When that runs short, what the owner has to hear goes first."""

from bot.domain.handoffs import calls
from bot.domain.posts.write import Write, draft_key, status_key

HOUR = 3600
WRITES_AN_HOUR = 500
LOOK_AGAIN = 30  # seconds
KEPT_FOR_NEWS = 150  # from an edit of a status comment, which takes in all later edits while it waits
KEPT_FOR_CALLS = 50
_CALLS = (calls.KEY_PREFIX, draft_key(""), "dropped:", "held:", "outage:", "passkey:", "pool:")


def must_leave(write: Write) -> int:
    """Return how many of the hour's writes this one must leave for more urgent ones.

    It waits unless more writes than these are left.
    """
    if write.key.startswith(_CALLS):
        return 0
    return KEPT_FOR_NEWS if write.key == status_key(write.item) and write.comment_id else KEPT_FOR_CALLS
