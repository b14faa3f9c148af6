"""Rules and values. No I/O and no clock."""
