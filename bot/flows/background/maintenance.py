"""Checking the whole audit log now and then, and deleting old work if the policy asks for that."""

import threading

import structlog

from bot.domain.audit.chain import first_fault
from bot.domain.periods import DAY
from bot.flows.audit.export import paged
from bot.flows.handoffs import dependencies
from bot.flows.service import Service
from bot.store import retention
from bot.store.database import Store

log = structlog.get_logger()


def scan_audit(store: Store, stopping: threading.Event) -> None:
    """Check the whole audit log, and store any fault that is found.

    A fault stops all sends until `audit recover`. The scan rests as it goes, so that it slows no send.
    """
    with store.read() as tx:
        head = tx.audit.head()
        fault = tx.audit.fault(whole=False)
        if tx.meta.audit_fault.get() or not head:
            return

    rows = paged(store, head.seq, lambda after: stopping.wait(0.2 if after else 0))
    if (fault := fault or first_fault(rows, head)) and not stopping.is_set():
        log.error("audit_corrupt", problem=str(fault))
        with store.write() as tx:
            # Unless the owner has dealt with it during the scan, or an erase has changed what the scan was to read.
            if tx.meta.recovered_after.get() < head.seq and tx.audit.last_erase() <= head.seq:
                tx.meta.audit_fault.set(str(fault))


def delete_expired(service: Service) -> None:
    """Delete what has expired, and work older than the policy keeps. It does so at most once an hour."""
    with service.store.read() as tx:
        if tx.now - tx.meta.forgot_at.get() < DAY / 24:
            return
    with service.store.write() as tx:
        tx.meta.forgot_at.set(tx.now)
        retention.delete_expired(tx.connection, tx.now)
    more = True
    while more and (days := service.policy.retention_days):
        with service.store.write() as tx:
            more = retention.delete_old_work(tx.connection, tx.now - days * DAY, dependencies.needed(tx))
