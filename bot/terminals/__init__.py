"""Agents in multiplexer panes, on this machine or another. Flows enter by `machines`, and text leaves by `panes`.

`user_service` is the one part that is not about agents: it has systemd or launchd run Coordinator itself.
"""
