"""Enrolling and removing passkeys, and holding an act until one has signed it."""
