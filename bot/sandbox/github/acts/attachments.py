"""Files that people drop into an issue or a comment."""

import hmac
import re
import uuid
from functools import cached_property

from bot.sandbox.github.acts.merge_queues import MergeQueueActs
from bot.sandbox.github.model import Attachment
from bot.sandbox.github.world import atomic

SIGNED_SECONDS = 300


class AttachmentActs(MergeQueueActs):
    @cached_property
    def attachments(self) -> dict[str, Attachment]:
        """Return the attachments by their ids."""
        return {}

    @atomic
    def attach(self, repo: str, content: bytes, *, leads_to: str | None = None) -> str:
        """Upload a file, and return the address that GitHub puts into the text."""
        self.attachments[name := str(uuid.uuid4())] = Attachment(self.repo(repo), content, leads_to)
        return f"{self.url}/user-attachments/assets/{name}"

    def sign_attachment(self, name: str, until: int | None = None) -> str:
        """Return the address at which anyone gets an attachment for the next five minutes."""
        until = until or int(self.now()) + SIGNED_SECONDS
        token = hmac.digest(self.webhooks.secret.encode(), f"{name} {until}".encode(), "sha256").hex()
        return f"{self.url}/storage/user/1/files/{name}?until={until}&token={token}"

    def render_pictures(self, body: str) -> str:
        """Return as much of a text's HTML as holds its attachments, each at a signed address."""
        names = (name for name in re.findall(r"/user-attachments/assets/([\w-]+)", body) if name in self.attachments)
        addresses = (self.sign_attachment(name).replace("&", "&amp;") for name in names)
        return "".join(f'<p><a href="{each}"><img alt="Image" src="{each}"></a></p>' for each in addresses)
