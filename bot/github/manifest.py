"""The last step of registering an App from its manifest."""

import httpx
from pydantic import Field

from bot.domain.errors import Kind
from bot.domain.values import Value
from bot.github.endpoint import HEADERS, TIMEOUT, Endpoint, segment
from bot.github.errors import GitHubError, expecting, explanation, unreachable


class NewApp(Value):
    id: int
    slug: str
    html_url: str
    pem: str = Field(repr=False)
    webhook_secret: str | None = Field(None, repr=False)


def convert_manifest(base_url: str, code: str) -> NewApp:
    """Trades the code from GitHub's redirect for the App's credentials. It works once, and needs no token."""
    endpoint = Endpoint(base_url)
    with httpx.Client(transport=endpoint.transport(), headers=HEADERS, timeout=TIMEOUT, trust_env=False) as client:
        request = client.build_request("POST", endpoint.url(f"/app-manifests/{segment(code)}/conversions"))
        try:
            response = client.send(request)
        except httpx.RequestError as error:
            raise unreachable(request, error, write=True) from None
    if not response.is_success:  # worded here, as the usual message shows the path, and the code is a secret
        raise GitHubError(
            Kind.COMMAND_FAILED,
            f"GitHub answered {response.status_code} when asked for the new App's key: {explanation(response)}.",
            "The code works once, within an hour. Run `coordinator setup` again, or make a key on the App's page.",
            status=response.status_code,
            maybe_written=response.is_server_error,
        )
    with expecting("a new App", write=True):
        return NewApp.model_validate(response.json())
