"""Coordinator hands an owner's labelled issue to a running coding agent."""
