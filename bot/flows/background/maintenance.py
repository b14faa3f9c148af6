"""Checking the whole audit log now and then, and forgetting all else once it is old."""

import threading

import structlog

from bot.domain.audit import first_fault
from bot.flows.audit.export import paged
from bot.flows.service import Service
from bot.store import retention
from bot.store.database import Store

DAY = 86400
log = structlog.get_logger()


def scan_audit(store: Store, stopping: threading.Event) -> None:
    """A fault stops all sends until `audit recover`. The scan rests as it goes, so that it slows no send."""
    with store.read() as tx:
        head, fault = tx.audit.head(), tx.audit.fault(whole=False)
        if tx.meta.audit_fault.get() or not head:
            return

    rows = paged(store, head.seq, lambda after: stopping.wait(0.2 if after else 0))
    if (fault := fault or first_fault(rows, head)) and not stopping.is_set():
        log.error("audit_corrupt", problem=str(fault))
        with store.write() as tx:
            if tx.meta.recovered_after.get() < head.seq:  # unless the owner has dealt with it during the scan
                tx.meta.audit_fault.set(str(fault))


def forget(service: Service) -> None:
    with service.store.read() as tx:
        if tx.now - tx.meta.forgot_at.get() < DAY / 24:
            return
    more = True
    while more:
        with service.store.write() as tx:
            cutoff = tx.now - service.policy.retention_days * DAY
            # What remembers that a label has fired goes now, so no label from before the cutoff may fire again.
            tx.meta.epoch.set(max((tx.meta.epoch.get() or tx.now), cutoff))
            tx.meta.forgot_at.set(tx.now)
            more = retention.forget(tx.connection, cutoff)
