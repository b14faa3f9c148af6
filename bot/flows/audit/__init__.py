"""Answering from the audit log, and proving that it is whole."""
