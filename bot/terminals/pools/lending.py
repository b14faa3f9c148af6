"""Putting together a git folder that borrows the objects of the owner's clone. It runs nothing from the repository.

The objects are lent as hard links, in a folder that the agent can only read. So they take no room, the agent needs no
way into the owner's clone, and no `git gc` there can take an object away from the handoff.
"""

import posixpath
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from bot.terminals.pools import git_settings
from bot.terminals.pools.clone import Clone, RemoteView
from bot.terminals.pools.commands import run_script, script_to_append
from bot.terminals.pools.git_settings import Setting

# Packs are linked a second time, in case a repack has meanwhile moved loose objects into a new one.
_LEND = r"""
lend() {
    mkdir -p "$2"
    cp -Rl "$1/." "$2" 2>/dev/null || { rm -rf "$2" && mkdir "$2" && cp -R "$1/." "$2"; }
}
GIT_DEFAULT_REF_FORMAT=files git init --quiet --bare --template= --object-format="$object_format" "$git_folder"
git config --file "$git_folder/config" core.bare false
mkdir -p "$git_folder/info" "$git_folder/hooks" "$git_folder/refs/remotes/origin"
printf '%s\n' "$stores" | while IFS= read -r store; do
    count=$((${count:-0} + 1))
    lend "$store" "$lent/objects-$count"
    ln "$store"/pack/pack-* "$lent/objects-$count/pack" 2>/dev/null || true
    rm -f "$lent/objects-$count/info/alternates"
    printf '%s\n' "$lent/objects-$count" >>"$git_folder/objects/info/alternates"
done
if [ -d "$lfs/objects" ]; then lend "$lfs/objects" "$lent/lfs/objects"; fi
for name in shallow info/exclude info/attributes $filters; do
    if [ -e "$source/$name" ]; then cp -RL "$source/$name" "$git_folder/$name"; fi
done
keep_users_file() {
    case $1 in
        "") file=${XDG_CONFIG_HOME:-$HOME/.config}/git/$2 ;;
        "~/"*) file=$HOME/${1#??} ;;
        *) file=$1 ;;
    esac
    if [ -f "$file" ]; then cp "$file" "$lent/$2"; fi
}
keep_users_file "$excludes_file" ignore
keep_users_file "$attributes_file" attributes
rm "$git_folder/HEAD"
"""
# A filter keeps its key in a folder of its own name, as git-crypt and transcrypt do. These names mean something else.
_NOT_A_FILTERS_FOLDER = frozenset(
    {"lfs", "annex", "config", "head", "hooks", "index", "info", "logs", "modules", "objects", "refs", "worktrees"}
)


class Contents(NamedTuple):
    """What a new git folder starts with."""

    head: str  # a commit, or `ref: refs/heads/NAME`
    branches: Mapping[str, str]
    view: RemoteView
    settings: Sequence[Setting] = ()
    other_refs: Mapping[str, str] = {}


def build_git_folder(clone: Clone, git_folder: str, lent: str, contents: Contents) -> None:
    """Make a git folder with the clone's objects, filters and ignore rules, and with its remote as `origin`."""
    source = clone.storage.git_folder
    settings = [*_list_basic_settings(clone, lent, contents.branches), *contents.settings]
    files = {
        f"{git_folder}/HEAD": f"{contents.head}\n",
        f"{git_folder}/packed-refs": _render_refs(contents),
        f"{git_folder}/config": git_settings.render_settings(settings),
    }
    if default := contents.view.default_branch:
        files[f"{git_folder}/refs/remotes/origin/HEAD"] = f"ref: refs/remotes/origin/{default}\n"
    filters = [name for name in git_settings.name_filters(clone.settings) if name.lower() not in _NOT_A_FILTERS_FOLDER]
    run_script(
        clone.host,
        _LEND + script_to_append(files) + 'cp "$git_folder/config" "$lent/config"',
        f"The objects of {clone.path} could not be lent to a handoff",
        source=source,
        git_folder=git_folder,
        lent=lent,
        object_format=clone.storage.object_format,
        stores="\n".join(_list_object_stores(clone, f"{source}/objects")),
        lfs=posixpath.join(source, clone.setting("lfs.storage") or "lfs"),
        filters=" ".join(filters),
        excludes_file=clone.setting("core.excludesfile"),
        attributes_file=clone.setting("core.attributesfile"),
    )


def _list_object_stores(clone: Clone, store: str, depth: int = 5) -> list[str]:
    """Return a folder of objects and those from which it borrows in turn, as deep as git itself follows them."""
    listing = (clone.host.read(f"{store}/info/alternates") or b"").decode(errors="surrogateescape") if depth else ""
    others = (posixpath.join(store, line) for line in listing.splitlines() if line and not line.startswith("#"))
    return [store, *(each for other in others for each in _list_object_stores(clone, other, depth - 1))]


def _list_basic_settings(clone: Clone, lent: str, branches: Mapping[str, str]) -> list[Setting]:
    settings = [
        *git_settings.select_for_files(clone.settings),
        ("core.excludesFile", f"{lent}/ignore"),
        ("core.attributesFile", f"{lent}/attributes"),
        ("remote.origin.url", clone.url),
        ("remote.origin.fetch", "+refs/heads/*:refs/remotes/origin/*"),
    ]
    if clone.is_partial:
        wanted = clone.setting(f"remote.{clone.remote}.partialclonefilter") or "blob:none"
        settings += [("remote.origin.promisor", "true"), ("remote.origin.partialCloneFilter", wanted)]
    for branch in branches:
        settings += [(f"branch.{branch}.remote", "origin"), (f"branch.{branch}.merge", f"refs/heads/{branch}")]
    return settings


def _render_refs(contents: Contents) -> str:
    """Return the text of `packed-refs`, which takes thousands of references in one write."""
    refs = {f"refs/heads/{name}": commit for name, commit in contents.branches.items()}
    refs |= {f"refs/remotes/origin/{name}": commit for name, commit in contents.view.branches.items() if name != "HEAD"}
    refs |= {f"refs/tags/{name}": target for name, target in contents.view.tags.items()}
    refs |= contents.other_refs
    return "".join(f"{refs[name]} {name}\n" for name in sorted(refs))
