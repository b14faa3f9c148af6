"""Which wish decides about a path, and which paths of a pool are refused."""

import pytest

from bot.domain.errors import Refusal
from bot.terminals.confinement import seatbelt
from bot.terminals.confinement.views import Wishes, plan_view

USUAL = {
    "system": ["/usr", "/etc", "/opt"],
    "home": ["/home/me"],
    "private": ["/home/me/.ssh", "/home/me/.cargo/credentials.toml"],
    "clones": ["/home/me/src/app", "/home/me/src/app.worktrees"],
    "needed_writable": ["/home/me/src/app.worktrees/1", "/home/me/.state/coordinator/homes/1/home"],
    "own": ["/home/me/.state/coordinator", "/etc/coordinator", "/srv/keys/app.pem"],
    "sockets": ["/run/user/1/bus"],
}
LINKS = {
    "/home/me/keys": "/srv/keys",
    "/home/me/data": "/mnt/data",
    "/home/me/cache/planted": "/home/me/Documents",
}


def plan(**more):
    wishes = Wishes(**(USUAL | more))
    resolved = {
        path: {"path": LINKS.get(path, path), "is_folder": True, "links": {path: LINKS[path]} if path in LINKS else {}}
        for path in wishes.list_paths()
    }
    return plan_view(wishes, resolved)


ACCESS = {
    "the system": ({}, "/usr/bin/git", "readable"),
    "what nobody named": ({}, "/srv/www", "hidden"),
    "its repository": ({}, "/home/me/src/app.worktrees/1/a", "writable"),
    "its home, within the state folder": ({}, "/home/me/.state/coordinator/homes/1/home/a", "writable"),
    "settings within the system": ({}, "/etc/coordinator/.env", "hidden"),
    "a home within the system": ({"home": ["/opt/me"]}, "/opt/me/a", "hidden"),
    "an installation": ({"found": ["/home/me/.cargo/bin"]}, "/home/me/.cargo/bin/cargo", "readable"),
    "the home on the PATH": ({"found": ["/home/me"]}, "/home/me/a", "hidden"),
    "the root on the PATH": ({"found": ["/"]}, "/srv/www", "hidden"),
    "a clone's venv on the PATH": ({"found": ["/home/me/src/app/.venv"]}, "/home/me/src/app/.venv/a", "hidden"),
    "a login in a readable folder": ({"readable": ["/home/me/.cargo"]}, "/home/me/.cargo/credentials.toml", "hidden"),
    "a login that is named": ({"readable": ["/home/me/.ssh"]}, "/home/me/.ssh/id", "readable"),
    "a clone in a readable folder": ({"readable": ["/home/me/src"]}, "/home/me/src/app/.env", "hidden"),
    "another handoff there": ({"readable": ["/home/me/src"]}, "/home/me/src/app.worktrees/2", "hidden"),
    "where a link leads": ({"readable": ["/home/me/data"]}, "/mnt/data/a", "readable"),
    "named twice": ({"readable": ["/mnt/a"], "writable": ["/mnt/a"]}, "/mnt/a", "writable"),
    "a link that an agent could have made": (
        {"writable": ["/home/me/cache"], "readable": ["/home/me/cache/planted"]},
        "/home/me/Documents",
        "hidden",
    ),
}


@pytest.mark.parametrize(("more", "path", "access"), ACCESS.values(), ids=ACCESS)
def test_the_access_to_a_path(more, path, access):
    assert plan(**more).access_to(path) == access


@pytest.mark.parametrize(
    ("key", "path", "exposed"),
    [
        ("readable", "/home/me/.state/coordinator", "own /home/me/.state/coordinator"),
        ("readable", "/home/me/.state/coordinator/tokens", "own /home/me/.state/coordinator"),
        ("readable", "/home/me", "own /home/me/.state/coordinator"),
        ("writable", "/", "own /home/me/.state/coordinator"),
        ("readable", "/home/me/keys", "own /srv/keys/app.pem"),
        ("readable", "/run/user", "/run/user/1/bus"),
        ("writable", "/home/me/src", "/home/me/src/app to changes"),
        ("writable", "/home/me/src/app/.git/hooks", "/home/me/src/app to changes"),
    ],
)
def test_a_path_that_would_undo_the_confinement_is_refused_by_name(key, path, exposed):
    with pytest.raises(Refusal, match=f"`{key}` names {path}, which would expose .*{exposed}"):
        plan(**{key: [path]})


def test_seatbelt_denies_by_default_and_has_each_rule_after_its_parents():
    view = plan(readable=['/mnt/a "b" \\'])
    profile = seatbelt.build_command("sandbox-exec", view, ("/tmp/guard",), opens_keychain=False)[-1]
    lines = profile.split("\n")
    in_order = [
        "(deny default)",
        '(allow file-read* file-map-executable (subpath "/etc"))',
        '(deny file-read* file-map-executable (subpath "/etc/coordinator"))',
        '(allow file-write* (subpath "/home/me/src/app.worktrees/1"))',
        '(deny file-write-unlink (literal "/home/me/src/app.worktrees/1"))',
        '(allow file-read* file-map-executable (subpath "/mnt/a \\"b\\" \\\\"))',
        '(allow network* (subpath "/tmp/guard"))',
    ]
    assert [line for line in lines if line in in_order] == in_order
    assert profile.count("(") == profile.count(")") and "SecurityServer" not in profile
    assert "SecurityServer" in seatbelt.build_command("sandbox-exec", view, (), opens_keychain=True)[-1]
