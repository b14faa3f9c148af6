"""What is asked before the App has a key: who would own it, and the last step of registering it."""

from contextlib import suppress

from githubkit import UnauthAuthStrategy
from githubkit.exception import RequestError, RequestFailed
from pydantic import Field

from bot.domain.errors import Kind
from bot.domain.values import Value
from bot.github.answers import parse
from bot.github.errors import GitHubError, explanation, unreachable
from bot.github.transport.endpoint import Endpoint, segment


class NewApp(Value):
    id: int
    slug: str
    html_url: str
    pem: str = Field(repr=False)
    webhook_secret: str | None = Field(None, repr=False)


def public_account_type(base_url: str, login: str) -> str | None:
    """User or Organization. None if GitHub does not tell a stranger."""
    endpoint = Endpoint(base_url)
    github = endpoint.client(UnauthAuthStrategy(), endpoint.transport(), follow_redirects=False)
    with suppress(GitHubError, RequestError):
        return parse(str, github.request("GET", f"/users/{segment(login)}").raw_response, "type")
    return None


def convert_manifest(base_url: str, code: str) -> NewApp:
    """Trades the code from GitHub's redirect for the App's credentials. It works once, and needs no token."""
    endpoint = Endpoint(base_url)
    github = endpoint.client(UnauthAuthStrategy(), endpoint.transport(), follow_redirects=False)
    try:
        response = github.request("POST", f"/app-manifests/{segment(code)}/conversions").raw_response
    except RequestFailed as error:
        response = error.response.raw_response
    except RequestError as error:
        raise unreachable(error.exc.request, error.exc, write=True) from None
    if not response.is_success:  # worded here, as the usual message shows the path, and the code is a secret
        raise GitHubError(
            Kind.COMMAND_FAILED,
            f"GitHub answered {response.status_code} when asked for the new App's key: {explanation(response)}.",
            "The code works once, within an hour. Run `coordinator setup` again, or make a key on the App's page.",
            status=response.status_code,
            maybe_written=response.is_server_error,
        )
    return parse(NewApp, response, write=True)
