"""Copying the ignored files that the checkout's `.worktreeinclude` names, such as `.env`, into a new repository."""

import re

from bot.domain.errors import Kind, Refusal
from bot.terminals.pools.clone import Clone
from bot.terminals.pools.commands import run_script

MOST_FILES = 10_000

_LIST = r"""
cd "$checkout"
git -c core.fsmonitor=false ls-files -z --others --ignored --exclude-from=.worktreeinclude >"$list"
git -c core.fsmonitor=false check-ignore -z --stdin <"$list" || [ $? = 1 ]
rm "$list"
"""
# A file that is there already is the agent's. A link is copied as a link, so it gives away nothing that it points to.
_COPY = r"""
printf '%s\n' "$names" | while IFS= read -r name; do
    if [ ! -e "$folder/$name" ] && [ ! -L "$folder/$name" ]; then printf './%s\0' "$name"; fi
done >"$list"
if [ -s "$list" ]; then
    COPYFILE_DISABLE=1 tar -C "$checkout" -cf "$list.tar" --null -T "$list"
    tar -C "$folder" -xf "$list.tar"
fi
rm -f "$list" "$list.tar"
printf '\n%s\n' "$patterns" >>"$git_folder/info/exclude"
"""


def copy_included_files(clone: Clone, folder: str, git_folder: str) -> None:
    """Copy each file that git ignores in the owner's clone and that `.worktreeinclude` names. git matches both.

    Each is also excluded in the new repository, so that it is not committed from a branch with another `.gitignore`.
    """
    if clone.storage.is_bare or clone.host.size(f"{clone.path}/.worktreeinclude") is None:
        return
    what = f"The files that {clone.path}/.worktreeinclude names could not be copied"
    places = {"checkout": clone.path, "folder": folder, "git_folder": git_folder, "list": f"{git_folder}/included"}
    names = [name for name in run_script(clone.host, _LIST, what, **places).split("\0") if name and "\n" not in name]
    if len(names) > MOST_FILES:
        message = f"{clone.path}/.worktreeinclude names {len(names):,} files, and at most {MOST_FILES:,} are copied."
        raise Refusal(Kind.COMMAND_FAILED, message, "Name fewer, and have the pool's `prepare` install the rest.")
    if names:
        patterns = ("/" + re.sub(r"[\\*?\[ ]", r"\\\g<0>", name) for name in names)
        run_script(clone.host, _COPY, what, names="\n".join(names), patterns="\n".join(patterns), **places)
