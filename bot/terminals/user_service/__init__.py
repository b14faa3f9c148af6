"""Coordinator as a service of its user, under systemd or launchd."""

import sys

from bot.terminals.user_service.launchd import Launchd
from bot.terminals.user_service.manager import Manager
from bot.terminals.user_service.systemd import Systemd


def find_manager() -> Manager:
    """Give the manager of this user's services, or refuse with the reason why there is none."""
    return Launchd.find() if sys.platform == "darwin" else Systemd.find()
