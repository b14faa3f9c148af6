"""A page from its template, with the headers that keep all else from running in it."""

import base64
import hashlib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from starlette.responses import HTMLResponse, Response

from bot.domain.durations import duration
from bot.domain.values import iso
from bot.web import buttons, wording

TEMPLATES = Path(__file__).with_name("templates")
# What is inline in every page, by its name in `base.html`. Each file builds on those before it.
_ASSETS = {
    "css": ("page.css", "account.css", "sign.css"),
    "head_js": ("head.js",),
    "js": ("page.js", "glance.js", "sign.js"),
}


def render(name: str, values: Mapping[str, object], status: int = 200) -> Response:
    """Render a template as a response, with the security headers."""
    templates, headers = _load_templates()
    page = templates.get_template(f"{name}.html").render(values)
    return HTMLResponse(page.encode(errors="replace"), status, headers)


@cache
def _load_templates() -> tuple[Any, dict[str, str]]:
    """Load the templates, and make the headers that go with every page.

    The style sheet and the scripts are inline, and the browser runs nothing else.
    """
    import jinja2

    assets = {name: _join_files(files) for name, files in _ASSETS.items()}
    styles = _name_by_hash(assets["css"])
    scripts = f"{_name_by_hash(assets['head_js'])} {_name_by_hash(assets['js'])}"
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(TEMPLATES), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    templates.globals |= assets | {"BUTTONS": buttons.BUTTONS}
    templates.globals |= {function.__name__: function for function in (buttons.leading_choice, buttons.needs_advice)}
    filters = (duration, iso, wording.counted, wording.fold, wording.rounded, wording.tool_fields)
    templates.filters |= {function.__name__: function for function in filters}
    policy = (
        f"default-src 'none'; style-src {styles}; script-src {scripts}; connect-src 'self'; "
        "img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    )
    return templates, {
        "Content-Security-Policy": policy,
        "Cache-Control": "no-store",
        "Referrer-Policy": "same-origin",
        "X-Content-Type-Options": "nosniff",
    }


def _join_files(names: Sequence[str]) -> str:
    return "\n".join((TEMPLATES / name).read_text(encoding="utf-8") for name in names)


def _name_by_hash(text: str) -> str:
    """Name an inline script or style sheet as a content security policy does."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
