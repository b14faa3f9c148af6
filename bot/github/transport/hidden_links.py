"""Answers in which GitHub refuses a link to something that the App may not see, and gives all the rest."""

from contextlib import suppress
from typing import Any

import httpx

from bot.github.queries import LISTS_OF_LINKS


def without_hidden_links(response: httpx.Response) -> httpx.Response:
    """Return a GraphQL answer without its errors, if each is only about one entry in a list of links.

    That entry is null, as it is where GitHub hides one with no error. Any other error leaves the answer as it is.
    """
    if b'"errors"' not in response.content:
        return response
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        answer = response.json()
        if answer["data"] and answer["errors"] and all(map(_is_hidden_link, answer["errors"])):
            return httpx.Response(response.status_code, json={"data": answer["data"]}, request=response.request)
    return response


def _is_hidden_link(error: Any) -> bool:
    """A path such as `[..., "mentions", "nodes", 3, "source"]` leads into one entry, and not to the list itself."""
    return error["type"] in ("FORBIDDEN", "NOT_FOUND") and not LISTS_OF_LINKS.isdisjoint(error["path"][:-2])
