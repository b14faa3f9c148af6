"""A pool's windows under Herdr: tabs in a workspace of the pool's own, each running the launch and no shell."""

import threading

from bot.terminals.hosts.python import call_on
from bot.terminals.multiplexers import herdr_socket
from bot.terminals.multiplexers.herdr_cli import Failure, HerdrCli, Place
from bot.terminals.protocol import Host, Launch

_LABEL = "{} (Coordinator)"  # of a pool's workspace, by which its tabs are known to be Coordinator's


class Tabs:
    """`host` is the machine on which the server runs."""

    def __init__(self, cli: HerdrCli, host: Host) -> None:
        self._cli, self._host = cli, host
        self._creating = threading.Lock()

    def open(self, pool: str, window: str, launch: Launch) -> None:
        """Make the tab. That of a new workspace takes the place of the shell with which Herdr begins one."""
        if not (socket := self._cli.server().socket):
            raise Failure(self._cli.machine, "no_answer", "it does not say where its socket is")
        with self._creating:
            if workspaces := self._list_workspaces(pool):
                place = {"workspace_id": workspaces[0].workspace_id}
            else:
                create = ("workspace", "create", "--label", _LABEL.format(pool), "--cwd", "/", "--no-focus")
                place = {"tab_id": self._cli.result(Place, "tab", *create).tab_id}
            pane = {"type": "pane", "cwd": launch.cwd, "command": list(launch.argv)}
            params = {**place, "tab_label": window, "focus": False, "root": pane}
            self._cli.require_success(call_on(self._host, herdr_socket.send_request, socket, "layout.apply", params))

    def find(self, pool: str, window: str | None = None) -> list[Place]:
        """Give the pool's tabs that have the window's name, or all of them."""
        return [
            tab
            for workspace in self._list_workspaces(pool)
            for tab in self._cli.result(list[Place], "tabs", "tab", "list", "--workspace", workspace.workspace_id)
            if window in (None, tab.label)
        ]

    def list_panes(self, tab: Place) -> list[Place]:
        """Give the panes of a tab, whether or not Herdr sees an agent in them."""
        listed = self._cli.result(list[Place], "panes", "pane", "list", "--workspace", tab.workspace_id)
        return [pane for pane in listed if pane.tab_id == tab.tab_id]

    def _list_workspaces(self, pool: str) -> list[Place]:
        listed = self._cli.result(list[Place], "workspaces", "workspace", "list")
        return [workspace for workspace in listed if workspace.label == _LABEL.format(pool)]
