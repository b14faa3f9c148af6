"""What goes wrong between Coordinator and GitHub."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from textwrap import shorten
from typing import Literal

import httpx
from githubkit.exception import GitHubException, GraphQLFailed, RequestError
from pydantic import ValidationError

from bot.domain.errors import AnyKind, Kind, Reason, Refusal

CHECK_URL = "Check COORDINATOR_GITHUB_URL, the network and GitHub's status page."
CHECK_INSTALLATION = "Check the name, and that the App is installed on the repository."
_NEXT_STEPS = {
    401: "Check COORDINATOR_APP_ID, the App's private key and this machine's clock.",
    403: "Run `coordinator doctor`, and check what stands between this machine and GitHub, such as an IP allow list.",
    404: CHECK_INSTALLATION,
    422: "Correct what GitHub names and try again.",
}
Lasting = Literal["locked", "archived", "suspended", "permission", "deleted", "issues_off"]
NO_PERMISSION = "not accessible by integration"
# Each refusal that stays until a person acts: its status, GitHub's words for it, and its fix.
_LASTING: dict[Lasting, tuple[int, str, str]] = {
    "locked": (403, "is locked", "Unlock the conversation on GitHub."),
    "archived": (403, "archived", "Unarchive the repository, or take it out of the policy."),
    "suspended": (403, "suspended", "Unsuspend the App in the account's settings, under GitHub Apps."),
    "permission": (403, NO_PERMISSION, "Give the App the permission that `coordinator doctor` names, and accept it."),
    "issues_off": (410, "disabled", "Turn issues on in the repository's settings."),
    "deleted": (410, "", "The item was deleted. Open a new one for the work."),
}
_UNTRUSTED = "Add your certificate authority to the system's store, or name its PEM file in SSL_CERT_FILE."
_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)


class GitHubError(Refusal):
    """`retry_after` is in seconds. `maybe_written` means: look for the write before trying it again."""

    def __init__(
        self,
        kind: AnyKind,
        message: str,
        next_step: str,
        *,
        status: int | None = None,
        retry_after: float | None = None,
        maybe_written: bool = False,
        transient: bool = False,
        lasting: Lasting | None = None,
    ) -> None:
        super().__init__(kind, message, next_step)
        self.status = status
        self.retry_after = retry_after
        self.maybe_written = maybe_written
        self.transient = transient  # the same read may well succeed at once
        self.lasting = lasting  # trying again is of no use until someone does what `next_step` says


@dataclass(frozen=True)
class Trouble:
    """What keeps a connection from GitHub now. `until` is by this machine's clock, and None if a person must act."""

    kind: Literal["unauthorized", "rate_limit", "back_off"]
    reason: Reason
    until: float | None = None

    def refusal(self, now: float, *, write: bool, status: int | None = None) -> GitHubError:
        """Give the error of a request that is held back by this trouble."""
        kind, wait = Kind.COMMAND_FAILED if write else Kind.GH_ERROR, self.until and self.until - now
        return GitHubError(kind, self.reason.message, self.reason.next_step, status=status, retry_after=wait)


def forbidden(message: str, next_step: str = "Do it on GitHub yourself if it is needed.") -> GitHubError:
    """Give the error of a request that Coordinator must not make."""
    return GitHubError(Kind.FORBIDDEN, message, next_step)


def stopping(*, write: bool) -> GitHubError:
    """Give the error of a request that comes while the service stops."""
    return GitHubError(Kind.COMMAND_FAILED if write else Kind.GH_ERROR, "Coordinator is stopping.", "Start it again.")


def malformed(detail: str, *, write: bool = False) -> GitHubError:
    """Give the error of an answer that cannot be read. A write may have taken effect."""
    message = f"GitHub's reply is not as Coordinator knows it: {detail}."
    return GitHubError(Kind.MALFORMED if write else Kind.GH_ERROR, message, CHECK_URL, maybe_written=write)


