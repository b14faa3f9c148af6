"""A pool's windows under Herdr: tabs in a workspace of the pool's own, each running the launch and no shell."""

import re
import threading
from collections.abc import Sequence
from contextlib import suppress

from bot.domain.errors import Refusal
from bot.terminals.hosts.changes import end_with_children
from bot.terminals.hosts.python import call_on
from bot.terminals.multiplexers import herdr_socket
from bot.terminals.multiplexers.herdr_cli import Failure, HerdrCli, Place, Record
from bot.terminals.pools.launch import SHELL
from bot.terminals.protocol import Host

_LABEL = "{} (Coordinator)"
_PANE_LABEL = re.compile(r"([^/]+/[^/]+) \(Coordinator\)")
# After a restart, Herdr opens a shell in each pane's folder, and resumes there any agent that one of its hooks has
# reported. So the pane says that its folder is `/`, and the hooks are not told which pane they are in.
_LEAVE_NOTHING_TO_REVIVE = r"""printf '\033]7;file:///\007'; unset HERDR_PANE_ID; exec "$@" """


def window_of(pane: Record) -> str | None:
    """Give POOL/WINDOW for a pane that a pool opened. Its label outlasts a restart, a move and a renamed tab."""
    found = _PANE_LABEL.fullmatch(pane.label)
    return found[1] if found else None


class Tabs:
    """`host` is the machine on which the server runs."""

    def __init__(self, cli: HerdrCli, host: Host) -> None:
        self._cli, self._host = cli, host
        self._arranging = threading.Lock()  # a workspace comes with its first tab, and goes with its last

    def open(self, pool: str, window: str, launch: Sequence[str]) -> None:
        """Make the tab. That of a new workspace takes the place of the shell with which Herdr begins one."""
        if not (socket := self._cli.server().socket):
            raise Failure(self._cli.machine, "no_answer", "it does not say where its socket is")
        command = [SHELL, "-c", _LEAVE_NOTHING_TO_REVIVE, "sh", *launch]
        pane = {"type": "pane", "label": _LABEL.format(f"{pool}/{window}"), "cwd": "/", "command": command}
        layout = {"tab_label": window, "focus": False, "root": pane}
        with self._arranging:
            if own := self._list_workspaces(pool):
                self._apply(socket, {**layout, "workspace_id": own[0]})
                return
            create = ("workspace", "create", "--label", _LABEL.format(pool), "--cwd", "/", "--no-focus")
            spare = self._cli.result(Place, "tab", *create).tab_id
            try:
                self._apply(socket, {**layout, "tab_id": spare})
            except Refusal:
                with suppress(Refusal):
                    self._cli.text("tab", "close", spare)
                raise

    def list_panes(self) -> list[Record]:
        """Give the panes that pools have opened, whether or not Herdr sees an agent in them."""
        return [pane for pane in self._cli.result(list[Record], "panes", "pane", "list") if window_of(pane)]

    def find_panes(self, pool: str, window: str) -> list[Record]:
        """Give a window's own pane, wherever that is now, and any other in its tab."""
        workspaces, tabs = self._list_workspaces(pool), self._cli.result(list[Place], "tabs", "tab", "list")
        tab_ids = {tab.tab_id for tab in tabs if tab.workspace_id in workspaces and tab.label == window}
        panes, own = self._cli.result(list[Record], "panes", "pane", "list"), f"{pool}/{window}"
        return [pane for pane in panes if window_of(pane) == own or (pane.tab_id in tab_ids and not window_of(pane))]

    def close(self, pane: Record) -> None:
        """End all that runs in a pane, and close it. A tab goes with its last pane."""
        if (info := self._cli.process_info(pane.pane_id)) and info.shell_pid:
            end_with_children(self._host, info.shell_pid)
        with self._arranging, suppress(Failure):  # a pane goes by itself with its program
            self._cli.text("pane", "close", pane.pane_id)

    def _list_workspaces(self, pool: str) -> list[str]:
        workspaces = self._cli.result(list[Place], "workspaces", "workspace", "list")
        return [each.workspace_id for each in workspaces if each.label == _LABEL.format(pool)]

    def _apply(self, socket: str, layout: dict[str, object]) -> None:
        self._cli.require_success(call_on(self._host, herdr_socket.send_request, socket, "layout.apply", layout))
