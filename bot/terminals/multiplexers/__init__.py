"""Listing panes and pasting into them, with tmux or Herdr."""
