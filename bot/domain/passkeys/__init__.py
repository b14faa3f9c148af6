"""Approval that an agent cannot forge: what a passkey signs, which acts wait for one, and the check of an assertion."""
