"""Who asks for a message to be sent, and in which way."""

from dataclasses import dataclass
from typing import Literal

from bot.domain.roles import SERVICE


@dataclass(frozen=True)
class SendRequest:
    """A request to send a handoff's next message.

    From the `queue` a message waits its turn, as it does for an inbox agent's `fetch`. `direct` never waits.
    """

    way: Literal["queue", "fetch", "direct"] = "queue"
    by: str = SERVICE
    agent: str | None = None  # the one that fetches
    item: str | None = None  # the item and the label to go by, in place of the handoff's own
    label: str | None = None
    confirmed_target: str | None = None
    confirmed_in_comment: bool = False
    resend: bool = False


FROM_QUEUE = SendRequest()
