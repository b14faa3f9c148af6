"""GitHub as a person meets it: its web addresses, and the manifest that describes the App."""

from importlib.resources import files
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import httpx
import yaml

from bot.github.transport.endpoint import Endpoint, segment
from bot.urls import web_url as web_url


def api_url(address: str) -> str:
    """The API of the GitHub at an address, which may be that of its web pages."""
    Endpoint(address := address.strip() if "://" in address else f"https://{address.strip()}")
    url = httpx.URL(address)
    if url.scheme == "https" and not url.path.strip("/") and not url.host.startswith("api."):
        host = url.host.removeprefix("www.")
        hosted = host == "github.com" or host.endswith(".ghe.com")
        url = url.copy_with(host=f"api.{host}") if hosted else url.copy_with(path="/api/v3")
    return str(url).rstrip("/")


def web_host(api: str) -> str:
    """As `gh` names it."""
    return urlsplit(web_url(api)).netloc


def registration_url(api: str, org: str | None) -> str:
    """Give the page on which a user or an organization registers an App."""
    return f"{web_url(api)}{f'/organizations/{segment(org)}' if org else ''}/settings/apps/new"


def installation_url(app_page: str) -> str:
    """Give the page on which an App is installed."""
    return f"{app_page}/installations/new"


def manifest() -> dict[str, Any]:
    """`app.yml`, which is in the package once installed and above it in a checkout."""
    packaged = files("bot").joinpath("app.yml")
    source = packaged if packaged.is_file() else Path(__file__).parents[2] / "app.yml"
    return dict(yaml.safe_load(source.read_text(encoding="utf-8")))
