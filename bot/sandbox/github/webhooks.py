"""Signs webhook deliveries and sends them in the background, to loopback only."""

import hmac
import itertools
import json
import random
import secrets
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field, replace
from http.client import HTTPConnection, HTTPException
from typing import Any
from urllib.parse import urlsplit

from bot.sandbox.github.messages import Json

_LOOPBACK = ("127.0.0.1", "localhost", "::1")
_TIMEOUT_SECONDS = 10


@dataclass(eq=False)
class Delivery:
    id: int
    guid: str
    event: str
    action: str | None
    at: int
    body: bytes = field(repr=False)
    headers: dict[str, str] = field(repr=False)
    redelivery: bool = False
    status: int | None = None  # None: not sent (yet). 0: dropped, or no answer
    seconds: float = 0

    @property
    def payload(self) -> Any:
        """Return the body as JSON."""
        return json.loads(self.body)

    @property
    def ok(self) -> bool:
        """Say whether the receiver answered with a 2xx."""
        return self.status is not None and 200 <= self.status < 300


@dataclass
class DeliveryChaos:
    """The share of deliveries that gets each fault."""

    rng: random.Random = field(default_factory=random.Random)
    dropped: float = 0
    doubled: float = 0
    reordered: float = 0


class Webhooks:
    def __init__(self, now: Callable[[], int]) -> None:
        self.urls: list[str] = []
        self.secret = secrets.token_hex(20)
        self.deliveries: list[Delivery] = []
        self.chaos = DeliveryChaos()
        self.dropping = False
        self._now = now
        self._ids = itertools.count(2**53 + 1)  # GitHub's are int64, and do not survive a float
        self._queue: deque[tuple[Delivery, str]] = deque()
        self._turn = 0
        self._unfinished = 0
        self._held = self._stopped = False
        self._changed = threading.Condition()
        threading.Thread(target=self._work, name="sandbox-webhooks", daemon=True).start()

    def emit(self, event: str, payload: Json, app_id: int) -> None:
        """Sign an event and deliver it."""
        body, guid = json.dumps(payload, separators=(",", ":")).encode(), str(uuid.uuid4())
        headers = {
            "Content-Type": "application/json",
            "User-Agent": "GitHub-Hookshot/sandbox",
            "X-GitHub-Event": event,
            "X-GitHub-Delivery": guid,
            "X-GitHub-Hook-ID": "1",
            "X-GitHub-Hook-Installation-Target-Type": "integration",
            "X-GitHub-Hook-Installation-Target-ID": str(app_id),
        }
        if self.secret:
            for name, digest in (("X-Hub-Signature", "sha1"), ("X-Hub-Signature-256", "sha256")):
                headers[name] = f"{digest}={hmac.digest(self.secret.encode(), body, digest).hex()}"
        delivery = Delivery(next(self._ids), guid, event, payload.get("action"), self._now(), body, headers)
        self.deliveries.append(delivery)
        chaos = self.chaos
        dropped, doubled, reordered = (chaos.rng.random() < p for p in (chaos.dropped, chaos.doubled, chaos.reordered))
        if self.dropping or dropped:
            delivery.status = 0
            return
        self._enqueue(delivery, late=reordered)
        if doubled:
            self.redeliver(delivery)

    def redeliver(self, delivery: Delivery) -> Delivery:
        """Send a delivery again with the same GUID, and return the new one."""
        again = replace(delivery, id=next(self._ids), at=self._now(), redelivery=True, status=None, seconds=0)
        self.deliveries.append(again)
        self._enqueue(again)
        return again

    def hold(self, held: bool) -> None:
        """Begin or stop holding deliveries back."""
        with self._changed:
            self._held = held
            self._changed.notify_all()

    def flush(self, timeout: float) -> None:
        """Wait until no delivery is on its way."""
        with self._changed:
            if not self._changed.wait_for(lambda: not self._unfinished, timeout):
                raise TimeoutError(f"{self._unfinished} webhook deliveries are still on their way")

    def stop(self) -> None:
        """Stop delivering."""
        with self._changed:
            self._stopped = True
            self._changed.notify_all()

    def _enqueue(self, delivery: Delivery, late: bool = False) -> None:
        with self._changed:
            if not (urls := self.urls):
                return
            entry = delivery, urls[self._turn % len(urls)]
            self._turn += 1
            self._unfinished += 1
            if late:
                timer = threading.Timer(self.chaos.rng.uniform(0.1, 0.5), self._push, [entry])
                timer.daemon = True
                timer.start()
            else:
                self._push(entry)

    def _push(self, entry: tuple[Delivery, str]) -> None:
        with self._changed:
            self._queue.append(entry)
            self._changed.notify_all()

    def _work(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._stopped or (self._queue and not self._held))
                if self._stopped:
                    return
                delivery, url = self._queue.popleft()
            started = time.monotonic()
            delivery.status = _post(delivery, url)
            delivery.seconds = time.monotonic() - started
            with self._changed:
                self._unfinished -= 1
                self._changed.notify_all()


def _post(delivery: Delivery, url: str) -> int:
    try:
        target = urlsplit(url)
        if target.scheme != "http" or target.hostname not in _LOOPBACK:
            return 0
        with closing(HTTPConnection(target.hostname, target.port, timeout=_TIMEOUT_SECONDS)) as connection:
            connection.request("POST", target.path or "/", delivery.body, delivery.headers)
            with connection.getresponse() as response:
                response.read()
                return response.status
    except (OSError, HTTPException, ValueError):
        return 0
