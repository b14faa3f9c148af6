"""Agents in multiplexer panes, on this machine or another."""
