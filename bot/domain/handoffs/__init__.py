"""The handoff, its life cycle, and when it needs its owner."""
