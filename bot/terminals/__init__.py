"""Agents in multiplexer panes, on this machine or another. Flows enter by `machines`, and text leaves by `panes`."""
