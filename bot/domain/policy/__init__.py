"""The policy file: its tables, the actions that it can allow, and the faults that it can have."""
