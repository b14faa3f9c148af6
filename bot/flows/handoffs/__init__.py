"""Saving a handoff with its audit record, and telling the handoffs that depend on it."""
