"""A request to the owner's monitor in each minute in which the service is healthy. The monitor reports a silence."""

import threading

import httpx
import structlog

from bot.flows.queries import monitoring
from bot.flows.service import Service

EVERY_SECONDS = 60
TIMEOUT_SECONDS = 10
log = structlog.get_logger()


def start(service: Service) -> None:
    """Start reporting to the owner's monitor, if there is one.

    Nothing waits for the thread, not even the service's end, as the address may hang.
    """
    if (url := service.settings.heartbeat_url) and not service.dry_run:
        threading.Thread(target=_report_until_stopped, args=(service, url), name="liveness", daemon=True).start()


def _report_until_stopped(service: Service, url: str) -> None:
    told = None
    while True:
        try:
            problem = report(service, url)
        except Exception as error:  # its words may hold the address, which is a secret
            problem = type(error).__name__
        if problem and problem != told and not service.stopping.is_set():
            log.warning("heartbeat_missed", problem=problem)
        told = problem
        if service.stopping.wait(EVERY_SECONDS):
            return


def report(service: Service, url: str) -> str | None:
    """Call the monitor if the service is healthy. Gives why the monitor heard nothing, or None if it did."""
    if problem := _find_health_problem(service):
        return problem
    with httpx.stream("GET", url, timeout=TIMEOUT_SECONDS) as answer:
        return None if answer.is_success else f"The monitor answered {answer.status_code}."


def _find_health_problem(service: Service) -> str | None:
    """Give the fault that stops every send, if there is one. The service cannot say any of these on GitHub."""
    if not monitoring.is_healthy(service):
        return "The store cannot be written."
    with service.store.read() as tx:
        if tx.meta.audit_fault.get():
            return "The audit log is damaged."
    refusals = (trouble for trouble in service.connection.trouble() if trouble.kind == "unauthorized")
    return next((trouble.reason.message for trouble in refusals), None)
