from tests.support.panes import agent, make_fleet, tmux  # noqa: F401
