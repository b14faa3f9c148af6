"""The policy in force: loading it, who its approvers are, and which of its labels a repository lacks."""
