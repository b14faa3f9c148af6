"""Users, their roles in a repository, and their teams."""

from bot.sandbox.github.messages import ApiError, Json
from bot.sandbox.github.model import ROLES, User
from bot.sandbox.github.routing import Call, route

_PERMISSIONS = {"admin": "admin", "maintain": "write", "write": "write", "": "none"}


@route("GET", "/users/{login}", "anyone")
def user(call: Call) -> Json:
    """Show an account by its login."""
    return call.shapes.profile(_user(call))


@route("GET", "/user", "token")
def viewer(call: Call) -> Json:
    """Say whose token it is. An installation is nobody."""
    if not call.user:
        raise ApiError(403, "Resource not accessible by integration")
    return call.shapes.profile(call.user)


@route("GET", "/user/{id}", "token")
def user_by_id(call: Call) -> Json:
    """Show an account by its id."""
    for found in call.world.users.values():
        if found.id == int(call.params["id"]):
            return call.shapes.profile(found)
    raise ApiError()


@route("GET", "{repo}/collaborators/{login}/permission", "metadata")
def permission(call: Call) -> Json:
    """Show a user's role in a repository."""
    role = call.repo.roles.get(found := _user(call), "" if call.repo.private else "read")
    person = call.shapes.user(found) | {"role_name": role}
    return {"permission": _PERMISSIONS.get(role, "read"), "role_name": role, "user": person}


@route("GET", "{repo}/collaborators", "metadata")
def collaborators(call: Call) -> list[Json]:
    """List everybody who has a role in a repository."""

    def granted(role: str) -> dict[str, bool]:
        rank = ROLES.index(role) if role in ROLES else 0
        return {name: rank >= at for at, name in enumerate(("pull", "triage", "push", "maintain", "admin"))}

    rows = call.page([(person, role) for person, role in call.repo.roles.items() if role and not person.deleted])
    return [call.shapes.user(person) | {"role_name": role, "permissions": granted(role)} for person, role in rows]


@route("GET", "/orgs/{org}/teams/{team}/members", "members")
def members(call: Call) -> list[Json]:
    """List a team's active members."""
    org = call.params["org"].lower()
    team = call.world.teams.get(f"{org}/{call.params['team'].lower()}")
    if team is None or call.installation_token.installation.account.login.lower() != org:
        raise ApiError()
    return [call.shapes.user(person) for person in call.page([each for each in team if team[each] == "active"])]


@route("GET", "/orgs/{org}/teams/{team}/memberships/{login}", "members")
def membership(call: Call) -> Json:
    """Show whether a user's place in a team is active or pending."""
    org = call.params["org"].lower()
    state = call.world.teams.get(f"{org}/{call.params['team'].lower()}", {}).get(_user(call))
    if not state or call.installation_token.installation.account.login.lower() != org:
        raise ApiError()
    return {"url": call.shapes.api + call.request.path, "role": "member", "state": state}


def _user(call: Call) -> User:
    """Only logins that the sandbox has met exist, so that a misspelt one is not found."""
    login, world = call.params["login"].lower(), call.world
    if login not in world.users and login != world.bot_login:
        raise ApiError()
    return world.user(login)
