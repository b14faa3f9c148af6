"""Reads from GitHub, and the few writes that are allowed. Requests go by githubkit, `transport` and `allowlist`."""
