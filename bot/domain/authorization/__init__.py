"""The gate, and its checks of labels, approvals and agents."""
