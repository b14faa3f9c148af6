"""The tables, with one class for the queries of each."""
