"""A page from its template, with the headers that keep all else from running in it."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from starlette.responses import HTMLResponse, Response

from bot.domain.durations import duration
from bot.domain.values import iso
from bot.web import buttons, wording

TEMPLATES = Path(__file__).with_name("templates")


def render(name: str, values: Mapping[str, object], status: int = 200) -> Response:
    """Render a template as a response, with the security headers."""
    templates, headers = _load_templates()
    page = templates.get_template(f"{name}.html").render(values)
    return HTMLResponse(page.encode(errors="replace"), status, headers)


@cache
def _load_templates() -> tuple[Any, dict[str, str]]:
    """Load the templates, and make the headers that go with every page.

    The one style sheet and the one script are inline, and the browser runs nothing else.
    """
    import jinja2

    assets = {kind: _join_assets(kind) for kind in ("css", "js")}
    css, js = (base64.b64encode(hashlib.sha256(text.encode()).digest()).decode() for text in assets.values())
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= assets | {"BUTTONS": buttons.BUTTONS}
    templates.globals |= {function.__name__: function for function in (buttons.leading_choice, buttons.needs_advice)}
    filters = (duration, iso, wording.counted, wording.fold, wording.rounded, wording.tool_fields)
    templates.filters |= {function.__name__: function for function in filters}
    policy = (
        f"default-src 'none'; style-src 'sha256-{css}'; script-src 'sha256-{js}'; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return templates, {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def _join_assets(kind: str) -> str:
    """Join the style sheets or the scripts. That of every page comes first, as the others build on it."""
    paths = sorted(TEMPLATES.glob(f"*.{kind}"), key=lambda path: (path.stem != "page", path.name))
    return "\n".join(path.read_text(encoding="utf-8") for path in paths)
