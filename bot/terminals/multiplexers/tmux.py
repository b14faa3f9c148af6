"""tmux, on this machine or another."""

import posixpath
import re
import secrets
import time
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from bot.domain.agents import Delivery
from bot.domain.errors import Kind, Refusal
from bot.terminals.hosts.changes import end_with_children
from bot.terminals.hosts.local import NOT_RUNNABLE, last_line
from bot.terminals.protocol import PANE_CHANGED, Host, Multiplexer, Pane, Ran, Screen

# A paste goes ahead only if this reads as it did at the last look. A dialog or a typed key moves the cursor, and an
# exit changes the command, whose name is reduced to what is safe in a format.
_STAMP = (
    "#{pane_dead}#{pane_input_off}#{?pane_in_mode,1,0}-#{pane_pid}-#{cursor_x}-#{cursor_y}"
    "-#{s/[^A-Za-z0-9]/_/:pane_current_command}"
)
_OURS = "@coordinator"  # the option that marks a window which a pool opened
_MENU_SECONDS = 0.2
_PANE_ID = re.compile(r"%\d+")
_CAPTURES_A_CALL = 150  # tmux takes about 16 KiB of arguments
_NO_SERVER = re.compile(
    r"no server running|error connecting to .*\((No such file|Connection refused)|no current target"
    r"|server exited"
)


class Row(NamedTuple):
    """One line of `list-panes`. The fields but the last are named as tmux's formats are."""

    pane_id: str
    session_id: str
    session_name: str
    window_id: str
    window_index: str
    window_name: str
    pane_index: str
    pane_pid: str
    pane_tty: str
    history_size: str
    pane_width: str
    pane_height: str
    pane_current_path: str
    pane_title: str
    stamp: str

    @property
    def dead(self) -> bool:
        """Whether the pane's program has exited."""
        return self.stamp[0] == "1"

    @property
    def obstacle(self) -> str:
        """What keeps keys from reaching the pane's program, if anything."""
        if self.stamp[1] == "1":
            return "the pane's input is turned off"
        return "the pane is in copy mode" if self.stamp[2] == "1" else ""


_FORMATS = [*(f"#{{{name}}}" for name in Row._fields[:-1]), _STAMP]


def _without_cursor(stamp: str) -> tuple[str, ...]:
    modes, pid, _, _, command = stamp.split("-")
    return modes, pid, command


def named(target: str, rows: Iterable[Row]) -> list[Row]:
    """The panes that `%ID` or `SESSION[:WINDOW][.PANE]` can mean, one row for each.

    tmux's own look-up would also take a prefix or a pattern, and would fill a missing part with whichever window or
    pane someone looked at last.
    """
    session, colon, rest = target.partition(":")
    if not colon:
        session, dot, pane = target.partition(".")
        rest = dot + pane
    session, rest = session.removeprefix("="), rest.removeprefix("=")
    window, dot, pane = rest.rpartition(".")
    found = {
        row.pane_id: row
        for row in rows
        if target in (row.pane_id, row.window_id)
        or (
            session in (row.session_name, row.session_id)
            and (_is_window(row, rest) or (dot and _is_window(row, window) and pane in (row.pane_index, row.pane_id)))
        )
    }
    return list(found.values())


def _is_window(row: Row, window: str) -> bool:
    return window == row.window_index if window.isdigit() else window in ("", row.window_name, row.window_id)


