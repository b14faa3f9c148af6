"""The one way to read a checkout that an agent can write. Nothing there may make git run a program.

Agent-side commands load this, so it imports little.
"""

from typing import Literal

Subcommand = Literal["branch", "config", "log", "ls-files", "remote", "rev-list", "rev-parse", "status"]

# The settings that say how a checkout's files are read. None of them names a program or an address.
_KEPT = (
    r"^(core\.(repositoryformatversion|filemode|symlinks|ignorecase|precomposeunicode|trustctime|checkstat|autocrlf|eol"
    r"|excludesfile|attributesfile|sparsecheckout|sparsecheckoutcone)|extensions\.(objectformat|refstorage)"
    r"|index\.sparse)( |$)"
)

# `config` and `remote` only print. Any other command gets an empty environment and a folder of our own in place of
# the repository's, with its objects and references but no hooks, and only the settings above. So a
# setting that git gains later, or that is written while git starts, has no effect either. The user's own settings are
# left out too, as a checkout's attributes choose among their filters, and Git LFS runs what the checkout configures.
_SCRIPT = r"""
case $1 in /*) folder=$1 ;; *) folder=$PWD/$1 ;; esac
kept=$2; shift 2
cd / || exit 128
export LC_ALL=C
unset GIT_DIR GIT_WORK_TREE GIT_COMMON_DIR GIT_INDEX_FILE GIT_OBJECT_DIRECTORY GIT_CONFIG
ask() { git --no-pager -C "$folder" "$@"; }
case $1 in config | remote) ask "$@"; exit ;; esac

repository=$(ask rev-parse --absolute-git-dir) && common=$(ask rev-parse --git-common-dir) || exit
case $common in /*) ;; *) common=$folder/$common ;; esac
tree=$(ask rev-parse --show-toplevel 2>/dev/null)
own=$(mktemp -d) || exit 128
trap 'rm -rf "$own"' EXIT
ln -s "$common/objects" "$common/refs" "$common/packed-refs" "$common/reftable" "$common/shallow" "$common/info" \
    "$own" || exit 128
ask config --get-regexp . | grep -aE "$kept" | while read -r key value; do
    git config --file "$own/config" -- "$key" "${value:-true}" || exit 128
done || exit
env -i LC_ALL=C PATH="$PATH" HOME="$HOME" ${XDG_CONFIG_HOME:+"XDG_CONFIG_HOME=$XDG_CONFIG_HOME"} \
    GIT_DIR="$repository" GIT_COMMON_DIR="$own" ${tree:+"GIT_WORK_TREE=$tree"} GIT_IMPLICIT_WORK_TREE=0 \
    GIT_CONFIG_NOSYSTEM=1 GIT_CONFIG_GLOBAL=/dev/null GIT_ALLOW_PROTOCOL= GIT_NO_LAZY_FETCH=1 \
    git --no-pager --no-optional-locks -C "$folder" "$@"
"""
# To look inside a submodule, git would start itself there with the submodule's own settings.
_ALWAYS = {"status": ("--ignore-submodules=dirty", "--no-renames")}


def command(folder: str, subcommand: Subcommand, *arguments: str) -> list[str]:
    """Return the command line that runs git in a folder, on any host. It never uses the network."""
    return ["sh", "-c", _SCRIPT, "sh", folder, _KEPT, subcommand, *_ALWAYS.get(subcommand, ()), *arguments]