def unreachable(request: httpx.Request, error: httpx.RequestError, *, write: bool) -> GitHubError:
    """Give the error of a request that got no answer, and say whether a write may have taken effect."""
    kind = Kind.TIMEOUT if isinstance(error, httpx.TimeoutException) else Kind.COMMAND_FAILED
    # A protocol error on our side may quote the Authorization header.
    detail = "" if isinstance(error, httpx.LocalProtocolError) else str(error)
    return GitHubError(
        kind if write else Kind.GH_ERROR,
        f"GitHub at {request.url.host} did not answer: {detail or type(error).__name__}.",
        _UNTRUSTED if "certificate" in detail.lower() else CHECK_URL,
        maybe_written=write and not isinstance(error, _NEVER_SENT),
        transient=True,
    )


def rejected(response: httpx.Response, *, write: bool) -> GitHubError:
    """Give the error of a request that GitHub answered with a failure."""
    status, request = response.status_code, response.request
    kind = Kind.COMMAND_FAILED if write else Kind.NOT_FOUND if status in (404, 410) else Kind.GH_ERROR
    moved = "The repository was renamed or the item was transferred: use its new name."
    lasting = _lasting(status, words := explanation(response))
    next_step = moved if response.is_redirect else _NEXT_STEPS.get(status, CHECK_URL)
    return GitHubError(
        kind,
        f"GitHub answered {status} to {request.method} {request.url.path}: {words}.",
        _LASTING[lasting][2] if lasting else next_step,
        status=status,
        maybe_written=write and status >= 500,
        transient=status >= 500,
        lasting=lasting,
    )


def _lasting(status: int, words: str) -> Lasting | None:
    return next((name for name, (code, sign, _) in _LASTING.items() if code == status and sign in words.lower()), None)


def explanation(response: httpx.Response) -> str:
    """GitHub's own words for a failure, on one line."""
    try:
        reply = response.json()
        listed = errors if isinstance(errors := reply.get("errors") or [], list) else [errors]
        text = "; ".join(filter(None, [reply.get("message"), *map(_fault, listed)]))
    except (ValueError, TypeError, AttributeError, RecursionError):
        text = ""
    return shorten(text, 300).rstrip(".") or response.reason_phrase


def _fault(fault: str | dict[str, str]) -> str:
    return fault if isinstance(fault, str) else fault.get("message") or f"{fault.get('field')} is {fault.get('code')}"


@contextmanager
def expecting(*, write: bool = False) -> Iterator[None]:
    """Turns what githubkit or a model raises into our error. It quotes nothing of a reply, which may hold a token."""
    try:
        yield
    except GraphQLFailed as failure:  # refused whole, as the gaps in such a reply look like nulls
        faults = failure.response.errors or []
        message = f"GitHub could not answer a query: {shorten('; '.join(f.message for f in faults), 300).rstrip('.')}."
        if all(fault.type == "NOT_FOUND" and len(fault.path or ()) <= 2 for fault in faults):
            raise GitHubError(Kind.NOT_FOUND, message, CHECK_INSTALLATION, status=404) from None
        lasting = _lasting(403, message)
        raise GitHubError(
            Kind.GH_ERROR, message, _LASTING[lasting][2] if lasting else CHECK_URL, lasting=lasting
        ) from None
    except (GitHubException, LookupError, TypeError, ValueError, AttributeError, RecursionError, httpx.InvalidURL) as e:
        if isinstance(cause := e.exc if isinstance(e, RequestError) else e, GitHubError):
            raise cause from None
        if isinstance(cause, httpx.TooManyRedirects):
            raise GitHubError(Kind.GH_ERROR, "GitHub redirects a request without end.", CHECK_URL) from None
        place = ".".join(map(str, e.errors()[0]["loc"])) if isinstance(e, ValidationError) else ""
        raise malformed(
            f"{place} is missing or of another kind" if place else "it has another form", write=write
        ) from None


@contextmanager
def unless_missing() -> Iterator[None]:
    """Leaves the block if GitHub has no such thing."""
    try:
        yield
    except GitHubError as error:
        if error.kind != Kind.NOT_FOUND:
            raise


@contextmanager
def before_write() -> Iterator[None]:
    """A read that a write depends on: if it fails, the write has failed and nothing was written."""
    try:
        yield
    except GitHubError as error:
        if error.kind != Kind.FORBIDDEN:
            error.reason = replace(error.reason, kind=Kind.COMMAND_FAILED)
        raise
