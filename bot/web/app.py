"""Every route of the service."""

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from bot.domain.errors import Refusal
from bot.flows.api import authenticate
from bot.flows.passkeys.enrolment import Enrolment, origins
from bot.flows.queries.monitoring import is_healthy
from bot.flows.service import Service
from bot.web.acts import Acts
from bot.web.api import Api, bearer, refusal_response
from bot.web.dashboard import Dashboard, overseer
from bot.web.enrolment_page import enrolment_routes
from bot.web.watching import watching_routes
from bot.web.webhook import Webhook


def make_app(service: Service) -> ASGIApp:
    """Make the ASGI application with every route of the service. It takes webhooks only if they have a secret."""
    secret = service.settings.webhook_secret
    webhook = Webhook(service, secret) if secret else None

    def health(request: Request) -> Response:
        return JSONResponse({"status": "ok"}) if is_healthy(service) else JSONResponse({"status": "unavailable"}, 503)

    def metrics(request: Request) -> Response:
        from bot.web.metrics import metrics  # its library takes memory, and most services are never scraped

        try:
            overseer(authenticate(service, bearer(request)))
            return metrics(service, webhook.answers if webhook else {})
        except Refusal as refusal:
            return refusal_response(refusal)

    routes = [
        *Dashboard(service).routes(),
        *Acts(service).routes(),
        *watching_routes(service),
        *enrolment_routes(lambda: Enrolment(service.store, service.policy, origins(service.settings))),
        Route("/metrics", metrics),
        Route("/healthz", health),
        Route("/api/{route}", Api(service).answer, methods=["POST"]),
    ]
    others = Starlette(routes=routes)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        """The webhook is the one busy route, so it skips the router and its middleware."""
        is_webhook = scope["path"] == "/webhook" and scope["method"] == "POST"
        await (webhook if webhook and is_webhook else others)(scope, receive, send)

    return app
