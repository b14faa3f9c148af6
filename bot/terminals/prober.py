"""What only `setup` and `doctor` ask of a machine."""

import re

from bot.domain.agents import Session
from bot.terminals.harnesses import BUILT_IN
from bot.terminals.machines import Machines


class Prober(Machines):
    def lasting_target(self, session: Session) -> str:
        """The pane by its name under tmux, where a new server gives its id to some other pane."""
        machine = self._machines.get(session.machine)
        if not machine or machine.via != "tmux":
            return session.agent_id
        tmux = ["tmux", "-u", *(["-S", machine.socket] if machine.socket else [])]
        name = "#{session_name}:#{window_index}.#{pane_index}"
        ran = self._station(session.machine).host.run([*tmux, "display-message", "-p", "-t", session.agent_id, name])
        target = ran.out.decode(errors="replace").removesuffix("\n")
        seen = self.look(session.machine, [target]).get(target)
        return target if seen and seen.session.agent_id == session.agent_id else session.agent_id

    def program_version(self, session: Session) -> str | None:
        """That of the program on the machine's PATH. The pane's own command line is the agent's to choose."""
        if session.harness not in BUILT_IN:
            return None
        ran = self._station(session.machine).host.run([session.harness, "--version"])
        found = re.search(rb"\d+(?:\.\d+)+", ran.out)
        return found[0].decode() if found and not ran.code else None
