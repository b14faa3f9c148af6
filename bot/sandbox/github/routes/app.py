"""The App itself: installations, tokens, repositories and webhook deliveries."""

from http.client import responses

from bot.sandbox.github.auth import grants
from bot.sandbox.github.messages import ApiError, Json, Response
from bot.sandbox.github.model import Installation, Repo
from bot.sandbox.github.routing import Call, route
from bot.sandbox.github.shapes import stamp
from bot.sandbox.github.webhooks import Delivery

_REDELIVERY_SECONDS = 3 * 86400


@route("GET", "/app", "app")
def app(call: Call) -> Json:
    """Show the App."""
    return {**call.shapes.app(call.world.app), "installations_count": len(call.world.installations)}


@route("GET", "/app/installations", "app")
def installations(call: Call) -> list[Json]:
    """List the App's installations."""
    rows = call.page(list(call.world.installations.values()))
    return [call.shapes.installation(row, call.world.app) for row in rows]


@route("GET", "/app/installations/{id}", "app")
def installation(call: Call) -> Json:
    """Show one installation."""
    return call.shapes.installation(_installation(call), call.world.app)


@route("GET", "{repo}/installation", "app")
def repo_installation(call: Call) -> Json:
    """Show the installation that covers a repository."""
    if not (found := call.world.installation_for(call.any_repo)):
        raise ApiError()
    return call.shapes.installation(found, call.world.app)


@route("POST", "/app/installations/{id}/access_tokens", "app")
def mint(call: Call) -> Response:
    """Make an installation token, narrowed to the repositories and permissions that are asked for."""
    found, asked = _installation(call), call.request.fields()
    granted = found.permissions
    permissions = asked.get("permissions") or granted
    if not isinstance(permissions, dict) or not all(grants(granted, k, str(v)) for k, v in permissions.items()):
        raise ApiError(422, "The permissions requested are not granted to this installation.")
    token = call.backend.auth.mint(found, {"metadata": "read", **permissions}, _narrowed(found, asked))
    reply = {"token": token.text, "expires_at": stamp(token.expires_at), "permissions": token.permissions}
    chosen = {"repositories": [call.shapes.repo(repo) for repo in token.only]} if token.only else {}
    return Response.json({**reply, "repository_selection": "selected", **chosen}, 201)


@route("DELETE", "/installation/token", "token")
def revoke(call: Call) -> Response:
    """Revoke the token of this request."""
    del call.backend.auth.tokens[call.installation_token.text]
    return Response(204)


@route("GET", "/installation/repositories", "token")
def repositories(call: Call) -> Json:
    """List the repositories that the token reaches."""
    repos = call.installation_token.repos
    return {"total_count": len(repos), "repositories": [call.shapes.repo(repo) for repo in call.page(repos)]}


@route("GET", "{repo}", "metadata")
def repository(call: Call) -> Json:
    """Show a repository."""
    return call.shapes.repo(call.repo)


@route("GET", "/", "token")
def root(call: Call) -> Json:
    """Tell a token's scopes, which is where `gh auth status` reads them."""
    if call.user:
        call.headers["X-OAuth-Scopes"] = "gist, read:org, repo, workflow"
    return {"current_user_url": f"{call.shapes.api}/user"}


@route("GET", "/meta", "anyone")
def meta(call: Call) -> Json:
    """Give the version of an Enterprise Server, which gh takes any host but github.com for."""
    return {"verifiable_password_authentication": False, "installed_version": "3.19.0"}


@route("GET", "/rate_limit", "nothing")
def rate_limit(call: Call) -> Json:
    """Show what is left of each rate limit."""
    state, number = call.backend.limits.state, call.token.rate_limit_id
    resources = {name: state(number, name) for name in ("core", "graphql", "search")}
    return {"resources": resources, "rate": resources["core"]}


@route("GET", "/app/hook/config", "app")
def hook_config(call: Call) -> Json:
    """Show the webhook's settings, without its secret."""
    hooks = call.world.webhooks
    if not hooks.urls:
        raise ApiError()
    secret = {"secret": "********"} if hooks.secret else {}
    return {"url": hooks.urls[0], "content_type": "json", "insecure_ssl": "0", **secret}


@route("GET", "/app/hook/deliveries", "app")
def deliveries(call: Call) -> list[Json]:
    """List the webhook's deliveries, newest first."""
    cursor, size = call.count("cursor", 2**63), call.page_size
    codes = {"success": range(200, 400), "failure": range(400, 600)}.get(call.request.query.get("status", ""))
    rows = [row for row in reversed(call.world.webhooks.deliveries) if row.id < cursor and row.status is not None]
    rows = [row for row in rows if codes is None or row.status in codes]
    call.link("cursor", {"next": rows[size - 1].id} if len(rows) > size else {})
    return [_summary(row) for row in rows[:size]]


@route("GET", "/app/hook/deliveries/{id}", "app")
def delivery(call: Call) -> Json:
    """Show one delivery with its payload."""
    found = _delivery(call)
    request = {"headers": found.headers, "payload": found.payload}
    return {**_summary(found), "request": request, "response": {"headers": {}, "payload": None}}


@route("POST", "/app/hook/deliveries/{id}/attempts", "app")
def redeliver(call: Call) -> Response:
    """Send a delivery of the last three days again."""
    if (found := _delivery(call)).at < call.world.now() - _REDELIVERY_SECONDS:
        raise ApiError(422, "The delivery is too old to be redelivered")
    call.world.webhooks.redeliver(found)
    return Response.json({}, 202)


def _installation(call: Call) -> Installation:
    if not (found := call.world.installations.get(int(call.params["id"]))):
        raise ApiError()
    return found


def _narrowed(installation: Installation, asked: Json) -> list[Repo] | None:
    known = {str(key).lower(): repo for repo in installation.repos for key in (repo.name, repo.id)}
    try:
        return [
            known[str(key).lower()] for key in asked.get("repositories", []) + asked.get("repository_ids", [])
        ] or None
    except (KeyError, TypeError):
        raise ApiError(422, "A repository does not exist or is not accessible to the installation.") from None


def _delivery(call: Call) -> Delivery:
    for row in call.world.webhooks.deliveries:
        if row.id == int(call.params["id"]) and row.status is not None:
            return row
    raise ApiError()


def _summary(delivery: Delivery) -> Json:
    payload = delivery.payload
    return {
        "id": delivery.id,
        "guid": delivery.guid,
        "delivered_at": stamp(delivery.at),
        "redelivery": delivery.redelivery,
        "duration": round(delivery.seconds, 2),
        "status": responses.get(delivery.status or 0, "failed to connect to host"),
        "status_code": delivery.status,
        "event": delivery.event,
        "action": delivery.action,
        "installation_id": payload.get("installation", {}).get("id"),
        "repository_id": payload.get("repository", {}).get("id"),
    }
