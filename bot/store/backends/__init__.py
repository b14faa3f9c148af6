"""What differs between SQLite and PostgreSQL: transactions, leases and signals."""
