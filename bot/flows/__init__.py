"""Use cases. Each reads facts through the adapters, asks `domain` for a decision, and carries it out."""
