"""`GET /metrics`, for Prometheus."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, ProcessCollector, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from starlette.responses import Response

from bot.flows.queries.monitoring import Figure, gauges_and_counters
from bot.flows.service import Service


def metrics(service: Service, webhooks: Mapping[int, int]) -> Response:
    """Answer with the service's and the process's metrics, in Prometheus's format."""
    registry = CollectorRegistry()
    registry.register(_Figures(service, webhooks))
    ProcessCollector(registry=registry)
    return Response(generate_latest(registry), media_type=CONTENT_TYPE_LATEST)


@dataclass(eq=False)
class _Figures(Collector):
    service: Service
    webhooks: Mapping[int, int]

    def collect(self) -> Iterator[Metric]:
        """Yield each gauge and counter as a family of metrics."""
        gauges, counters = gauges_and_counters(self.service)
        answers = {str(status): count for status, count in self.webhooks.items()}
        counters.append(Figure("webhooks", "Deliveries that this process has answered", answers, "status"))
        for kind, figures in ((GaugeMetricFamily, gauges), (CounterMetricFamily, counters)):
            for name, meaning, value, label in figures:
                family = kind(f"coordinator_{name}", meaning, labels=[label] if label else [])
                for key, number in value.items() if isinstance(value, Mapping) else [("", value)]:
                    family.add_metric([str(key)] if label else [], float(number))
                yield family
