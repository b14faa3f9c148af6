"""Fetching the pictures that people attach to issues and comments.

No request carries a credential, and none goes anywhere but to GitHub's own addresses for attachments. GitHub serves a
private repository's picture at a signed address, which it puts into the HTML that it renders for the App.
"""

import html
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_attempt

from bot.clock import Clock
from bot.domain import refs
from bot.domain.briefs import pictures
from bot.domain.values import Value
from bot.github import queries
from bot.github.answers import source
from bot.github.connection import RETRY_WAIT, Connection
from bot.github.errors import GitHubError
from bot.github.queries import Visible

SECONDS = 120  # for all of a brief's pictures together
_MOST_REDIRECTS = 5
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_ATTACHMENT_PATH = re.compile(
    rf"(?:/user-attachments/assets|/[\w.-]+/[\w.-]+/assets/\d+|(?:/storage)?/user/\d+/files)/{_UUID}", re.ASCII
)
# Anyone can have a bucket at that provider, so only this one counts.
_HOSTS_OF_GITHUB_COM = (
    "user-images.githubusercontent.com",
    "private-user-images.githubusercontent.com",
    "github-production-user-asset-6210df.s3.amazonaws.com",
)
_IMAGE_SOURCE = re.compile(r'<img\s(?:[^<>]*\s)?src="([^"<>]+)"')


class _Rendered(Value):
    bodyHTML: str


class _RenderedPage(Value):
    body: str = source("issueOrPullRequest", "bodyHTML")
    comments: Visible[_Rendered] = source("issueOrPullRequest", "comments")


def is_attachment(address: str | httpx.URL, site: httpx.URL) -> bool:
    """Tell whether an address is one at which the GitHub at `site` keeps attachments."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        return False
    if url.userinfo or (url.scheme, url.port) != (site.scheme, site.port):
        return False
    if url.host in (site.host, f"media.{site.host}"):
        return _ATTACHMENT_PATH.fullmatch(url.path) is not None
    return site.host == "github.com" and url.host in _HOSTS_OF_GITHUB_COM


def fetch_pictures(conn: Connection, ref: str, addresses: Sequence[str]) -> Iterator[tuple[str, bytes | str]]:
    """Yield each address with the picture's content, or with why it is left out."""
    site, deadline = conn.endpoint.site, conn.clock.monotonic() + SECONDS
    own = [address for address in addresses if is_attachment(address, site)]
    signed = [each for each in _read_rendered_addresses(conn, ref) if is_attachment(each, site)] if own else []
    retrying = Retrying(
        retry=retry_if_exception_type(httpx.HTTPError),
        stop=stop_after_attempt(3),
        wait=RETRY_WAIT,
        sleep=conn.clock.sleep,
        retry_error_callback=lambda _: pictures.NO_ANSWER,
    )
    with httpx.Client(transport=conn.endpoint.transport(), timeout=15, trust_env=False) as client:
        for address in addresses:
            if address not in own:
                yield address, pictures.NOT_ATTACHED
            elif address not in own[: pictures.MOST_SAVED]:
                yield address, pictures.TOO_MANY
            else:
                url = httpx.URL(_find_signed_form(address, signed))
                yield address, retrying(_download, client, url, site, conn.clock, deadline)


def _read_rendered_addresses(conn: Connection, ref: str) -> list[str]:
    """List the pictures' addresses as GitHub renders them now. Without them, those that are public are still found."""
    with suppress(GitHubError):
        pages = conn.query(refs.repo_of(ref), queries.RENDERED, _RenderedPage, number=refs.number_of(ref))
        texts = [pages[0].body, *(comment.bodyHTML for page in pages for comment in page.comments)]
        return [html.unescape(address) for text in texts for address in _IMAGE_SOURCE.findall(text)]
    return []


def _find_signed_form(address: str, signed: Sequence[str]) -> str:
    """Both forms of an address have the attachment's id in their paths."""
    found = re.search(_UUID, httpx.URL(address).path)
    return next((each for each in signed if found and found[0] in httpx.URL(each).path), address)


def _download(client: httpx.Client, url: httpx.URL, site: httpx.URL, clock: Clock, deadline: float) -> bytes | str:
    for _ in range(_MOST_REDIRECTS):
        if clock.monotonic() > deadline:
            return pictures.NO_ANSWER
        with client.stream("GET", url, headers={"Accept-Encoding": "identity"}) as response:
            if response.is_server_error:
                response.raise_for_status()
            if not response.next_request:
                return _read_content(response, clock, deadline) if response.is_success else pictures.NOT_GIVEN
            url = response.next_request.url
        if not is_attachment(url, site):
            return pictures.LEADS_AWAY
    return pictures.NOT_GIVEN


def _read_content(response: httpx.Response, clock: Clock, deadline: float) -> bytes | str:
    if response.headers.get("content-encoding", "identity") != "identity":  # it could unpack to any size
        return pictures.NO_PICTURE
    content = bytearray()
    for piece in response.iter_bytes():
        content += piece
        if len(content) > pictures.LARGEST:
            return pictures.TOO_LARGE
        if clock.monotonic() > deadline:
            return pictures.NO_ANSWER
    return bytes(content) if pictures.suffix_of(content) else pictures.NO_PICTURE
