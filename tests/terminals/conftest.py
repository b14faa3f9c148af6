from tests.support.herdr import herdr  # noqa: F401
from tests.support.panes import agent, make_fleet, tmux  # noqa: F401
from tests.support.sshd import sshd  # noqa: F401
