"""Starting and stopping the service."""

import gc
import signal
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

import structlog
import uvicorn
from starlette.types import ASGIApp

from bot.clock import SYSTEM_CLOCK, Clock
from bot.domain.errors import Kind, Refusal
from bot.flows.background import liveness, whereabouts
from bot.flows.background.threads import BackgroundThreads
from bot.flows.policy import loading
from bot.flows.service import Service, require_app
from bot.settings import Settings
from bot.store.database import Store
from bot.store.scratch import scratch_copy
from bot.web import logs
from bot.web.app import make_app

log = structlog.get_logger()


def serve(settings: Settings, *, dry_run: bool = False) -> None:
    """Run until a signal. A send in progress then ends and records its outcome."""
    logs.configure(sys.stderr)
    received: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, lambda number, _: received.append(number))
    with running(settings, dry_run=dry_run):
        gc.freeze()  # or each full collection would walk every loaded module, and stall all threads meanwhile
        sys.setswitchinterval(0.001)  # how long a busy thread may keep the others waiting after each of their calls
        intake = "webhooks and polling" if settings.webhook_secret else "polling"
        log.info("started", host=settings.host, port=settings.port, intake=intake, dry_run=dry_run)
        while not received:  # a signal that another thread gets would not end a wait without a limit
            time.sleep(0.1)
        log.info("stopping")


@contextmanager
def running(settings: Settings, *, dry_run: bool = False, clock: Clock = SYSTEM_CLOCK) -> Iterator[Service]:
    """The whole service, on threads of this process."""
    require_app(settings)
    policy = loading.read_policy(settings.policy)
    with ExitStack() as stack:
        store = stack.enter_context((scratch_copy if dry_run else Store)(settings, clock))
        with whereabouts.naming_running_service(settings):
            if not dry_run:
                store.backend.serve(settings.state_dir)
            fix = "Stop what uses it, or set COORDINATOR_PORT or _HOST."
            listener = stack.enter_context(listen(settings.host, settings.port, Kind.INVALID_SETTINGS, fix))
        if not dry_run:
            whereabouts.record(settings)
        service = stack.enter_context(closing(Service.open(settings, store, policy, dry_run=dry_run)))
        loading.begin(service, policy)
        stack.enter_context(BackgroundThreads(service)).keep_machine_awake()
        stack.enter_context(answering(make_app(service), listener))
        stack.callback(service.stopping.set)  # first of all, to end the requests that wait for something
        liveness.start(service)
        yield service


def listen(host: str, port: int, kind: Kind, fix: str) -> socket.socket:
    """Open a listening socket, or refuse with the cause."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=2048)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (while")[0]
        raise Refusal(kind, f"Port {port} on {host} cannot be used: {cause}.", fix) from None


@contextmanager
def answering(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    """Serve on a thread. Requests that are under way at the end are still answered."""
    config = uvicorn.Config(
        app,
        interface="asgi3",
        lifespan="off",
        ws="none",
        log_config=None,
        access_log=False,
        server_header=False,
        proxy_headers=False,
        timeout_graceful_shutdown=30,
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        yield
    finally:
        while thread.is_alive() and not server.started:  # uvicorn closes nothing if it is stopped while it starts
            time.sleep(0.01)
        server.should_exit = True
        thread.join()
