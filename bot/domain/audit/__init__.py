"""The audit log's format: its chain, the texts outside that, and the proof of one item."""
