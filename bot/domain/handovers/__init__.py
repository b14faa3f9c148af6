"""Handover notes: reading one, the claims in it, and what its receiver makes of it."""