class Tmux:
    def __init__(self, machine: str, host: Host, socket: str | None) -> None:
        self._machine = machine
        self._host = host
        self._socket = socket
        self._last_meant: dict[str, str] = {}

    def version(self) -> str:
        """Give its name and version."""
        return f"tmux {self._checked(self._run(['display-message', '-p', '#{version}'])).strip()}"

    def require_usable(self) -> None:
        """Refuse unless tmux can be run. It starts its server by itself, with the first window."""
        self._checked(self._run(["-V"]))

    def saved_machines(self) -> list[tuple[str, str, Multiplexer]]:
        """Give none, as tmux forwards to no other machine."""
        return []

    def panes(self) -> list[Pane]:
        """List all of its panes."""
        ids = list(dict.fromkeys(row.pane_id for row in self._survey([])[0]))
        return list(self.find(ids).values())

    def lasting_target(self, pane_id: str) -> str:
        """Its name, since a new server gives its id to some other pane."""
        rows = self._survey([])[0]
        names = (f"{row.session_name}:{row.window_index}.{row.pane_index}" for row in rows if row.pane_id == pane_id)
        return next((name for name in names if [row.pane_id for row in named(name, rows)] == [pane_id]), pane_id)

    def prompt(self, pane: Pane, text: str, *, starts_turn: bool = True) -> Delivery | None:
        """The Enter is pasted too: a key would be swallowed by copy mode, and copied by `synchronize-panes`."""
        if starts_turn:
            return self._paste(pane.id, pane.stamp, text, enter=True)
        if refused := self._paste(pane.id, pane.stamp, text, enter=False):
            return refused
        stamp = self._settled(pane)
        if _without_cursor(stamp) != _without_cursor(pane.stamp) or self._paste(pane.id, stamp, "", enter=True):
            return Delivery(outcome="unknown_delivery", detail="the pane changed before the command was submitted")
        return None

    def _settled(self, pane: Pane) -> str:
        """A command opens a menu of completions, and opencode drops an Enter that comes before that is drawn."""
        stamp = pane.stamp
        for _ in range(8):
            time.sleep(_MENU_SECONDS)
            before, stamp = stamp, self._checked(self._run(["display", "-p", "-t", pane.id, _STAMP])).strip()
            if stamp == before != pane.stamp:
                break
        return stamp

    def _paste(self, pane_id: str, stamp: str, text: str, *, enter: bool) -> Delivery | None:
        body, key = (f"coordinator-{secrets.token_hex(8)}" for _ in range(2))
        buffers = ({body: "-prd"} if text else {}) | ({key: "-rd"} if enter else {})
        load = ["load-buffer", "-b", body, "-", ";"] * bool(text) + ["set-buffer", "-b", key, "\r", ";"] * enter
        paste = "".join(f"paste-buffer {flags} -b {name} -t {pane_id} ; " for name, flags in buffers.items())
        drop = "".join(f"delete-buffer -b {name} ; " for name in buffers)
        guard = ["if-shell", "-F", "-t", pane_id, f"#{{==:{_STAMP},{stamp}}}"]
        ran = self._run([*load, *guard, f"{paste}display -p typed", f"{drop}display -p changed"], text.encode())
        if ran.out.strip() == b"typed":
            return None
        if ran.out.strip() == b"changed":
            return PANE_CHANGED
        if ran.code in NOT_RUNNABLE or _NO_SERVER.search(ran.err):
            return Delivery(outcome="agent_not_found", detail=str(self._failure(ran)))
        raise self._failure(ran)

    def wait(self, pane: Pane, seconds: float) -> None:
        """tmux knows nothing of an agent's state."""

    def read(self, pane_id: str, lines: int) -> str:
        """Give a pane's screen, with so many lines from above it."""
        return self._checked(self._run(["capture-pane", "-p", "-t", pane_id, "-S", f"-{lines}"]))

    def window_target(self, pool: str, window: str) -> str:
        """Give the name by which a pool's window is found, and no other that begins alike."""
        return f"={pool}:={window}.0"

    def open_window(self, pool: str, window: str, launch: Sequence[str]) -> None:
        """Open a window in the pool's session. Its pane stays pane 0 if someone splits it.

        The launch enters its folder by itself. Were that the session's, the owner's next shell there would start in it.
        """
        if self._socket and (folder := posixpath.dirname(self._socket)):  # a restart empties /tmp and /run
            self._host.run(["mkdir", "-p", "-m", "700", "--", folder])
        window_and_command = ["-n", window, "-c", "/", *launch]
        options = {_OURS: "1", "remain-on-exit": "on", "allow-rename": "off", "pane-base-index": "0"}
        settings = []
        for name, value in options.items():
            settings += [";", "set-option", "-w", "-t", f"={pool}:={window}", name, value]
        # A user's `destroy-unattached` would end the session as soon as it is made.
        stays = [";", "set-option", "-t", f"={pool}:", "destroy-unattached", "off"]
        ran = self._run(
            ["new-session", "-d", "-s", pool, "-x", "160", "-y", "50", *window_and_command, *stays, *settings]
        )
        if ran.err.startswith("duplicate session"):
            ran = self._run(["new-window", "-d", "-t", f"={pool}:", *window_and_command, *settings])
        self._checked(ran)

    def windows(self, pool: str) -> list[str]:
        """List the windows that Coordinator has opened in the pool's session, and whose launch still runs."""
        listed = self._run(["list-panes", "-a", "-F", f"#{{{_OURS}}} #P #{{pane_dead}} #S:#W"])
        rows = "" if _NO_SERVER.search(listed.err) else self._checked(listed)
        return re.findall(rf"^1 0 0 {re.escape(pool)}:(.+)$", rows, re.MULTILINE)

    def revived_windows(self, pool: str) -> list[str]:
        """Give none, as a new server starts empty."""
        return []

    def close_window(self, pool: str, window: str, *, only_revived: bool = False) -> None:
        """End the processes of a window that Coordinator opened, and close it."""
        if only_revived:
            return
        listed = self._run(
            ["list-panes", "-a", "-F", f"#{{window_id}} #{{pane_dead}} #{{pane_pid}} #{{{_OURS}}} #S:#W"]
        )
        rows = "" if _NO_SERVER.search(listed.err) else self._checked(listed)
        ours = re.findall(rf"^(@\d+) (\d) (\d+) 1 {re.escape(f'{pool}:{window}')}$", rows, re.MULTILINE)
        for _, dead, pid in ours:
            if dead == "0":
                end_with_children(self._host, int(pid))
        for window_id in {row[0] for row in ours}:
            self._run(["kill-window", "-t", window_id])

    def attach_command(self, pool: str, window: str | None) -> list[str]:
        """Give what a person runs to see a window, or all of the pool's."""
        place = ["-S", self._socket] if self._socket else []
        return ["tmux", *place, "attach", "-t", f"{pool}:{window}" if window else pool]

    def find(self, targets: Sequence[str]) -> dict[str, Pane]:
        """One call to tmux while each target means the pane that it meant before; the listing shows if it does."""
        if not targets:
            return {}
        guesses = (target if _PANE_ID.fullmatch(target) else self._last_meant.get(target) for target in targets)
        wanted = [pane_id for pane_id in guesses if pane_id]
        only = targets[0] if len(targets) == 1 and _PANE_ID.fullmatch(targets[0]) else None
        screens: dict[str, str] = {}
        for _ in range(3 + len(targets) // _CAPTURES_A_CALL):
            listing, captured = self._survey(wanted[:_CAPTURES_A_CALL], only)
            screens |= captured
            rows = self._resolve(targets, listing)
            if not (wanted := [row.pane_id for row in rows.values() if row.pane_id not in screens]):
                break
        else:
            raise Refusal(Kind.COMMAND_FAILED, f"The panes on {self._machine} keep changing.", "Try again.")
        processes = self._host.processes({row.pane_tty: int(row.pane_pid) for row in rows.values()})
        return {
            target: Pane(
                id=row.pane_id,
                screen=Screen(screens[row.pane_id], row.pane_title),
                cwd=row.pane_current_path or None,
                processes=processes[row.pane_tty],
                obstacle=row.obstacle,
                tty=row.pane_tty,
                scrolled=int(row.history_size),
                size=f"{row.pane_width}x{row.pane_height}",
                column=int(row.stamp.split("-")[2]),
                stamp=row.stamp,
            )
            for target, row in rows.items()
        }

    def _resolve(self, targets: Sequence[str], listing: list[Row]) -> dict[str, Row]:
        by_first_part: dict[str, list[Row]] = {}
        for row in listing:
            for key in (row.pane_id, row.window_id, row.session_id, row.session_name):
                by_first_part.setdefault(key, []).append(row)
        rows = {}
        for target in targets:
            first_part = target.partition(":")[0].partition(".")[0].removeprefix("=")
            meant = named(target, by_first_part.get(first_part, ()))
            if len(meant) == 1 and not meant[0].dead:
                rows[target] = meant[0]
                self._last_meant[target] = meant[0].pane_id
            else:
                self._last_meant.pop(target, None)
        return rows

    def _survey(self, pane_ids: Sequence[str], only: str | None = None) -> tuple[list[Row], dict[str, str]]:
        """All panes, or those in the window of `only`, and these panes' screens.

        tmux stops at a pane that has gone, so later screens can be missing.
        """
        fence = secrets.token_hex(4)  # no title, folder name or screen can hold it
        field, row, part = f"<{fence}>", f"[{fence}]\n", f"({fence})\n"
        scope = ["-t", only] if only else ["-a"]
        commands = ["list-panes", *scope, "-F", field.join(_FORMATS) + row.strip(), ";", "display", "-p", part.strip()]
        for pane_id in pane_ids:
            commands += [";", "capture-pane", "-ep", "-t", pane_id, ";", "display", "-p", part.strip()]
        ran = self._run(commands)
        listing, *screens = ran.out.decode(errors="replace").split(part)
        if not screens and not (only and ran.err.startswith("can't find")):
            raise self._failure(ran)
        rows = [Row(*line.split(field)) for line in listing.split(row)[:-1]]
        return rows, dict(zip(pane_ids, screens[:-1], strict=False))

    def _run(self, arguments: Sequence[str], stdin: bytes = b"") -> Ran:
        # Without -u, tmux answers a client that has no UTF-8 locale, as under systemd or ssh, with underscores.
        return self._host.run(["tmux", "-u", *(["-S", self._socket] if self._socket else []), *arguments], stdin=stdin)

    def _checked(self, ran: Ran) -> str:
        if ran.code:
            raise self._failure(ran)
        return ran.out.decode(errors="replace")

    def _failure(self, ran: Ran) -> Refusal:
        if _NO_SERVER.search(ran.err):
            return Refusal(
                Kind.AGENT_NOT_FOUND,
                f"No tmux server is running on {self._machine} at {self._socket or 'the default socket'}.",
                f"Start the agent in tmux there, or correct `socket` under [machines.{self._machine}].",
            )
        usable = "Check that the service's user can run tmux there, and that its version is the server's."
        next_step = "Install tmux there." if ran.code == 127 else usable
        return Refusal(Kind.COMMAND_FAILED, f"tmux failed on {self._machine}: {last_line(ran)}", next_step)
