"""Reads from GitHub, and the few writes that are allowed."""
