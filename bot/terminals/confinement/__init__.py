"""Confining what runs in a handoff's repository, with the system's own mechanism, and proving that it holds."""
