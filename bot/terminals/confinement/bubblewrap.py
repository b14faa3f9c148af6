"""A view as the arguments of bubblewrap, which enforces it on Linux."""

from collections.abc import Iterator

from bot.terminals.confinement.model import View

PROGRAM = "bwrap"
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/etc/resolv.conf", "/etc/hosts", "/etc/localtime"),  # each is often a link that leads out of /etc
    *("/var/lib/ca-certificates", "/var/lib/dpkg", "/var/cache/fontconfig", "/snap", "/home/linuxbrew/.linuxbrew"),
    *("/nix/store", "/nix/var/nix/profiles", "/run/current-system", "/gnu/store"),
)
# There is no --new-session: the agent must keep its pane's terminal, on which no shell is left to type into.
_ISOLATION = (
    *("--unshare-user-try", "--unshare-pid", "--unshare-ipc", "--die-with-parent"),
    *("--cap-drop", "ALL"),  # root would otherwise keep the right to undo the mounts
    *("--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"),
)


def build_command(program: str, view: View, user_list: str) -> list[str]:
    """Give the command that runs what follows it in an empty file system, with only the view mounted."""
    masks = [rule.path for rule in view.rules if rule.access == "hidden" and rule.is_folder]
    read_only = [word for folder in (*masks, "/") for word in ("--remount-ro", folder)]
    return [program, *_ISOLATION, *_list_mounts(view), "--ro-bind", user_list, "/etc/passwd", *read_only, "--"]


def _list_mounts(view: View) -> Iterator[str]:
    for path, access, is_folder in view.rules:
        if access != "hidden":
            yield from ("--bind" if access == "writable" else "--ro-bind", path, path)
        elif is_folder:
            yield from ("--tmpfs", path)
        else:
            yield from ("--ro-bind", "/dev/null", path)
    for place, target in view.links.items():
        if view.access_to(place) == "hidden":  # any other is there already, in a folder that is mounted
            yield from ("--symlink", target, place)
