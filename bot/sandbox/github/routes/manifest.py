"""The pages on which a browser registers the App from a manifest and installs it, and the code's conversion."""

import json
import secrets
from html import escape
from urllib.parse import parse_qsl, quote, urlencode

from bot.sandbox.github.auth import private_key
from bot.sandbox.github.messages import ApiError, Json, Response
from bot.sandbox.github.model import App
from bot.sandbox.github.routing import Call, route

_CODE_SECONDS = 3600
_TYPES = {
    "url": str,
    "name": str,
    "redirect_url": str,
    "setup_url": str,
    "public": bool,
    "hook_attributes": dict,
    "default_permissions": dict,
    "default_events": list,
}


@route("POST", "/settings/apps/new", "nothing")
@route("POST", "/organizations/{org}/settings/apps/new", "nothing")
def register(call: Call) -> Response:
    """Take a manifest from a browser, as GitHub's page for a new App does."""
    form, org = _form(call), call.params.get("org")
    if org and not ((account := call.world.users.get(org.lower())) and account.type == "Organization"):
        return _page("Page not found", "", 404)
    try:
        manifest = _manifest(form.get("manifest", ""))
    except ValueError as error:
        return _page("Invalid GitHub App configuration", f"<p>{escape(str(error))}</p>", 422)
    owner = org or call.world.app.owner.login
    state = form.get("state") or call.request.query.get("state")
    if "confirm" not in form:
        kept = {"manifest": form["manifest"], "state": state or ""}
        hidden = "".join(f'<input type="hidden" name="{key}" value="{escape(text)}">' for key, text in kept.items())
        name = f'<label>GitHub App name <input name="name" value="{escape(manifest.get("name", ""))}" required></label>'
        button = f'<button name="confirm" value="yes">Create GitHub App for {escape(owner)}</button>'
        return _page("Create GitHub App", f'<form method="post">{hidden}{name}{button}</form>')
    code = secrets.token_hex(20)
    manifest["name"] = form.get("name") or manifest.get("name") or call.world.app.name
    call.backend.manifests[code] = manifest, owner, call.world.now()
    return _redirect(manifest["redirect_url"], {"code": code, **({"state": state} if state else {})})


@route("POST", "/app-manifests/{code}/conversions", "nothing")
def convert(call: Call) -> Response:
    """Exchange a manifest's code for the new App and its key.

    The new App takes the place of the sandbox's one, with the same id and key, and is installed nowhere.
    """
    world, entry = call.world, call.backend.manifests.pop(call.params["code"], None)
    if not entry or entry[2] + _CODE_SECONDS < world.now():
        raise ApiError()
    manifest, owner, _ = entry
    permissions = {"metadata": "read", **manifest.get("default_permissions", {})}
    events, hook = manifest.get("default_events", []), manifest.get("hook_attributes", {})
    world.app = App(world.app.id, manifest["name"], world.user(owner), permissions, events, manifest.get("setup_url"))
    world.app.public = manifest.get("public", False)
    world.installations.clear()
    world.webhooks.urls = [hook["url"]] if hook and hook.get("active", True) else []
    keys = {"pem": private_key(), "client_secret": secrets.token_hex(20)}
    keys_and_secret = {**keys, "webhook_secret": world.webhooks.secret if hook else None}
    return Response.json(call.shapes.app(world.app) | keys_and_secret, 201)


@route("GET", "/apps/{slug}", "nothing")
@route("GET", "/apps/{slug}/installations/new", "nothing")
def install_page(call: Call) -> Response:
    """Show the page on which the App is installed."""
    app = _app(call)
    names = sorted({repo.full_name for repo in call.world.repos.values() if repo.owner is app.owner})
    listed = "".join(f"<li>{escape(name)}</li>" for name in names)
    form = f'<form method="post" action="/apps/{app.slug}/installations"><button>Install</button></form>'
    return _page(f"Install {app.name} on {app.owner.login}", f"<ul>{listed}</ul>{form}")


@route("POST", "/apps/{slug}/installations", "nothing")
def install(call: Call) -> Response:
    """Install the App on its owner's account."""
    app = _app(call)
    number = call.world.install(app.owner.login)
    if app.setup_url:
        return _redirect(app.setup_url, {"installation_id": str(number), "setup_action": "install"})
    return _page(f"{app.name} was installed", "")


def _app(call: Call) -> App:
    if call.params["slug"] != call.world.app.slug:
        raise ApiError()
    return call.world.app


def _form(call: Call) -> dict[str, str]:
    return dict(parse_qsl(call.request.body.decode(errors="replace")))


def _manifest(text: str) -> Json:
    if not isinstance(manifest := json.loads(text), dict):
        raise ValueError("The manifest is not an object")
    for key, kind in _TYPES.items():
        if not isinstance(manifest.get(key, kind()), kind):
            raise ValueError(f'"{key}" has the wrong type')
    for key in ("url", "redirect_url"):
        if not manifest.get(key):
            raise ValueError(f'"{key}" wasn\'t supplied')
    if "hook_attributes" in manifest and not isinstance(manifest["hook_attributes"].get("url"), str):
        raise ValueError('"url" of "hook_attributes" wasn\'t supplied')
    return manifest


def _page(title: str, content: str, status: int = 200) -> Response:
    page = f'<!doctype html><html lang="en"><title>{escape(title)}</title><h1>{escape(title)}</h1>{content}</html>'
    return Response(status, page.encode(errors="replace"), {"Content-Type": "text/html; charset=utf-8"})


def _redirect(url: str, query: dict[str, str]) -> Response:
    target = quote(url, safe=":/?&=%[]", errors="replace") + ("&" if "?" in url else "?") + urlencode(query)
    return Response(302, headers={"Location": target})
