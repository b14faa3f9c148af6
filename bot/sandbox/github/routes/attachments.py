"""Attachments. No App's token opens a private repository's: only a signed address does."""

from bot.sandbox.github.messages import ApiError, Response
from bot.sandbox.github.routing import Call, route


@route("GET", "/user-attachments/assets/{name}", "nothing")
def attachment(call: Call) -> Response:
    """Redirect to a public repository's attachment."""
    found = call.world.attachments.get(name := call.params["name"])
    if not found or found.repo.private:
        raise ApiError()
    return Response(302, headers={"Location": call.world.sign_attachment(name)})


@route("GET", "/storage/user/1/files/{name}", "nothing")
def signed_attachment(call: Call) -> Response:
    """Give an attachment to whoever has a signed address that has not run out."""
    found, until = call.world.attachments.get(name := call.params["name"]), call.count("until", 1)
    is_signed = call.world.sign_attachment(name, until).endswith(f"&token={call.request.query.get('token')}")
    if not found or not is_signed or until < call.world.now():
        raise ApiError()
    if found.leads_to:
        return Response(302, headers={"Location": found.leads_to})
    return Response(200, found.content, {"Content-Type": "image/png"})
