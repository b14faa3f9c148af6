"""The one check of an address that a person gave."""

import re
from contextlib import suppress
from urllib.parse import urlsplit


def plain_url(text: str, *, with_login: bool = False) -> str:
    """The address without a closing slash. The ValueError leaves it out, as it may hold a password."""
    text = text.strip().rstrip("/")
    with suppress(ValueError):
        url = urlsplit(text)
        is_plain = text.isprintable() and not re.search("[ ?#]", text) and (with_login or url.username is None)
        if is_plain and url.scheme in ("http", "https") and url.hostname and url.port != 0:
            url.hostname.encode("idna")  # a socket would refuse what this refuses
            return text
    raise ValueError("must look like http://HOST:PORT or https://HOST/PATH, with no login or query")


def whole_url(text: str) -> str:
    """An address that is requested as it stands, with any login and query."""
    try:
        plain_url(text.partition("?")[0], with_login=True)
    except ValueError:
        raise ValueError("must look like https://HOST/PATH") from None
    return text


def web_url(api: str) -> str:
    """Return the address of the web pages of the GitHub whose API is at `api`."""
    if (api := api.rstrip("/")).endswith("/api/v3"):
        return api.removesuffix("/api/v3")
    return api.replace("://api.", "://", 1)
