"""Drafting a brief, taking it through the gate, and the one path by which it reaches a pane."""
