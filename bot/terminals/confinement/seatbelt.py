"""A view as a profile for Seatbelt, which enforces it on macOS. Of two rules that match, the later one decides."""

import json
from collections.abc import Iterator
from pathlib import PurePosixPath

from bot.terminals.confinement.model import Needs, View

PROGRAM = "/usr/bin/sandbox-exec"
SYSTEM = (
    *("/usr", "/bin", "/sbin", "/opt", "/etc", "/Applications", "/Library", "/nix/store", "/nix/var/nix/profiles"),
    *("/System/Library", "/System/Cryptexes", "/System/Volumes/Preboot", "/System/iOSSupport"),
    *("/var/db/timezone", "/var/db/dyld", "/var/db/xcode_select_link", "/var/select", "/var/run/resolv.conf"),
)
# Neither the keychain, the pasteboard, Launch Services nor Apple events is among these.
_SERVICES = (
    "com.apple.SystemConfiguration.DNSConfiguration",
    "com.apple.SystemConfiguration.configd",
    "com.apple.bsd.dirhelper",
    "com.apple.logd",
    "com.apple.networkd",
    "com.apple.ocspd",
    "com.apple.system.logger",
    "com.apple.system.notification_center",
    "com.apple.system.opendirectoryd.libinfo",
    "com.apple.system.opendirectoryd.membership",
    "com.apple.trustd",
    "com.apple.trustd.agent",
)
_KEYCHAIN_SERVICES = ("com.apple.SecurityServer", "com.apple.securityd.xpc")
_KEYCHAIN_FILES = ("Library/Keychains", "Library/Preferences/com.apple.security.plist")
KEYCHAIN = Needs(
    readable=("/Library/Keychains", "/var/db/mds", f"~/{_KEYCHAIN_FILES[1]}"),
    writable=(f"~/{_KEYCHAIN_FILES[0]}",),
    links={name: f"~/{name}" for name in _KEYCHAIN_FILES},
)
_BASE = """\
(version 1)
(deny default)
(allow process-exec process-fork)
(allow process-info* (target same-sandbox))
(allow signal (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.procargs"))
(allow mach-priv-task-port (target same-sandbox))
(allow iokit-get-properties)
(allow ipc-posix-sem ipc-posix-shm)
(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))
(allow pseudo-tty)
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom"))
(allow file-read* file-write* file-ioctl
  (literal "/dev/null") (literal "/dev/zero") (literal "/dev/tty") (literal "/dev/ptmx") (literal "/dev/dtracehelper")
  (subpath "/dev/fd") (literal "/dev/stdin") (literal "/dev/stdout") (literal "/dev/stderr"))
(allow file-read* file-write* (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
(allow file-read-metadata file-ioctl (regex #"^/dev/ttys[0-9]+$"))
(allow system-socket)
(allow network-outbound (remote ip "*:*") (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip "*:*"))"""


def build_command(program: str, view: View, socket_folders: tuple[str, ...], *, opens_keychain: bool) -> list[str]:
    """Give the command that runs what follows it under the view. Only the sockets in those folders can be reached."""
    services = _SERVICES + (_KEYCHAIN_SERVICES if opens_keychain else ())
    return [program, "-p", "\n".join(_list_rules(view, socket_folders, services))]


def _list_rules(view: View, socket_folders: tuple[str, ...], services: tuple[str, ...]) -> Iterator[str]:
    yield _BASE
    yield f"(allow mach-lookup {' '.join(f'(global-name {_quote(name)})' for name in services)})"
    for path, access, is_folder in view.rules:
        place = f"({'subpath' if is_folder else 'literal'} {_quote(path)})"
        yield f"({'deny' if access == 'hidden' else 'allow'} file-read* file-map-executable {place})"
        yield f"({'allow' if access == 'writable' else 'deny'} file-write* {place})"
        if access == "writable" and is_folder:  # or a link could take its place, which is then followed outside
            yield f"(deny file-write-unlink (literal {_quote(path)}))"
    granted = [*(rule.path for rule in view.rules if rule.access != "hidden"), *view.links]
    ways = {*view.links, *(str(parent) for path in granted for parent in PurePosixPath(path).parents)}
    yield f"(allow file-read-metadata {' '.join(f'(literal {_quote(path)})' for path in sorted(ways))})"
    for folder in map(_quote, socket_folders):
        yield f"(allow network* (subpath {folder}))"


def _quote(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
