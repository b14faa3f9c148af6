"""`GET /metrics`, for Prometheus. All but the webhook counts are read from the store, so replicas agree."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from bot.domain.handoffs.lifecycle import State
from bot.flows.queries import agent_list
from bot.flows.service import Service
from bot.store.tables.audit_search import Scope, Search


def metrics(service: Service, webhooks: Mapping[int, int]) -> Response:
    registry = CollectorRegistry()
    registry.register(_Figures(service, webhooks))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(eq=False)
class _Figures(Collector):
    service: Service
    webhooks: Mapping[int, int]

    def collect(self) -> Iterator[Metric]:
        with self.service.store.read() as tx:
            log, agents = Search(tx.connection, Scope(0, tx.now + 1)), agent_list.as_last_seen(self.service, tx)
            gauges: list[tuple[str, str, str, Any]] = [
                ("handoffs", "Stored handoffs", "state", dict.fromkeys(State, 0) | tx.handoffs.counts()),
                ("queue_length", "Messages that wait", "agent", {row["name"]: row["queued"] for row in agents}),
                ("agents", "Agents, as last seen", "state", Counter(row["state"] for row in agents)),
                ("needs_owner", "Handoffs that need the owner", "", tx.handoffs.count_needing_owner()),
                ("inbox_due", "Events that are due and not yet handled", "", tx.jobs.count(due=True)),
                ("audit_sound", "0 while a damaged audit log stops sends", "", not tx.meta.audit_fault.get()),
                ("policy_sound", "0 while a policy file is refused", "", not tx.meta.policy_problem.get()),
            ]
            counters: list[tuple[str, str, str, Any]] = [
                ("audit_records", "Records in the audit log", "", tx.audit.last_seq()),
                ("label_events", "Events on authorizing and hold labels", "verdict", log.kinds_in("label")),
                ("attempts", "Attempts to type a message", "outcome", log.kinds_in("outcome")),
                ("refusals", "Changes of the reason for not sending", "kind", log.kinds_in("refused")),
                ("webhooks", "Deliveries that this process has answered", "status", self.webhooks),
            ]
        for kind, figures in ((GaugeMetricFamily, gauges), (CounterMetricFamily, counters)):
            for name, words, label, values in figures:
                family = kind(f"coordinator_{name}", words, labels=[label] if label else [])
                for key, value in values.items() if label else [("", values)]:
                    family.add_metric([str(key)] if label else [], float(value))
                yield family
